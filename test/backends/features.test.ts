import { beforeAll, expect, test } from 'vitest';
import { openTensorFlow } from '../../node/host/backends/tensorflow/open.ts';
import { installedRuntime } from '../../node/host/backends/tensorflow/runtime.ts';
import { openWasm } from '../../node/host/backends/wasm.ts';
import { readPicture } from '../../node/host/loader/decode.ts';
import { makeBatch } from '../../src/data/batches/batches.ts';
import { TooManyUnreadable } from '../../src/data/batches/unreadable.ts';
import { Samples } from '../../src/data/samples.ts';
import { resolveSettings } from '../../src/settings/recipes.ts';
import { settingsSchema } from '../../src/settings/settings.ts';
import { checkCacheable } from '../../src/train/run/feature-cache.ts';
import { planRun, trainingSpec } from '../../src/train/run/run.ts';
import { describeWith } from '../support/needs.ts';
import { expectClose } from '../support/oracle.ts';
import { expectSameTensors, queued, randomWeights, shapesDataset, trainUntil } from '../support/runs.ts';

const shapes = await shapesDataset(6);
const gone = (sample) => ({ ...sample, file: `${sample.file}.gone` });
const samples = Samples.from(
  [...shapes.train].map((sample, index) => (index === 4 || index === 7 ? gone(sample) : sample)),
);
// Two steps to an epoch, of 8 and 4. Each split has an image that cannot be read.
const dataset = { ...shapes, train: samples.where((_, i) => i % 6 > 1), val: samples.where((_, i) => i % 6 <= 1) };
const weights = randomWeights(dataset);

const UNAUGMENTED = { cropArea: [1, 1], cropAspect: [1, 1], flip: 0, cropFraction: 1 };
const HEAD = { freeze: 'global_pool', epochs: 2, dropout: 0.3, keepShortBatch: true, lr: 1e-4, ...UNAUGMENTED };
const CACHED = { ...HEAD, cacheFeatures: true };

/** `history` has the events and the files loaded, in their order. */
async function watch(backend, from, stopAfter, { data = dataset, onEvent, ...options } = {}) {
  const history = [];
  const load = (request) => {
    history.push(...request.items.map(({ file }) => ({ type: 'load', file })));
    return makeBatch(request, readPicture);
  };
  const result = await trainUntil(backend, data, from, stopAfter, {
    weights,
    loader: { capacity: 1, load },
    onEvent: (event) => history.push(event) && onEvent?.(event),
    ...options,
  });
  return { ...result, history, all: (wanted) => history.filter(({ type }) => type === wanted) };
}

function expectAlike(actual, expected) {
  expect(actual.losses).toHaveLength(4);
  expectClose(actual.losses, expected.losses, { absolute: 1e-4 }, 'losses');
  const column = ({ last }) => last.training.progress.log.flatMap(({ valLoss, valTop1 }) => [valLoss, valTop1]);
  expectClose(column(actual), column(expected), { absolute: 1e-4 }, 'validation');
  expect([...actual.last.tensors.keys()].sort()).toEqual([...expected.last.tensors.keys()].sort());
  for (const name of ['fc.weight', 'fc.bias', 'conv1.weight']) {
    expectClose(actual.last.tensors.get(name).values, expected.last.tensors.get(name).values, { absolute: 1e-5 }, name);
  }
}

describeWith(['tensorflow'], 'features computed once', () => {
  const shared = {};
  beforeAll(async () => {
    shared.backend = queued(await openTensorFlow(installedRuntime(), 'cpu'));
    shared.cached = await watch(shared.backend, CACHED);
  });

  test('train the head as unaugmented images do, with dropout, a short batch and unreadable images', async () => {
    const plain = await watch(shared.backend, HEAD);
    expectAlike(shared.cached, plain);
    expect(plain.all('unreadable')).toHaveLength(2);
    expect(shared.cached.all('unreadable')).toEqual(plain.all('unreadable'));
  });

  test('load each image once, before the first step', () => {
    const { history, all } = shared.cached;
    // After a batch with a gap, its first image is read again, to tell a broken file from a lost disk.
    const expected = [...dataset.train, dataset.train.at(0), ...dataset.val, dataset.val.at(0)];
    expect(all('load').map(({ file }) => file)).toEqual(expected.map(({ file }) => file));
    expect(history.indexOf(all('load').at(-1))).toBeLessThan(history.indexOf(all('step')[0]));
    expect(all('features').map(({ done, total }) => `${done}/${total}`)).toEqual(['8/18', '12/18', '18/18']);
  });

  test('resume exactly, from a stop while they are computed and from one in mid-epoch', async () => {
    const controller = new AbortController();
    const onEvent = ({ type }) => type === 'features' && controller.abort();
    const early = await watch(shared.backend, CACHED, Infinity, { signal: controller.signal, onEvent });
    expect(early.all('features')).toHaveLength(1);
    expect(early.last.training.progress.step).toBe(0);
    const midway = await watch(shared.backend, early.last, 1);
    const rest = await watch(shared.backend, midway.last);
    expect([...midway.losses, ...rest.losses]).toEqual(shared.cached.losses);
    expectSameTensors(rest.last, shared.cached.last);
  });

  test('give the same on wasm', async () => {
    expectAlike(await watch(await openWasm(), CACHED), shared.cached);
  });
});

test('too many unreadable images stop a run while its features are computed', async () => {
  const data = { ...dataset, train: Samples.from([...dataset.train].map(gone)) };
  await expect(watch(await openWasm(), CACHED, Infinity, { data })).rejects.toThrow(TooManyUnreadable);
});

test.each([null, 'layer3'])('features cannot be cached with freeze %s', (freeze) => {
  const settings = resolveSettings({ ...CACHED, freeze }, 12);
  expect(() => planRun(settings, dataset, weights)).toThrow('Add { freeze: "global_pool" }');
});

test("Food-101's features fit in memory, and ImageNet's are refused", () => {
  const spec = trainingSpec(resolveSettings({ ...CACHED, model: 'resnet50' }, 12), 101);
  expect(() => checkCacheable(spec, { train: Array(75_750), val: Array(25_250) })).not.toThrow();
  expect(() => checkCacheable(spec, { train: Array(1_281_167), val: Array(50_000) })).toThrow(/10.90 GB.*2.00 GB/);
});

test('settings stored without the switch have it off', () => {
  const { cacheFeatures: _, ...stored } = resolveSettings({}, 12);
  expect(settingsSchema.parse(stored).cacheFeatures).toBe(false);
});
