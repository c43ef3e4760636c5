import { expect, test } from 'vitest';
import {
  confidentMistakes,
  confusionCells,
  frequentMistakes,
  perClass,
  withClassesInUse,
} from '../../src/report/analysis.ts';
import { Pace } from '../../src/report/pace.ts';

const verdicts = [
  [0, 0, 0.99],
  [0, 1, 0.6],
  [0, 1, 0.9],
  [1, 1, 0.5],
  [2, 0, 0.7],
].map(([label, predicted, probability], index) => ({ file: String(index), label, predicted, probability }));

test('the confusion matrix has a row for each true class', () => {
  expect(confusionCells(verdicts.toReversed(), 3)).toEqual([
    { label: 0, predicted: 0, count: 1, share: 1 / 3 },
    { label: 0, predicted: 1, count: 2, share: 2 / 3 },
    { label: 1, predicted: 1, count: 1, share: 1 },
    { label: 2, predicted: 0, count: 1, share: 1 },
  ]);
});

test('the most frequent mistake comes first, and a right cell is none', () => {
  const pairs = frequentMistakes(confusionCells(verdicts, 3));
  expect(pairs.map(({ label, predicted }) => `${label}-${predicted}`)).toEqual(['0-1', '2-0']);
});

test('a class is in use if it has an image or was guessed', () => {
  expect(withClassesInUse([{ file: 'x', label: 10, predicted: 2 }], [...'abcdefghijkl'])).toEqual({
    verdicts: [{ file: 'x', label: 1, predicted: 0 }],
    classes: ['c', 'k'],
  });
});

test('precision and recall are null where they would divide by zero', () => {
  expect(perClass(verdicts, 4)).toEqual([
    { precision: 1 / 2, recall: 1 / 3, support: 3 },
    { precision: 1 / 3, recall: 1, support: 1 },
    { precision: null, recall: 0, support: 1 },
    { precision: null, recall: null, support: 0 },
  ]);
});

test('the surest mistakes come first', () => {
  expect(confidentMistakes(verdicts, 2).map(({ file }) => file)).toEqual(['2', '4']);
});

test('the pace forgets the first step, and counts the validations to come', () => {
  const pace = new Pace({
    settings: { epochs: 2, batchSize: 10 },
    dataset: { train: Array(30), val: Array(20) },
    progress: { step: 0 },
  });
  expect(pace).toMatchObject({ imagesPerSecond: 0, secondsLeft: null, waitingShare: 0 });
  for (const [index, seconds] of [60, 2, 2].entries()) {
    pace.note({ type: 'step', step: index + 1, count: 10, seconds, waited: 0.5 });
  }
  expect(pace.imagesPerSecond).toBeCloseTo(5);
  expect(pace.waitingShare).toBeCloseTo(0.25);
  pace.note({ type: 'validation', done: 10, seconds: 4 });
  expect(pace.secondsLeft).toBeCloseTo(3 * 2 + 1.5 * 8);
});

test('while features are computed, the pace is theirs', () => {
  const pace = new Pace({ settings: { batchSize: 10 }, dataset: { train: Array(30) }, progress: { step: 0 } });
  pace.note({ type: 'features', done: 10, total: 30, seconds: 2 });
  expect(pace).toMatchObject({ imagesPerSecond: 5, secondsLeft: 4 });
});
