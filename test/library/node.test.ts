import { once } from 'node:events';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { Worker } from 'node:worker_threads';
import { afterEach, beforeAll, expect, onTestFinished, test, vi } from 'vitest';
import { loadClassifier, train, UserError } from '../../dist/node/library/index.js';
import { checkpointAt, jsonOf } from '../support/command.ts';
import { exampleProject } from '../support/examples.ts';
import { expectSameRun, newFolder, readJson } from '../support/folders.ts';
import { describeWith } from '../support/needs.ts';
import { ROOT } from '../support/paths.ts';
import { expectSameTensors } from '../support/runs.ts';
import { scratch, shapeFiles } from '../support/scratch.ts';

afterEach(() => vi.unstubAllEnvs());

async function eventsOf(options, onEvent = () => {}) {
  const events = [];
  for await (const event of train(options)) {
    events.push(event);
    if (onEvent(event) === 'leave') break;
  }
  return events;
}

const ofType = (events, wanted) => events.filter(({ type }) => type === wanted);
const savedStep = (out) => checkpointAt(join(out, 'last.safetensors')).training.progress.step;
const threadCount = () => process.report.getReport().workers.length;

test.each([
  [/takes an object of options/, './photos'],
  [/needs "data", and "out"/, { data: 'photos' }],
  [/no option "epoch". Did you mean "epochs"/, { data: 'photos', out: 'run', epoch: 1 }],
  [/"epochs" cannot be -1/, { data: 'photos', out: 'run', epochs: -1, backend: 'wasm' }],
  [/that "device": expected each GPU once/, { data: 'photos', out: 'run', device: [0, 0] }],
  [/that "signal": expected a controller's signal/, { data: 'photos', out: 'run', signal: new AbortController() }],
  [/no-such-folder does not exist/, { data: 'no-such-folder', out: 'run', backend: 'wasm' }],
])('train refuses: %s', async (message, options) => {
  const error = await eventsOf(options).catch((thrown) => thrown);
  expect(error.message).toMatch(message);
  expect(error).toBeInstanceOf(UserError);
});

test('a TensorFlow that needs a library preloaded is refused, not passed over', async () => {
  const runtime = { kind: 'linked', libraries: ['none'], headers: '', preload: '/conda/libstdc++.so.6' };
  vi.stubEnv('TANDEM_CACHE', scratch({ 'runtime.json': JSON.stringify(runtime) }));
  await expect(train({ data: 'photos', out: 'run' }).result).rejects.toThrow(
    /Start Node with LD_PRELOAD='?\/conda\/libstdc/,
  );
});

const project = await exampleProject();
const { default: model } = await import(pathToFileURL(join(project, 'my-model.js')).href);

describeWith(['tensorflow'], 'the library in Node', () => {
  const whole = newFolder();
  const settings = { epochs: 2, batchSize: 4, ema: 0.5, dropPath: 0.2, zeroInitResidual: true, seed: undefined };
  const common = {
    data: join(project, 'photos'),
    model,
    backend: 'tensorflow',
    device: 'cpu',
    workers: 0,
    ...settings,
  };
  let events = [];

  beforeAll(async () => {
    events = await eventsOf({ ...common, out: whole });
  });

  test('its events have these fields, and agree with the log', () => {
    const steps = (first) => [0, 1, 2].map((at) => ({ type: 'step', step: first + at, loss: expect.any(Number) }));
    const [first, second] = readJson(whole, 'log.json');
    const classes = ['cross', 'disc', 'ring'];
    expect(events.filter(({ type }) => type !== 'note' && type !== 'progress')).toEqual([
      { type: 'start', device: expect.stringMatching(/TensorFlow/), classes, epochs: 2, stepsPerEpoch: 3, step: 0 },
      ...steps(1),
      { type: 'epoch', ...first, isBest: true },
      ...steps(4),
      { type: 'epoch', ...second, isBest: expect.any(Boolean) },
      { type: 'end', step: 6, isFinished: true },
    ]);
    expect(events).toContainEqual({ type: 'progress', activity: 'validating', share: 1 });
  });

  test('aborting and leaving both save and free the threads, and the run then ends as if it had not stopped', async () => {
    const [out, stop, before] = [newFolder(), new AbortController(), threadCount()];
    const aborted = await eventsOf({ ...common, out, signal: stop.signal }, ({ step }) => step === 1 && stop.abort());
    expect(aborted.at(-1)).toEqual({ type: 'end', step: 1, isFinished: false });
    expect(savedStep(out)).toBe(1);

    await eventsOf({ ...common, out, resume: 'auto', workers: 1 }, ({ step }) => {
      if (step === 4) expect(threadCount()).toBe(before + 1);
      return step === 4 && 'leave';
    });
    expect(savedStep(out)).toBe(4);
    expect(threadCount()).toBe(before);

    await expect(eventsOf({ resume: out })).rejects.toThrow(/last.safetensors holds the model "my-net"/);
    await expect(eventsOf({ resume: out, model, lr: 1 })).rejects.toThrow(/"lr" cannot change/);
    const resumed = await eventsOf({ resume: out, model, device: 'cpu', workers: 0 });
    expect(ofType(resumed, 'start')[0].step).toBe(4);
    expectSameRun(out, whole);
  });

  test('a run that is stopped before it begins writes nothing', async () => {
    const [out, stop] = [newFolder(), new AbortController()];
    const opening = eventsOf({ ...common, out, signal: stop.signal });
    stop.abort();
    expect(await opening).toEqual([]);
    expect(await eventsOf({ ...common, out, signal: stop.signal })).toEqual([]);
    expect(existsSync(out)).toBe(false);
  });

  test('it prints nothing, handles no signal and hides no GPU, and each run gets its own warnings', async () => {
    vi.stubEnv('UV_THREADPOOL_SIZE', '1');
    vi.stubEnv('CUDA_VISIBLE_DEVICES', undefined);
    const writes = [process.stdout, process.stderr].map((stream) => vi.spyOn(stream, 'write'));
    onTestFinished(() => vi.restoreAllMocks());
    const handlers = () => ['SIGINT', 'SIGTERM'].map((name) => process.listenerCount(name));
    const before = handlers();
    const data = scratch({ ...(await shapeFiles('', 4)), 'disc/bad.png': 'not an image' });
    const short = { ...common, epochs: 1, holdOut: 0 };
    const out = newFolder();
    const runs = await Promise.all([
      eventsOf({ ...short, out, data, batchSize: 13 }, () => void expect(handlers()).toEqual(before)),
      eventsOf({ ...short, out: newFolder(), momentum: 0.5, workers: 2 }, ({ type }) => type === 'start' && 'leave'),
    ]);
    expect(runs.map((run) => ofType(run, 'warning').map(({ message }) => message))).toEqual([
      [expect.stringMatching(/bad.png is not a .* image, so it is skipped/)],
      [expect.stringMatching(/"momentum" has no effect/), expect.stringMatching(/UV_THREADPOOL_SIZE=4/)],
    ]);
    expect(readFileSync(join(out, 'training.log'), 'utf8')).toMatch(/bad.png .* so it is skipped/);
    for (const write of writes) expect(write).not.toHaveBeenCalled();
    expect(process.env.CUDA_VISIBLE_DEVICES).toBeUndefined();
  });

  test('a model of its own is fine-tuned to other classes, on cached features', async () => {
    const [data, out] = [scratch(await shapeFiles('', 5, ['disc', 'ring'])), newFolder()];
    const tuning = { init: whole, freeze: 'global_pool', cacheFeatures: true, dropPath: 0, ema: null, epochs: 1 };
    await eventsOf({ ...common, data, out, ...tuning });
    const [first, tuned] = [whole, out].map((run) => checkpointAt(join(run, 'best.safetensors')).tensors);
    expect(tuned.get('stem.conv.weight')).toEqual(first.get('stem.conv.weight'));
    expect(tuned.get('fc.weight').shape).toEqual([2, 16]);
  });

  test('a classifier answers as the command does, for paths and bytes, in any batches and at once', async () => {
    const files = ['new.jpg', 'photos/disc/0.png', 'photos/cross/1.png'].map((name) => join(project, name));
    const printed = await jsonOf([
      'predict',
      whole,
      ...files,
      '--model',
      join(project, 'my-model.js'),
      '--device',
      'cpu',
    ]);
    const expected = printed.map(({ predictions }) =>
      predictions.map((each) => ({ ...each, probability: expect.closeTo(each.probability, 5) })),
    );
    await expect(loadClassifier(whole)).rejects.toThrow(/best.safetensors holds the model "my-net"/);

    const classifier = await loadClassifier(whole, { model, device: 'cpu', batchSize: 2 });
    expect(classifier).toMatchObject({ classes: ['cross', 'disc', 'ring'], warnings: [] });
    await expect(classifier.predict(files[0])).rejects.toThrow(/takes an array/);
    await expect(classifier.predict([files[0], new Uint8Array(9)])).rejects.toThrow(/^images\[1\] is not a/);
    await expect(classifier.predict(['none.png'])).rejects.toThrow(/^none.png does not exist/);
    const bytes = files.map((file) => readFileSync(file));
    const calls = [classifier.predict(files), classifier.predict(bytes, { top: 1 }), classifier.predict([])];
    await classifier.dispose();
    expect(await Promise.all(calls)).toEqual([expected, expected.map(([best]) => [best]), []]);
    await expect(classifier.predict(files)).rejects.toThrow(/disposed of/);
  });

  test.each(['tensorflow', 'wasm'])('predicting on %s leaves the event loop idle', async (backend) => {
    const classifier = await loadClassifier(whole, { model, backend, device: 'cpu', batchSize: 16 });
    const before = performance.eventLoopUtilization();
    await classifier.predict(new Array(512).fill(join(project, 'new.jpg')), { top: 1 });
    expect(performance.eventLoopUtilization(before).utilization).toBeLessThan(0.5);
    await classifier.dispose();
  });

  test('images in memory train as their files do, and resume once they are given again', async () => {
    const imagesOf = (name) => [0, 1, 2, 3, 4].map((at) => readFileSync(join(common.data, name, `${at}.png`)));
    const data = Object.fromEntries(['ring', 'cross', 'disc'].map((name) => [name, imagesOf(name)]));
    const out = newFolder();
    await train({ ...common, data, out, stopAfter: 2 }).result;
    await expect(train({ model, resume: out }).result).rejects.toThrow(/Give it as "data"/);
    await train({ ...common, data, resume: out }).result;
    expectSameTensors(...[out, whole].map((run) => checkpointAt(join(run, 'last.safetensors'))));
  });
});

describeWith(['tensorflow', 'thorough'], 'the library in a worker thread', () => {
  test('TensorFlow, which cannot be tuned there, is refused', async () => {
    const script = join(project, 'thread.js');
    const entry = pathToFileURL(join(ROOT, 'dist/node/library/index.js'));
    writeFileSync(script, `await (await import('${entry}')).train({ data: 'photos', out: 'run' }).result;`);
    const [error] = await once(new Worker(script), 'error');
    expect(error.message).toMatch(/a worker thread cannot set/);
  });
});

describeWith(['tensorflow', 'data', 'weights', 'thorough'], 'pretrained weights in the library', () => {
  test('a run starts from them', async () => {
    const [data, out] = [scratch(await shapeFiles('', 5)), newFolder()];
    await eventsOf({ data, out, pretrained: true, freeze: 'global_pool', size: 32, epochs: 1, device: 'cpu' });
    expect(readJson(out, 'args.json')).toMatchObject({ pretrained: 'timm/resnet18.a1_in1k', headLrFactor: 10 });
  });

  test('a classifier takes a hub id', async () => {
    const classifier = await loadClassifier('timm/resnet18.a1_in1k', { device: 'cpu' });
    expect(classifier.classes).toHaveLength(1000);
    await classifier.dispose();
  });
});
