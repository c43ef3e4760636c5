// The steps that have no kernel. They are small, or only move data.

import type { Value } from '../../graph/program.ts';
import type { Shape } from '../../graph/shape.ts';
import { sizeOf } from '../../graph/shape.ts';
import { fillUniform } from '../../util/random.ts';
import type { HostArray } from '../backend.ts';
import type { PlainStep } from './plan.ts';

function transpose(x: Float32Array, shape: Shape, order: readonly number[], y: Float32Array): void {
  const strides = order.map((axis) => sizeOf(shape.slice(axis + 1)));
  let written = 0;
  const walk = (depth: number, from: number): void => {
    const [length, stride] = [shape[order[depth]!]!, strides[depth]!];
    if (depth === order.length - 1) for (let at = 0; at < length; at++) y[written++] = x[from + at * stride]!;
    else for (let at = 0; at < length; at++) walk(depth + 1, from + at * stride);
  };
  walk(0, 0);
}

function areFinite(values: Float32Array): boolean {
  for (let at = 0; at < values.length; at++) if (!Number.isFinite(values[at])) return false;
  return true;
}

/** `fed` has the caller's arrays by their inputs' values, since a key does not fit a float. */
export function runPlainStep(
  step: PlainStep,
  operands: readonly Float32Array[],
  y: Float32Array,
  fed: ReadonlyMap<Value, HostArray>,
): void {
  switch (step.kind) {
    case 'input':
      y.set(fed.get(step.outputs[0]!)!);
      return;
    case 'constant':
      y.set(step.values);
      return;
    case 'uniform':
      fillUniform(y, fed.get(step.inputs[0]!)!, step.salt);
      return;
    case 'anyNonFinite':
      y[0] = Number(!operands.every(areFinite));
      return;
    case 'transpose':
      transpose(operands[0]!, step.inputs[0]!.shape, step.order, y);
      return;
    case 'lookup': {
      const [[table, rows], width] = [operands as [Float32Array, Float32Array], step.inputs[0]!.shape[1]!];
      for (let at = 0; at < y.length; at++) y[at] = table[rows[Math.floor(at / width)]! * width + (at % width)]!;
      return;
    }
    case 'sumReplicas':
      throw new Error('WebAssembly has no replicas');
  }
}
