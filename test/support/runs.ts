// The real loop, in this process, with its checkpoints in memory.

import { openDataset } from '../../node/datasets.ts';
import { withLoader } from '../../node/loader/threads.ts';
import { decodeCheckpoint } from '../../src/checkpoint/checkpoint.ts';
import { train } from '../../src/train/loop.ts';
import { resolveSettings } from '../../src/train/recipes.ts';
import { planResumed, planRun, startRun } from '../../src/train/run.ts';
import { scratch, shapeFiles } from './scratch.ts';

/** Every test of a whole model on WebGPU uses these, so that the driver's cache spares all but one the compiling. */
export const SHAPES = { model: 'resnet18', size: [32, 32], batchSize: 8 };

export async function shapesDataset(perClass) {
  return openDataset(scratch(await shapeFiles('', perClass)));
}

/**
 * Trains from `from`, which is settings or a checkpoint, until the run has done `stopAfter` steps.
 * `result` is filled as it goes, so that it can be read after a failure.
 */
export async function trainUntil(backend, dataset, from, stopAfter, { result = {}, onEvent } = {}) {
  const { plan, state } = from.training
    ? planResumed(from.training.settings, dataset, from)
    : planRun(resolveSettings({ ...SHAPES, ...from }, dataset.train.length), dataset);
  const run = await startRun(backend, plan, state);
  const save = async (name, bytes) => {
    result[name] = decodeCheckpoint(bytes, name);
  };
  result.losses = [];
  await withLoader(0, async (loader) => {
    for await (const event of train(run, { loader, save, sources: [], stopAfter })) {
      if (event.type === 'step') result.losses.push(event.loss);
      onEvent?.(event);
    }
  }).finally(() => run.compiled.dispose());
  return result;
}
