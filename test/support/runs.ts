// The real loop, in this process, with its checkpoints in memory.

import { expect } from 'vitest';
import { openDataset } from '../../node/host/data/datasets.ts';
import { withLoader } from '../../node/host/loader/threads.ts';
import { decodeCheckpoint } from '../../src/checkpoint/checkpoint.ts';
import { applySplit, migratedSplit } from '../../src/data/holdout/split.ts';
import { resumedData } from '../../src/session/resume.ts';
import { resolveSettings } from '../../src/settings/recipes.ts';
import { UNDIVIDED } from '../../src/train/distributed/division.ts';
import { train } from '../../src/train/loop.ts';
import { checkpointOf, divided, planResumed, planRun, startRun } from '../../src/train/run/run.ts';
import { scratch, shapeFiles } from './scratch.ts';

/** Every test of a whole model on WebGPU uses these, so that the driver's cache spares all but one the compiling. */
export const SHAPES = { model: 'resnet18', size: [32, 32], batchSize: 8 };

export async function shapesDataset(perClass) {
  return openDataset(scratch(await shapeFiles('', perClass)));
}

/** These runs are given their data as it is to be split. */
const undivided = ({ training, ...rest }) => ({
  ...rest,
  training: { ...training, data: { ...training.data, split: {} } },
});

/**
 * Trains from `from`, which is settings or a checkpoint, until the run has done `stopAfter` steps.
 * `result` is filled as it goes, so that it can be read after a failure. Other options are the loop's.
 */
export async function trainUntil(
  backend,
  dataset,
  from,
  stopAfter,
  { result = {}, onEvent, weights, meanImage, ownModel, division = UNDIVIDED, ...options } = {},
) {
  const { plan, state } = from.training
    ? planResumed(from.training.settings, await resumedData(dataset, undivided(from)), from, ownModel)
    : planRun(
        resolveSettings({ ...SHAPES, ...from, ownModel }, dataset.train.length),
        dataset,
        weights,
        meanImage,
        ownModel,
      );
  const run = await startRun(backend, divided(plan, division), state);
  const save = async (name, bytes) => {
    result[name] = decodeCheckpoint(bytes, name);
  };
  result.losses = [];
  await withLoader(0, async (loader) => {
    for await (const event of train(run, { loader, save, sources: [], stopAfter, ...options })) {
      if (event.type === 'step') result.losses.push(event.loss);
      onEvent?.(event);
    }
  }).finally(() => run.compiled.dispose());
  return result;
}

/** `backend` as one with a queue: calls take effect in order, without waiting for the caller. */
export function queued(backend) {
  return {
    ...backend,
    async compile(...given) {
      const compiled = await backend.compile(...given);
      let latest = Promise.resolve();
      const inTurn =
        (method) =>
        (...inputs) => {
          latest = latest.then(() => compiled[method](...inputs));
          return latest;
        };
      const calls = Object.fromEntries(['run', 'readState', 'writeState'].map((method) => [method, inTurn(method)]));
      return { ...calls, isQueued: true, dispose: () => compiled.dispose() };
    },
  };
}

/** Random first weights for `SHAPES`' model, as a checkpoint has them. */
export function randomWeights(dataset) {
  const { plan, state } = planRun(resolveSettings(SHAPES, dataset.train.length), dataset);
  return decodeCheckpoint(checkpointOf(plan, state), 'random');
}

export function expectSameTensors(actual, expected) {
  expect([...actual.tensors.keys()].sort()).toEqual([...expected.tensors.keys()].sort());
  const bytes = ({ values }) => Buffer.from(values.buffer, values.byteOffset, values.byteLength);
  for (const [name, tensor] of expected.tensors)
    expect(bytes(actual.tensors.get(name)).equals(bytes(tensor)), name).toBe(true);
}

/** Between the weights of two checkpoints. */
export function greatestDifference(a, b) {
  expect([...a.tensors.keys()].sort()).toEqual([...b.tensors.keys()].sort());
  const weights = [...a.tensors].filter(([name]) => !name.startsWith('optimizer/'));
  const differences = weights.map(([name, { values }]) => {
    const others = b.tensors.get(name).values;
    return values.reduce((most, value, i) => Math.max(most, Math.abs(value - others[i])), 0);
  });
  return Math.max(...differences);
}

/** With the hold-out that runs of format version 1 have, which takes no reading. */
export const withHoldOut = (dataset, settings) => applySplit(dataset, migratedSplit(dataset, settings));
