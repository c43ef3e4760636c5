// The steps that are packed ready, since the machine that runs them has no TensorFlow.

import type { Precision } from '../../src/graph/program.ts';
import { SYNTHETIC_PICTURES } from '../../src/train/synthetic.ts';
import type { Shape } from '../contest.ts';
import type { XlaStep } from '../xla/export.ts';

export const XLA_SHAPES: Record<Precision, Shape> = {
  mixed: { batchSize: 256, size: 224 },
  fp32: { batchSize: 128, size: 224 },
};

export const SMOKE_SHAPE: Shape = { batchSize: SYNTHETIC_PICTURES, size: 64 };

/** Within the package. */
export function stepFile({ model, size, batchSize, precision }: XlaStep): string {
  return `steps/${model}-${size}-${batchSize}-${precision}.json`;
}

/** By model, the first steps' losses. */
export function lossesFile(size: number): string {
  return `steps/losses-${size}.json`;
}
