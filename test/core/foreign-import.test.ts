import { describe, expect, test } from 'vitest';
import { importWeights } from '../../src/checkpoint/foreign/import.ts';
import { encodeNpy } from '../../src/checkpoint/npy.ts';
import { decodeWeights } from '../../src/checkpoint/open.ts';
import { decodeChainerSnapshot } from '../../src/compat/chainer-snapshot.ts';
import { IMAGENET_CLASSES } from '../../src/data/labels/imagenet.ts';
import { Samples } from '../../src/data/samples.ts';
import { networkInNetwork } from '../../src/models/alexnet.ts';
import { findModel, MODELS } from '../../src/models/registry.ts';
import { resolveSettings } from '../../src/settings/recipes.ts';
import { planRun } from '../../src/train/run/run.ts';
import {
  CHAINER_NAMES,
  fileOf,
  firstValues,
  GLUON_NAMES,
  listingOf,
  npzOf,
  readFixture,
  snapshotMembers,
} from '../support/foreign.ts';
import { tagCases } from '../support/needs.ts';
import { drawn, expectClose, readOracle } from '../support/oracle.ts';

/** Each tensor's only value is its place in the listing, so that whole models cost nothing. */
const numbered = (listing) => fileOf(listing, (_name, _shape, index) => Float32Array.of(index));
const imported = (listing, model, options) => importWeights(numbered(listing), findModel(model), options);
const renamed = (listing, change) => listing.map(([name, shape]) => [change(name), shape]);
const placesIn = ({ tensors }) => [...tensors].map(([name, { values }]) => [name, values[0]]);

describe("Gluon's names", () => {
  test('are known for every model of the zoo', () => {
    const names = MODELS.filter(({ origin }) => origin === 'Gluon').map(({ name }) => name);
    expect(Object.keys(GLUON_NAMES).sort()).toEqual(names.sort());
  });

  const tagsOf = tagCases(Object.keys(GLUON_NAMES), {
    thorough: [34, 101, 152].flatMap((depth) => [`resnet${depth}_v1_thumbnail`, `resnet${depth}_v2_thumbnail`]),
  });
  for (const model of Object.keys(GLUON_NAMES))
    test(`of ${model} lead to the same tensors in all three schemes`, tagsOf(model), () => {
      const [counter, ...others] = ['counter', 'structural', 'symbolic'].map((scheme) =>
        placesIn(imported(listingOf(model, scheme), model)),
      );
      const unused = /^resnet.*v2/.test(model) ? 2 : 0;
      expect(new Set(counter.map(([, place]) => place)).size).toBe(listingOf(model).length - unused);
      expect(others).toEqual([counter, counter]);
    });

  test.each([
    ['counter', 'resnetv13_'],
    ['counter', 'my_net_'],
    ['structural', 'arg:'],
    ['structural', 'net.'],
  ])('in the %s scheme may follow %s', (scheme, prefix) => {
    const listing = listingOf('resnet18_v1', scheme);
    const prefixed = renamed(listing, (name) => prefix + name);
    expect(placesIn(imported(prefixed, 'resnet18_v1'))).toEqual(placesIn(imported(listing, 'resnet18_v1')));
  });

  test("are read from MXNet 2's form, an .npz", async () => {
    const model = 'mobilenet0.25';
    const plain = await decodeWeights(readFixture(`${model}-structural.params.gz`), 'f', { model });
    const arrays = listingOf(model, 'structural').map(([name, shape]) => [
      name,
      encodeNpy({ shape, values: firstValues(name, shape) }),
    ]);
    const { tensors } = await decodeWeights(await npzOf(Object.fromEntries(arrays)), 'f', { model });
    expect([...tensors.keys()]).toEqual([...plain.tensors.keys()]);
    expect(tensors.get('classifier.bias').values).toEqual(firstValues('output.bias', [10]));
  });
});

describe('a file that does not fit', () => {
  const resnet = listingOf('resnet18_v1', 'symbolic');
  const prefix = resnet[0][0].match(/resnet[^_]+_/)[0];

  test('has its missing, extra and misshapen tensors named as it names them', () => {
    const [[stem], [gamma], ...rest] = resnet;
    expect(() => imported([[gamma, [3]], ['arg:stray', [1]], ...rest], 'resnet18_v1')).toThrow(
      `file does not fit resnet18_v1 (missing: ${stem.slice('arg:'.length)}; extra: arg:stray; ` +
        `misshapen: arg:${prefix}batchnorm0_gamma is [3], not [64])`,
    );
    const nin = listingOf('nin').filter(([name]) => name !== 'mlpconv2/1/b');
    expect(() => imported(nin, 'nin')).toThrow('(missing: mlpconv2/1/b)');
  });

  test.each([
    ['resnet50_v1', 'resnet50'],
    ['resnet50_v1', 'resnet50_v2'],
    ['resnet50_chainer', 'resnet50_food101'],
    ['resnet50_food101', 'resnet50_food101_timm'],
    ['mobilenet1.0', 'mobilenetv1_100'],
  ])('is told its model: %s, not %s', (model, asked) => {
    expect(() => imported(listingOf(model), asked)).toThrow(
      new RegExp(`^file does not fit ${asked} .* It fits ${model}: use \\{ model: "${model}" \\}.$`),
    );
  });

  test('is told its size, where a layer depends on that', () => {
    expect(() => imported(listingOf('alexnet'), 'alexnet', { size: [128, 128] })).toThrow(
      '(misshapen: dense0_weight is [4096, 9216], not [4096, 2304]). Use the size that it was made for, { size: 224 }.',
    );
  });

  test("may be ChainerCV's other ResNet, whose strides differ", () => {
    expect(() => imported(listingOf('chainercv he'), 'resnet50_food101')).toThrow(/has conv1\/conv\/b.*arch='he'/);
  });

  test('may be of no model at all', async () => {
    const opening = decodeWeights(readFixture('types.params'), 'f', {});
    await expect(opening).rejects.toThrow('f does not say which model it holds. Name its model with "model".');
    expect(() => imported([['w', [1]]], 'nin')).toThrow('does not fit nin (it has other tensors: w)');
  });
});

