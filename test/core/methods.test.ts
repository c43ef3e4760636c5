// The parts of modern recipes that the host decides.

import fc from 'fast-check';
import { expect, test } from 'vitest';
import { bestRow, isFinished, keptScores } from '../../src/checkpoint/progress.ts';
import { trainingRequests } from '../../src/data/batches/order.ts';
import { Samples } from '../../src/data/samples.ts';
import { isParameter } from '../../src/models/layer.ts';
import { tensorDepths } from '../../src/models/network.ts';
import { mergeRecipes, RECIPES, resolveSettings } from '../../src/settings/recipes.ts';
import { learningRate } from '../../src/settings/schedules.ts';
import { DEFAULTS } from '../../src/settings/settings.ts';
import { sizeInEpoch, trainingSizes } from '../../src/settings/sizes.ts';
import { lossWeightsOf } from '../../src/train/programs/class-weights.ts';
import { drawMix, partnersOf } from '../../src/train/programs/mixing.ts';
import { planRun } from '../../src/train/run/run.ts';
import { Random } from '../../src/util/random.ts';
import { expectClose, readOracle } from '../support/oracle.ts';

const oracle = readOracle('methods');

function datasetOf(...counts) {
  const samples = counts.flatMap((count, label) =>
    Array.from({ length: count }, (_, i) => ({ file: `${label}/${i}`, label })),
  );
  return { classes: counts.map((_, label) => `class ${label}`), train: Samples.from(samples), val: Samples.NONE };
}
const planOf = (settings) => planRun(resolveSettings({ size: [32, 32], ...settings }, 8), datasetOf(4, 4));
const mean = (values) => values.reduce((a, b) => a + b) / values.length;

test.each(oracle.schedules)("%j gives PyTorch's rates", (settings, expected) => {
  const rates = expected.map((_, step) => learningRate({ ...DEFAULTS, lr: 0.1, epochs: 6, ...settings }, 4, step));
  expectClose(rates, expected, { absolute: 1e-12 });
});

test('a cycle of however few steps has rates above 0 and up to its peak', () => {
  for (let steps = 1; steps < 12; steps++)
    for (let step = 0; step < steps; step++) {
      const rate = learningRate({ ...DEFAULTS, schedule: 'one-cycle', lr: 1, epochs: 1 }, steps, step);
      expect(rate > 0 && rate <= 1).toBe(true);
    }
});

test.each(Object.entries(oracle.residuals))("%s has timm's drop rates, zeros and rates by depth", (model, expected) => {
  const { plan, state } = planOf({ model, zeroInitResidual: true });
  const { dropFractions, tensors } = plan.spec.network;
  expectClose(
    [...dropFractions.values()].map((fraction) => 0.3 * fraction),
    [0, ...expected.dropRates],
    { absolute: 1e-12 },
  );
  const zeros = Object.keys(state).filter((name) => name.endsWith('weight') && !state[name].some(Boolean));
  expect(zeros).toEqual(expected.zeros);
  const depths = tensorDepths(plan.spec.network);
  expect(tensors.filter(isParameter).map(({ name }) => depths.get(name))).toEqual(expected.blocksAfter);
});

test.each([0.1, 0.5, 1, 4])('Beta(%f) has its mean and variance', (alpha) => {
  const values = Array.from({ length: 20_000 }, (_, key) => new Random(key).beta(alpha));
  expect(mean(values)).toBeCloseTo(0.5, 1);
  expect(mean(values.map((value) => (value - 0.5) ** 2)) * 4 * (2 * alpha + 1)).toBeCloseTo(1, 1);
});

test('batches are mixed by their chance, half of them by each method', () => {
  const settings = { mixup: 1, cutmix: 1, mixChance: 0.8, seed: 0 };
  const mixes = Array.from({ length: 5000 }, (_, step) => drawMix(settings, [30, 40], step));
  const shareWith = (isSo) => mixes.filter(({ amount }) => isSo(amount)).length / mixes.length;
  expectClose([shareWith((amount) => amount === 0), shareWith((amount) => amount === 1)], [0.2, 0.4], {
    absolute: 0.02,
  });
  const fits = ({ top, bottom, left, right }) =>
    top >= 0 && top <= bottom && bottom <= 30 && left >= 0 && left <= right && right <= 40;
  expect(mixes.every(fits)).toBe(true);
});

test.each([
  [[1], 1, [0]],
  [[1, 1, 1, 1, 1], 1, [1, 0, 3, 2, 3]],
  [[1, 1, 1, 1, 1, 1], 2, [1, 0, 1, 1, 0, 1]],
  [[1, 0, 1, 1], 1, [0, 0, 3, 2]],
])('with weights %j on %i replicas, the partners are %j', (weights, replicas, partners) => {
  expect([...partnersOf(Float32Array.from(weights), replicas)]).toEqual(partners);
});

