// The real loop with its batches divided, the ranks being tasks of this one process that exchange through the host.

import { writeFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { openTensorFlow } from '../../node/host/backends/tensorflow/open.ts';
import { installedRuntime } from '../../node/host/backends/tensorflow/runtime.ts';
import { readPicture } from '../../node/host/loader/decode.ts';
import { makeBatch } from '../../src/data/batches/batches.ts';
import { ALONE } from '../../src/train/distributed/ranks.ts';
import { describeWith } from '../support/needs.ts';
import { expectSameTensors, greatestDifference, shapesDataset, trainUntil } from '../support/runs.ts';

function linkedRanks(size) {
  let round = { values: [], ...deferred() };
  function deferred() {
    let resolve = () => {};
    return { done: new Promise((given) => (resolve = given)), resolve };
  }
  return Array.from({ length: size }, (_, rank) => {
    const gather = (value) => {
      const own = round;
      own.values[rank] = structuredClone(value);
      if (Object.keys(own.values).length === size) {
        round = { values: [], ...deferred() };
        own.resolve(own.values);
      }
      return own.done;
    };
    const sum = async (values) => {
      const all = await gather(values);
      values.fill(0);
      for (const each of all) for (let i = 0; i < values.length; i++) values[i] += each[i];
    };
    return { ...ALONE, rank, size, gather, sum };
  });
}

/** Gives each rank's result. `optionsOf` a rank are the loop's. */
function trainOnRanks(size, backend, dataset, from, stopAfter, optionsOf = () => ({})) {
  return Promise.all(
    linkedRanks(size).map((ranks, rank) =>
      trainUntil(backend, dataset, from, stopAfter, {
        ranks,
        division: { rank, ranks: size, replicas: 1 },
        ...optionsOf(rank),
      }),
    ),
  );
}

// 24 images: two batches of 10 and one of 4, none of which three ranks divide.
const UNEVEN = { batchSize: 10, keepShortBatch: true, optimizer: 'sgd', lr: 0.01, epochs: 2, warmupEpochs: 0 };
const WITH_DROPOUT = { ...UNEVEN, model: 'squeezenet1.1' };
const WITH_NORMS = { ...UNEVEN, model: 'mobilenet0.25', size: [40, 40] };

describeWith(['tensorflow'], 'a divided batch', () => {
  async function setUp() {
    const all = await shapesDataset(10);
    const dataset = {
      ...all,
      train: all.train.where((_, at) => at % 5 > 0),
      val: all.train.where((_, at) => at % 5 === 0),
    };
    return { dataset, backend: await openTensorFlow(installedRuntime(), 'cpu') };
  }

  test('gives the same weights and log with dropout, uneven pieces and an unreadable image', async () => {
    const { dataset, backend } = await setUp();
    writeFileSync(dataset.train.at(7).file, 'no image');
    const alone = await trainUntil(backend, dataset, WITH_DROPOUT);
    const unreadable = [];
    const onEvent = (event) => event.type === 'unreadable' && unreadable.push(event.problem.file);
    const results = await trainOnRanks(
      3,
      backend,
      dataset,
      { ...WITH_DROPOUT, accumulate: 2 },
      undefined,
      (rank) => rank === 0 && { onEvent },
    );

    expect(greatestDifference(results[0].last, alone.last)).toBeLessThan(1e-5);
    expect(results.map(({ losses }) => losses)).toEqual(
      results.map(() => alone.losses.map((loss) => expect.closeTo(loss, 5))),
    );
    expect(results[0].last.training.progress.log[1].valLoss).toBeCloseTo(
      alone.last.training.progress.log[1].valLoss,
      5,
    );
    expect(unreadable).toEqual([dataset.train.at(7).file]);
    expect(results.map((result) => 'last' in result)).toEqual([true, false, false]);
  });

  test('gives each rank its share of the features to compute, and trains the same head', async () => {
    const { dataset, backend } = await setUp();
    writeFileSync(dataset.train.at(7).file, 'no image');
    const weights = (await trainUntil(backend, dataset, WITH_NORMS, 0)).last;
    const cached = { ...WITH_NORMS, freeze: 'global_pool', cacheFeatures: true };
    const alone = await trainUntil(backend, dataset, cached, undefined, { weights });
    const loaded = [0, 0, 0];
    const [first] = await trainOnRanks(3, backend, dataset, cached, undefined, (rank) => {
      const load = (request) => {
        loaded[rank] += request.items.length;
        return makeBatch(request, readPicture);
      };
      return { weights, loader: { capacity: 1, load } };
    });
    // In turns of 4, of 24 training and 6 validation images. The rank with the broken one checks that the disk is there.
    expect(loaded).toEqual([12, 10 + 1, 8]);
    expect(greatestDifference(first.last, alone.last)).toBeLessThan(1e-5);
  });

  test('leaves all ranks the same statistics, and stops them together, exactly', async () => {
    const { dataset, backend } = await setUp();
    const sessions = [];
    const watched = {
      ...backend,
      async compile(set) {
        const compiled = await backend.compile(set);
        const dispose = compiled.dispose.bind(compiled);
        sessions.push({ read: () => compiled.readState(Object.keys(set.state)), dispose });
        return Object.assign(compiled, { dispose() {} });
      },
    };
    const [whole] = await trainOnRanks(2, watched, dataset, WITH_NORMS);
    const [first, second] = await Promise.all(sessions.map(({ read }) => read()));
    for (const { dispose } of sessions) dispose();
    const isSame = (name) => Buffer.from(first[name].buffer).equals(Buffer.from(second[name].buffer));
    expect(Object.keys(first).filter((name) => !isSame(name))).toEqual([]);
    expect(Object.keys(first).some((name) => name.endsWith('running_mean') && first[name].some(Boolean))).toBe(true);

    const controller = new AbortController();
    const onEvent = (event) => event.type === 'step' && event.step === 2 && controller.abort();
    const stopped = await trainOnRanks(2, backend, dataset, WITH_NORMS, undefined, (rank) =>
      rank === 1 ? { signal: controller.signal, onEvent } : { saveEverySeconds: 0 },
    );
    expect(stopped.map(({ losses }) => losses.length)).toEqual([2, 2]);
    expectSameTensors((await trainOnRanks(2, backend, dataset, stopped[0].last))[0].last, whole.last);
  });

  test('averages the statistics as replicas do', async () => {
    const { dataset, backend } = await setUp();
    const [ranks] = await trainOnRanks(2, backend, dataset, WITH_NORMS, 1);
    const pair = await openTensorFlow(installedRuntime(), ['cpu', 'cpu']);
    const replicas = await trainUntil(pair, dataset, WITH_NORMS, 1, { division: { rank: 0, ranks: 1, replicas: 2 } });
    expect(greatestDifference(ranks.last, replicas.last)).toBeLessThan(1e-5);
  });

  test('gives replicas that accumulate the weights of one device, with a short batch of fewer parts', async () => {
    const { dataset, backend } = await setUp();
    const alone = await trainUntil(backend, dataset, WITH_DROPOUT);
    const pair = await openTensorFlow(installedRuntime(), ['cpu', 'cpu']);
    const division = { rank: 0, ranks: 1, replicas: 2 };
    const parted = await trainUntil(pair, dataset, { ...WITH_DROPOUT, accumulate: 2 }, undefined, { division });
    expect(greatestDifference(parted.last, alone.last)).toBeLessThan(1e-5);
  });
});
