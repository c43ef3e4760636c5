// What the automatic plan chooses, for machines of a given speed.

import fc from 'fast-check';
import { expect, test } from 'vitest';
import { drawFolds, drawSubset } from '../../src/data/holdout/draw.ts';
import { tiedBy } from '../../src/data/holdout/groups.ts';
import { Samples } from '../../src/data/samples.ts';
import { CANDIDATES } from '../../src/session/automatic/backbones.ts';
import { chooseWithin, usualSeconds } from '../../src/session/automatic/budget.ts';

const machine = (gigaflops) => ({
  forward: { flops: 1e9 * gigaflops, compiling: 0.5 },
  step: { flops: (1e9 * gigaflops) / 3, compiling: 1 },
});
const FEW = {
  classes: 10,
  train: 600,
  val: 0,
  isTest: false,
  ranks: 1,
  stated: {},
  reading: { seconds: 0.001, added: 0 },
};
const FOOD = { classes: 101, train: 75_750, val: 25_250, isTest: true };
const choose = (seconds, more) => chooseWithin({ ...FEW, ...machine(300), allows: () => true, seconds, ...more });
const rankOf = ({ backbone, size }) =>
  CANDIDATES.findIndex((each) => each.backbone === backbone && each.side === size[0]);

test('more time never buys a weaker backbone, and each choice fits its time', () => {
  const times = [8, 15, 30, 60, 100, 600];
  const choices = times.map((seconds) => choose(seconds));
  expect(choices.map(rankOf)).toEqual([...new Set(choices.map(rankOf))].sort((a, b) => a - b));
  for (const [at, choice] of choices.entries()) {
    expect(choice.seconds).toBeLessThanOrEqual(times[at]);
    expect(choice).toMatchObject({ epochs: 0, holdOut: 0, probeImages: 600 });
  }
});

test('all of Food-101 gets a full fine-tune on a GPU, chosen on a hold-out', () => {
  expect(choose(usualSeconds(101_000), { ...FOOD, ...machine(30_000) })).toMatchObject({
    backbone: { title: 'DINOv2-B' },
    size: [224, 224],
    epochs: 10,
    holdOut: 0.026,
  });
});

test('in thirty seconds on two cores, it gets a head on some images of each class', () => {
  const { seconds, probeImages, valImages } = choose(30, FOOD);
  expect([seconds <= 30, probeImages >= 5 * 101, valImages < probeImages]).toEqual([true, true, true]);
});

test('where compiling alone takes longer than the time, it still learns from all that cost next to nothing', () => {
  const forward = { flops: 3e13, compiling: 40 };
  expect(choose(20, { forward })).toMatchObject({ backbone: { title: 'DINOv2-B' }, probeImages: 600 });
});

test('with nothing to choose by, it does not fine-tune unasked', () => {
  expect(choose(3600, { ...FOOD, ...machine(30_000), stated: { holdOut: 0 } }).epochs).toBe(0);
});

test('images that are slow to read count', () => {
  expect(choose(30, { reading: { seconds: 0.15, added: 0.07 } }).probeImages).toBeLessThan(200);
});

test.each([
  [[224, 224], 'DINOv2-L'],
  [[112, 112], 'DINOv2-S'],
  [[256, 192], 'ConvNeXt-T'],
  [[5, 5], 'MobileNetV3'],
])('a size of %j takes %s', (size, title) => {
  expect(choose(3600, { stated: { size } })).toMatchObject({ size, backbone: { title } });
});

test('epochs that are asked for are done, on a backbone that leaves time for them', () => {
  const choice = choose(100, { stated: { epochs: 2 } });
  expect([choice.epochs, choice.holdOut, choice.seconds <= 100]).toEqual([2, 0.2, true]);
});

const samplesOf = (labels) => Samples.from(labels.map((label, at) => ({ file: `${at}`, label })));

test('copies and groups share a fold, and every scored class is trained on in another', () => {
  const image = fc.record({ label: fc.nat(3), id: fc.nat(60), group: fc.nat(40) });
  fc.assert(
    fc.property(fc.array(image, { minLength: 1, maxLength: 50 }), fc.nat(), (images, seed) => {
      const ids = Float64Array.from(images, ({ id }) => id);
      const ties = tiedBy(
        ids,
        images.map(({ group }) => `${group}`),
      );
      const dataset = { classes: ['a', 'b', 'c', 'd'], train: samplesOf(images.map(({ label }) => label)) };
      const folds = drawFolds(dataset, { ids, ties, isTrained: () => false }, 5, seed);
      for (const [at, own] of images.entries()) {
        const others = images.filter((_, place) => folds[place] !== folds[at]);
        expect(others.some(({ id, group }) => id === own.id || group === own.group)).toBe(false);
        expect(folds[at] === -1 || others.some(({ label }) => label === own.label)).toBe(true);
      }
    }),
  );
});

test('a subset has every class, and then their proportions', () => {
  const samples = samplesOf([...Array(900).fill(0), ...Array(99).fill(1), 2]);
  const { labels } = samples.select(drawSubset(samples, 101, 0));
  expect([0, 1, 2].map((label) => labels.filter((each) => each === label).length)).toEqual([90, 10, 1]);
});