describe('imported weights', () => {
  const names = [...'abcdefghij'];

  test("have ImageNet's classes, the data's if it has as many, or numbers", () => {
    const classesOf = (model, classes) => imported(listingOf(model), model, { classes }).classes;
    expect(classesOf('googlenet', Array(1000).fill('other'))).toBe(IMAGENET_CLASSES);
    expect(classesOf('squeezenet1.1', names)).toEqual(names);
    expect(classesOf('squeezenet1.1', names.slice(1))).toEqual([...'0123456789']);
  });

  test("have their script's preprocessing", () => {
    const preprocessingOf = (model) => imported(listingOf(model), model).preprocessing;
    expect(preprocessingOf('inceptionv3')).toMatchObject({ size: [299, 299], interpolation: 'bicubic' });
    expect(preprocessingOf('nin')).toMatchObject({ size: [227, 227], resize: [256, 256], std: [1, 1, 1] });
    expect(preprocessingOf('mobilenetv2_food101')).toMatchObject({ cropMode: 'squash', cropFraction: 1 });
  });

  test("of ChainerCV's ResNet-50 are the backbone of resnet50_food101, whose last layers start fresh", () => {
    const file = fileOf(listingOf('chainercv fb'), (name, shape) =>
      shape.length > 1 ? new Float32Array(0) : firstValues(name, shape),
    );
    const weights = importWeights(file, findModel('resnet50_food101'));
    expect(weights.imported.account).toContain("ChainerCV's backbone");
    const samples = Samples.from([0, 1].map((label) => ({ file: `${label}.jpg`, label })));
    const dataset = { root: 'data', classes: ['a', 'b'], train: samples, val: samples };
    const { state, hasNewHead } = planRun(resolveSettings({ size: [64, 64] }, 2, weights), dataset, weights);
    expect(hasNewHead).toBe(true);
    expect(state['layer4.2.bn3.running_var']).toEqual(firstValues('res5/b2/conv3/bn/avg_var', [2048]));
    expect(state['fc_1.weight']).toHaveLength(1024 * 2048);
  });
});

describe("a Chainer trainer's snapshot", () => {
  const narrow = { ...findModel('nin'), architecture: networkInNetwork(() => 4) };
  const real = readFixture('narrow-nin-snapshot.npz');
  const food = findModel('mobilenetv2_food101');

  test("gives the run's place and log, and velocities that are its last steps", async () => {
    const { tensors, lastLoss } = readOracle('chainer-files');
    const snapshot = await decodeChainerSnapshot(real, 'f', narrow);
    expect(snapshot).toMatchObject({ iteration: 7, epoch: 2, position: 2, epochLength: 6 });
    expect(snapshot.log).toMatchObject([
      { epoch: 1, iteration: 3 },
      { epoch: 2, iteration: 6, lr: 0.01, 'main/loss': lastLoss, diverged: Number.NaN, overflowed: -Infinity },
    ]);
    expect([...snapshot.velocities.keys()]).toEqual([...snapshot.weights.tensors.keys()]);
    for (const [name, { values }] of snapshot.velocities) {
      const step = tensors.get(`step/${name.replaceAll('.', '/').replace('weight', 'W').replace('bias', 'b')}`).values;
      // A step is the difference of two weights below 1, each rounded.
      expectClose(values.subarray(0, step.length), step, { absolute: 6e-8 }, name);
      expect(Math.max(...step.map(Math.abs)), name).toBeGreaterThan(1e-6);
    }
  });

  test("of the Food-101 script is read by that script's keys", async () => {
    const members = snapshotMembers(food.name, { log: '[{"note": "NaN, \\" NaN", "main/loss": NaN, "epoch": 1}]' });
    const realKeys = Object.keys(CHAINER_NAMES['food101 snapshot']);
    expect(Object.keys(members).sort()).toEqual(realKeys.filter((key) => key in members || key.endsWith('/v')).sort());
    const bytes = await npzOf(members);
    const { weights, velocities, log } = await decodeChainerSnapshot(bytes, 'f', food);
    const key = 'updater/optimizer:main/predictor/expanded_conv2/depthwise_conv/W/v';
    expect(velocities.get('blocks.1.0.conv_dw.weight')).toEqual({
      shape: [96, 1, 3, 3],
      values: drawn(key, [96, 9], -1e-3, 1e-3),
    });
    expect(velocities.has('bn1.running_mean')).toBe(false);
    expect(log).toEqual([{ 'main/loss': Number.NaN, epoch: 1 }]);
    expect(weights.imported.account).toContain("Chainer's trainer snapshot");
  });

  test('is not made of weights alone, or of another model', async () => {
    await expect(decodeChainerSnapshot(readFixture('types.npz'), 'f', food)).rejects.toThrow(
      'is not a Chainer trainer',
    );
    await expect(decodeWeights(real, 'f', { model: 'nin' })).rejects.toThrow(
      'updater/model:main/mlpconv1/0/W is [4, 3, 11, 11], not [96, 3, 11, 11]',
    );
  });
});