test('balanced sampling draws each class equally often, and no image again before the others', () => {
  const counts = fc.array(fc.nat(30), { minLength: 2, maxLength: 5 }).filter((each) => each.some(Boolean));
  const property = fc.property(counts, fc.nat(), (sizes, seed) => {
    const { train } = datasetOf(...sizes);
    const [{ items }] = trainingRequests(
      train,
      {},
      { seed, epochs: 1, batchSize: train.length, sampling: 'balanced' },
      0,
    );
    expect(new Set(items.map(({ key }) => key)).size).toBe(train.length);
    for (const [label, size] of [...sizes.entries()].filter(([, each]) => each > 0)) {
      const files = items.filter((item) => item.label === label).map(({ file }) => file);
      expect(Math.abs(files.length - train.length / sizes.filter(Boolean).length)).toBeLessThan(1);
      expect(new Set(files).size).toBe(Math.min(size, files.length));
    }
  });
  fc.assert(property);
});

test('repeats lie apart in one batch, each with its own augmentation', () => {
  const requests = [...trainingRequests(datasetOf(16).train, {}, { seed: 0, epochs: 1, batchSize: 8, repeats: 3 }, 0)];
  const items = requests.flatMap((request) => request.items);
  const files = [...new Set(items.map(({ file }) => file))];
  expect(items.map(({ file }) => files.indexOf(file)).join('')).toBe('0120120134534534');
  expect(new Set(items.map(({ key }) => key)).size).toBe(16);
});

test("balanced weights are scikit-learn's, and a list must fit the classes", () => {
  expect(lossWeightsOf({ classWeights: 'balanced' }, datasetOf(6, 0, 2))).toEqual([8 / 12, 1, 2]);
  expect(() => lossWeightsOf({ classWeights: [1, 2] }, datasetOf(6, 0, 2))).toThrow(
    'has 2 numbers, and there are 3 classes',
  );
});

const sidesOf = (settings) => Array.from({ length: settings.epochs }, (_, epoch) => sizeInEpoch(settings, epoch)[0]);

test("fast grows as FFCV's script does", () => {
  expect(sidesOf(RECIPES.get('fast'))).toEqual([...Array(25).fill(160), ...Array(7).fill(192)]);
});

test('images only grow, through five sizes at most, and end at the full one', () => {
  const pair = (values) => fc.tuple(values, values).map((each) => each.sort((a, b) => a - b));
  const shares = pair(fc.double({ min: 0, max: 1, noNaN: true }));
  const property = fc.property(
    pair(fc.integer({ min: 1, max: 600 })),
    shares,
    fc.integer({ min: 1, max: 40 }),
    ([start, end], growth, epochs) => {
      const settings = { startSize: [start, start], size: [end, end], growth, epochs };
      const sides = sidesOf(settings);
      expect(sides).toEqual(sides.toSorted((a, b) => a - b));
      expect([sides[0] >= start, sides.at(-1)]).toEqual([true, end]);
      expect(trainingSizes(settings).map(([side]) => side)).toEqual([...new Set(sides)]);
      expect(new Set(sides).size).toBeLessThanOrEqual(5);
    },
  );
  fc.assert(property);
});

test("--size takes a recipe's other sizes along, unless they are given too", () => {
  const fast = (given) => mergeRecipes(RECIPES.get('fast'), { size: [48, 48], ...given });
  expect(fast()).toMatchObject({ startSize: [40, 40], evalSize: [64, 64] });
  expect(fast({ evalSize: null })).toMatchObject({ startSize: [40, 40], evalSize: null });
});

test.each([
  [{ startSize: [64, 64] }, 'cannot grow from 64×64 to 32×32'],
  [{ evalSize: [64, 64], resize: [48, 48] }, 'smaller "evalSize"'],
  [{ model: 'vgg11', evalSize: [64, 64] }, 'depends on the size'],
  [{ model: 'mobilenet0.25', dropPath: 0.1 }, 'Give { dropPath: 0 }'],
])('%j is refused', (settings, message) => expect(() => planOf(settings)).toThrow(message));

test('the average counts where it is the better, for the best epoch and for patience', () => {
  const log = [
    [0.5, 0.4],
    [0.5, 0.7],
    [0.6, 0.6],
    [0.6, 0.5],
  ].map(([valTop1, emaTop1], index) => ({ epoch: index + 1, valTop1, valLoss: 1, emaTop1, emaLoss: 1 }));
  expect(log.map((row) => keptScores(row).isAverage)).toEqual([false, true, false, false]);
  expect(bestRow(log).epoch).toBe(2);
  expect([null, 3, 2].map((patience) => isFinished({ log }, { epochs: 9, patience }))).toEqual([false, false, true]);
  expect(isFinished({ log: [] }, { epochs: 9, patience: 1 })).toBe(false);
});
