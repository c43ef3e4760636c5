import fc from 'fast-check';
import { expect, test } from 'vitest';
import { batchSizeAt, evaluationRequests, trainingRequests } from '../../src/data/batches/order.ts';
import { Samples } from '../../src/data/samples.ts';
import { mergeRecipes, RECIPES } from '../../src/settings/recipes.ts';
import { learningRate } from '../../src/settings/schedules.ts';
import { DEFAULTS } from '../../src/settings/settings.ts';
import {
  callCount,
  callSize,
  checkDivision,
  describeDivision,
  placesOfRank,
} from '../../src/train/distributed/division.ts';

const samplesOf = (count) => Samples.from(Array.from({ length: count }, (_, at) => ({ file: `${at}.png`, label: 0 })));
const upTo = (max, min = 1) => fc.integer({ min, max });

test("the ranks' places that count make up one process's batch, in its order", () => {
  fc.assert(
    fc.property(upTo(4), upTo(3), upTo(3), upTo(20, 0), upTo(50, 0), (ranks, replicas, accumulate, spare, more) => {
      const batchSize = ranks * replicas * accumulate + spare;
      const settings = { seed: 1, epochs: 2, keepShortBatch: true, batchSize, accumulate };
      const samples = samplesOf(batchSize + more);
      const dealt = Array.from({ length: ranks }, (_, rank) => [
        ...trainingRequests(samples, {}, settings, 1, (size) =>
          placesOfRank({ rank, ranks, replicas }, settings, size),
        ),
      ]);
      for (const [index, { items }] of [...trainingRequests(samples, {}, settings, 1)].entries()) {
        expect(batchSizeAt(samples.length, settings, index + 1)).toBe(items.length);
        expect(dealt.flatMap((requests) => requests[index].items).slice(0, items.length)).toEqual(items);
        expect(dealt[0][index].size % (replicas * callCount({ ranks, replicas }, settings, items.length))).toBe(0);
      }
    }),
  );
});

test('a short batch takes only the calls that it needs', () => {
  const [division, settings] = [
    { rank: 0, ranks: 1, replicas: 1 },
    { batchSize: 256, accumulate: 8 },
  ];
  const calls = [256, 40, 16].map((size) => [callCount(division, settings, size), callSize(division, settings, size)]);
  expect(calls).toEqual([
    [8, 32],
    [2, 20],
    [1, 16],
  ]);
});

test('ranks evaluate each image once, in as many batches each', () => {
  fc.assert(
    fc.property(upTo(40, 0), upTo(5), upTo(7), (count, ranks, size) => {
      const dealt = Array.from({ length: ranks }, (_, rank) => [
        ...evaluationRequests(samplesOf(count), {}, size, { rank, ranks }),
      ]);
      const files = dealt.flat().flatMap(({ items }) => items.map(({ file }) => file));
      expect(files.sort()).toEqual(Array.from(samplesOf(count), ({ file }) => file).sort());
      expect(dealt.map(({ length }) => length)).toEqual(dealt.map(() => Math.ceil(count / (ranks * size))));
    }),
  );
});

test('a division is told in words, and one that is too fine is refused', () => {
  const division = { rank: 0, ranks: 3, replicas: 8 };
  expect(describeDivision(division, { batchSize: 256, accumulate: 1 })).toBe(
    '3 ranks × 8 devices × 11 images, filled up with 8 that do not count',
  );
  expect(callSize(division, { batchSize: 256, accumulate: 1 }, 5)).toBe(16);
  expect(() => checkDivision(division, { batchSize: 32, accumulate: 2 })).toThrow(
    /32 is too small for 3 ranks.*"batchSize"/,
  );
});

test('a rate that is scaled to the batch rises for five epochs', () => {
  const chosen = mergeRecipes(RECIPES.get('chainermn'), {
    lr: 0.1,
    baseBatchSize: 256,
    batchSize: 8192,
    epochs: 90,
    schedule: 'step',
    milestones: [30],
  });
  const rate = (step) => learningRate({ ...DEFAULTS, ...chosen }, 156, step);
  expect(rate(0)).toBeLessThan(0.01);
  expect(rate(390)).toBeCloseTo(3.2 / 2, 2);
  expect(rate(5 * 156)).toBeCloseTo(3.2, 10);
  expect(rate(30 * 156)).toBeCloseTo(0.32, 10);
  expect(mergeRecipes({}, { baseBatchSize: 256, warmupEpochs: 1 }).warmupEpochs).toBe(1);
});
