import fc from 'fast-check';
import { expect, test } from 'vitest';
import { bestRow } from '../../src/checkpoint/progress.ts';
import { makeBatch, prefetch } from '../../src/data/batches/batches.ts';
import { evaluationRequests, stepsPerEpoch, trainingRequests } from '../../src/data/batches/order.ts';
import { UnreadablePicture, UnreadableTally } from '../../src/data/batches/unreadable.ts';
import { Samples } from '../../src/data/samples.ts';

const samplesOf = (count, label = 0) =>
  Samples.from(Array.from({ length: count }, (_, i) => ({ file: `${label}/${i}`, label })));
const filesOf = (requests) => requests.flatMap(({ items }) => items.map(({ file }) => file));

const runs = fc
  .record({
    count: fc.integer({ min: 2, max: 60 }),
    batchSize: fc.integer({ min: 2, max: 16 }),
    keepShortBatch: fc.boolean(),
    seed: fc.nat(),
    epochs: fc.constant(3),
  })
  .filter(({ count, batchSize }) => batchSize <= count);

test('an epoch has each sample at most once, and leaves out only a short or single last batch', () => {
  const property = fc.property(runs, (run) => {
    const requests = [...trainingRequests(samplesOf(run.count), {}, run, 0)];
    const steps = stepsPerEpoch(run.count, run);
    expect(requests).toHaveLength(3 * steps);
    const files = filesOf(requests.slice(steps, 2 * steps));
    const remainder = run.count % run.batchSize;
    expect(new Set(files).size).toBe(files.length);
    expect(files).toHaveLength(run.keepShortBatch && remainder > 1 ? run.count : run.count - remainder);
  });
  fc.assert(property);
});

test('starting at any step gives the rest of the same batches', () => {
  const property = fc.property(runs, fc.nat(40), (run, from) => {
    const from0 = [...trainingRequests(samplesOf(run.count), {}, run, 0)];
    expect([...trainingRequests(samplesOf(run.count), {}, run, from)]).toEqual(from0.slice(from));
  });
  fc.assert(property);
});

test('order and crops differ between epochs and seeds', () => {
  const epochs = (seed) => [...trainingRequests(samplesOf(50), {}, { seed, epochs: 2, batchSize: 50 }, 0)];
  const all = [...epochs(0), ...epochs(1)];
  expect(new Set(all.map((request) => filesOf([request]).join())).size).toBe(4);
  expect(new Set(all.flatMap(({ items }) => items.map(({ key }) => key))).size).toBe(200);
});

test('padding and unreadable images weigh nothing, and hold a real image', async () => {
  const read = async (file) => {
    if (file === '0/0') throw new UnreadablePicture('is broken');
    return { width: 1, height: 1, data: Uint8Array.of(9, 8, 7) };
  };
  const [request] = evaluationRequests(samplesOf(2), { size: [1, 1], cropFraction: 1, interpolation: 'bilinear' }, 3);
  expect(await makeBatch(request, read)).toMatchObject({
    pixels: Uint8Array.of(9, 8, 7, 9, 8, 7, 9, 8, 7),
    weights: Float32Array.of(0, 1, 0),
    unreadable: [{ file: '0/0', problem: 'is broken' }],
  });
});

test('batches come in order, loaded ahead but no further than the capacity', async () => {
  let started = 0;
  const load = (index) => {
    started++;
    return new Promise((resolve) => setTimeout(resolve, 10 - index, index));
  };
  const seen = [];
  for await (const index of prefetch({ capacity: 2, load }, [0, 1, 2, 3, 4])) seen.push(`${index} after ${started}`);
  expect(seen).toEqual(['0 after 3', '1 after 4', '2 after 5', '3 after 5', '4 after 5']);
});

test('each unreadable image is reported once, and too many stop the work', () => {
  const problems = (count) => [...samplesOf(count)].map(({ file }) => ({ file, problem: 'is empty' }));
  const tally = new UnreadableTally(100);
  expect(tally.add(problems(4))).toHaveLength(4);
  expect(tally.add(problems(5))).toHaveLength(1);
  expect(() => tally.add(problems(6))).toThrow('6 of 100 images cannot be read');
  expect(() => new UnreadableTally(2).add(problems(2))).toThrow('2 of 2');
});

test('the best epoch has the highest top-1, then the lowest loss, then is the latest', () => {
  const best = (...rows) =>
    bestRow(rows.map(([valTop1, valLoss], index) => ({ epoch: index + 1, valTop1, valLoss }))).epoch;
  expect(best([0.5, 1], [0.7, 2], [0.6, 0.5])).toBe(2);
  expect(best([0.7, 1], [0.7, 2])).toBe(1);
  expect(best([null, null], [null, null])).toBe(2);
});
