// How fast this machine is, from a moment's work on a few blocks of a transformer.

import type { Pair } from '../../graph/shape.ts';
import { summarise, totalFlops } from '../../models/describe.ts';
import { buildNetwork } from '../../models/network.ts';
import { findModel } from '../../models/registry.ts';
import { resolveSettings } from '../../settings/recipes.ts';
import { startSyntheticRun } from '../../train/synthetic.ts';
import { secondsSince } from '../../util/timing.ts';
import type { Machine } from '../host.ts';

export interface Speed {
  /** Of the forward pass, each second. A training step has three times as many in all. */
  readonly flops: number;
  /** That a whole model takes to compile. */
  readonly compiling: number;
}

const BLOCKS = { timed: 2, whole: 12 };
/** Pooling all tokens keeps the last block whole. */
const MODEL = `vit_small_patch14_dinov2@depth=${BLOCKS.timed},global_pool=avg`;
export const GPU_BATCH_SIZE = 32;
/** A GPU needs more to be kept busy. */
const SHAPES = { cpu: { batchSize: 8, side: 140 }, gpu: { batchSize: GPU_BATCH_SIZE, side: 224 } };
/** In seconds, but for the fraction of the run's time. */
const TIMING = { least: 0.3, fraction: 0.01, most: 3, turn: 0.04 };

export function forwardFlops(model: string, size: Pair): number {
  return totalFlops(summarise(buildNetwork(findModel(model), size, { classes: 2, dropout: 0 })));
}

export async function measureSpeed(
  { backend, isGpu, precision }: Machine,
  isForward: boolean,
  budget: number,
): Promise<Speed> {
  const allowed = Math.min(TIMING.most, Math.max(TIMING.least, TIMING.fraction * budget));
  const { batchSize: each, side } = SHAPES[isGpu ? 'gpu' : 'cpu'];
  const batchSize = each * (backend.replicas ?? 1);
  const settings = resolveSettings({ model: MODEL, size: [side, side], batchSize, precision }, Infinity);
  const start = performance.now();
  const { compiled, time } = await startSyntheticRun(backend, settings, { isForward, isBrief: true });
  try {
    await time(1);
    const first = secondsSince(start);
    const steps = Math.ceil(TIMING.turn / Math.max(1e-3, (await time(1)).seconds));
    const turns: number[] = [];
    for (const begun = performance.now(); turns.length === 0 || secondsSince(begun) < allowed; )
      turns.push((await time(steps)).seconds / steps);
    const seconds = Math.max(1e-4, turns.sort((a, b) => a - b)[turns.length >> 1]!);
    return {
      flops: (batchSize * forwardFlops(MODEL, settings.size)) / seconds,
      // A CPU has no kernels to compile for each block.
      compiling: Math.max(0, first - seconds) * (isGpu ? BLOCKS.whole / BLOCKS.timed : 1),
    };
  } finally {
    compiled.dispose();
  }
}
