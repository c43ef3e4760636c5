import { describe, expect, test } from 'vitest';
import { asBackbone, fitWeights } from '../../src/checkpoint/weights.ts';
import { summarise, toDot } from '../../src/models/describe.ts';
import { freezePoints, unfrozenLayers } from '../../src/models/freezing.ts';
import { tensorsOf } from '../../src/models/layer.ts';
import { buildNetwork, countParameters, headTensors } from '../../src/models/network.ts';
import { defaultWeights, findModel, hasSameLayers, MODELS, modelFor } from '../../src/models/registry.ts';
import { mapValues } from '../../src/util/records.ts';
import { readOracle } from '../support/oracle.ts';

function networkOf(name, classes = 1000) {
  const model = findModel(name);
  return buildNetwork(model, [model.size, model.size], { classes, dropout: 0 });
}

/** As each model's own framework counts them, at 1000 classes, or at 101 for Food-101's. */
const PARAMETERS = {
  ...mapValues(readOracle('models').structures, ({ parameters }) => parameters),
  resnet18: 11_689_512,
  resnet34: 21_797_672,
  resnet50: 25_557_032,
  resnet101: 44_549_160,
  resnet152: 60_192_808,
  seresnext50_32x4d: 27_559_896,
  mobilenetv1_100: 4_231_976,
  mobilenetv2_100: 3_504_872,
  resnet18_v1: 11_689_512,
  resnet34_v1: 21_797_672,
  resnet50_v1: 25_575_912,
  resnet101_v1: 44_589_800,
  resnet152_v1: 60_252_648,
  resnet18_v2: 11_687_848,
  resnet34_v2: 21_796_008,
  resnet50_v2: 25_549_480,
  resnet101_v2: 44_541_608,
  resnet152_v2: 60_185_256,
  vgg11: 132_863_336,
  vgg13: 133_047_848,
  vgg16: 138_357_544,
  vgg19: 143_667_240,
  vgg11_bn: 132_868_840,
  vgg13_bn: 133_053_736,
  vgg16_bn: 138_365_992,
  vgg19_bn: 143_678_248,
  alexnet: 61_100_840,
  densenet121: 7_978_856,
  densenet161: 28_681_000,
  densenet169: 14_149_480,
  densenet201: 20_013_928,
  'squeezenet1.0': 1_248_424,
  'squeezenet1.1': 1_235_496,
  inceptionv3: 23_834_568,
  'mobilenet1.0': 4_231_976,
  'mobilenet0.75': 2_585_560,
  'mobilenet0.5': 1_331_592,
  'mobilenet0.25': 470_072,
  'mobilenetv2_1.0': 3_504_960,
  'mobilenetv2_0.75': 2_627_592,
  'mobilenetv2_0.5': 1_964_736,
  'mobilenetv2_0.25': 1_516_392,
  alex: 62_378_344,
  nin: 7_595_176,
  resnet50_chainer: 25_557_096,
  googlenet: 13_378_280,
  googlenetbn: 17_587_128,
  se_resnext50_paddle: 49_579_992,
  se_resnext152_paddle: 86_878_296,
  resnet50_food101: 25_709_733,
  resnet50_food101_timm: 25_709_733,
  mobilenetv2_food101: 1_863_661,
};

test('every model that is promised is there', () => {
  expect(MODELS.map(({ name }) => name)).toEqual(expect.arrayContaining(Object.keys(PARAMETERS)));
});

describe.each(MODELS)('$name', (model) => {
  const classes = model.origin === 'Food-101' ? 101 : 1000;
  const network = networkOf(model.name, classes);

  test('has its published parameters, each with a name of its own', () => {
    const [full, thumbnail] = model.name.split('_thumb');
    expect(countParameters(network.tensors)).toBe(PARAMETERS[full] - (thumbnail ? 7808 : 0));
    expect(new Set(network.tensors.map(({ name }) => name)).size).toBe(network.tensors.length);
    expect(network.layers.at(-1).shape).toEqual([classes]);
  });

  test('has a head that is all that changes with the classes', () => {
    const other = networkOf(model.name, 7).tensors;
    const changed = network.tensors.filter(({ shape }, index) => String(shape) !== String(other[index].shape));
    expect(new Set(headTensors(network))).toEqual(new Set(changed));
  });

  test('can train its head alone, or with it the last stage', () => {
    const { head, lastStage } = freezePoints(model);
    const [few, more] = [head, lastStage].map((point) => tensorsOf(unfrozenLayers(network, point)));
    expect(few).toContainEqual(headTensors(network)[0]);
    // Some heads have a norm or a hidden layer, and MobileNetV4's has both.
    const layersInHead = /^(resnet50_food101|convnext|mobilenetv3)/.test(model.name) ? 2 : 1;
    expect(few.length).toBeLessThanOrEqual(model.name.startsWith('mobilenetv4') ? 7 : 2 * layersInHead);
    expect(more.length).toBeGreaterThan(few.length);
    expect(more.length).toBeLessThan(network.tensors.length / 2 + 2);
  });

  test('has pretrained weights, or names a model that has', () => {
    if (model.pretrained) expect(defaultWeights(model.name)).toMatch(/^timm\//);
    else {
      expect(() => defaultWeights(model.name)).toThrow(`The nearest model that has some is ${model.nearest}.`);
      expect(findModel(model.nearest).pretrained).toBeDefined();
    }
  });
});

test.each([
  ['resnet50', 'layer3', 'global_pool'],
  ['mobilenetv2_100', 'blocks.4', 'global_pool'],
  ['densenet121', 'features.denseblock3', 'global_pool'],
  ['googlenetbn', 'inc4d', 'global_pool'],
  ['nin', 'mlpconv3', 'mlpconv4.1'],
  ['vit_small_patch16_224', 'blocks.8', 'global_pool'],
  ['vit_large_patch14_dinov2', 'blocks.17', 'global_pool'],
  ['convnext_tiny', 'stages.2', 'global_pool'],
  ['efficientnet_b0', 'blocks.4', 'global_pool'],
  ['mobilenetv3_large_100', 'blocks.4', 'global_pool'],
])("%s's last stage comes after %s, and its head after %s", (name, lastStage, head) => {
  expect(freezePoints(findModel(name))).toMatchObject({ lastStage, head });
});

test("freezing resnet50_food101's first three stages leaves what its script meant to", () => {
  expect(countParameters(tensorsOf(unfrozenLayers(networkOf('resnet50_food101', 101), 'layer3')))).toBe(17_166_437);
});

test('a Gluon model without weights points to the zoo', () => {
  expect(() => defaultWeights('resnet50_v1')).toThrow(/nearest model that has some is resnet50\..*"init" a \.params/);
});

test('weights load only into a model with the very same layers', () => {
  const pairs = MODELS.flatMap((a) => MODELS.filter((b) => a !== b && hasSameLayers(a.name, b)).map((b) => [a, b]));
  expect(pairs.map((pair) => pair.map(({ name }) => name).join(' '))).toEqual([
    'resnet18 resnet18_v1',
    'resnet34 resnet34_v1',
    'resnet18_v1 resnet18',
    'resnet34_v1 resnet34',
  ]);
  expect(hasSameLayers('inception_v3', findModel('inceptionv3'))).toBe(true);
  const weights = { source: 'w', model: 'resnet50', tensors: new Map() };
  expect(() => fitWeights(weights, findModel('resnet50_v1'), [])).toThrow('holds a resnet50, not a resnet50_v1');
});

test("timm's ResNet-50 is a backbone for resnet50_food101, in the variant that has its stem", () => {
  expect(modelFor('resnet50_food101').name).toBe('resnet50_food101');
  expect(modelFor('resnet50_food101', 'resnet50_food101').name).toBe('resnet50_food101');
  expect(modelFor('resnet50_food101', 'resnet50_food101_timm').name).toBe('resnet50_food101_timm');
  const variant = modelFor('resnet50_food101', 'resnet50');
  const body = (name) => summarise(networkOf(name)).slice(0, 150);
  expect(body(variant.name)).toEqual(body('resnet50'));
  const tensors = new Map(['conv1.weight', 'fc.weight', 'fc.bias'].map((name) => [name, {}]));
  const backbone = asBackbone({ source: 'w', model: 'resnet50', tensors }, variant);
  expect([...backbone.tensors.keys()]).toEqual(['conv1.weight']);
  expect(backbone).toMatchObject({ model: variant.name, isBackbone: true });
});

test.each([
  ['googlenet', 6_998_552],
  ['googlenetbn', 11_190_760],
])("%s's auxiliary heads are told from the rest", (name, parameters) => {
  const main = summarise(networkOf(name)).filter(({ isAuxiliary }) => !isAuxiliary);
  expect(main.reduce((sum, layer) => sum + layer.parameters, 0)).toBe(parameters);
});

test.each([
  ['resnet50', 4.09],
  ['vgg16', 15.47],
  ['inceptionv3', 5.71],
  ['densenet121', 2.83],
  ['squeezenet1.1', 0.35],
  ['convnext_tiny', 4.46],
  ['efficientnet_b0', 0.39],
])("%s has the multiply-adds of torchvision's table", (name, billions) => {
  expect(summarise(networkOf(name)).reduce((sum, { flops }) => sum + flops, 0) / 2e9).toBeCloseTo(billions, 2);
});

test.each([
  ['vit_small_patch14_dinov2', [100, 100], '14×14 patches do not fill 100×100. Try "size" 98 or 112.'],
  ['vit_tiny_patch16_224', [160, 200], 'Try "size" 160x192 or 160x208.'],
  ['vit_tiny_patch16_224', [8, 8], 'Try "size" 16.'],
])('%s refuses %j, and names the nearest sizes', (name, size, message) => {
  expect(() => buildNetwork(findModel(name), size, { classes: 2, dropout: 0 })).toThrow(message);
});

test("arguments in a model's name are put in order, and those that change nothing are dropped", () => {
  expect(findModel('ConvNeXt_tiny@use_grn=true,depths=1x2x3x4,conv_mlp=false').name).toBe(
    'convnext_tiny@depths=1x2x3x4,use_grn=true',
  );
  expect(findModel('vit_tiny_patch16_224@depth=12')).toBe(findModel('vit_tiny_patch16_224'));
  expect(() => findModel('vit_tiny_patch16_224@layers=2')).toThrow(/no argument "layers". It takes patch_size, /);
});

test('the graph has a node for each layer and an edge for each input', () => {
  const network = networkOf('googlenet');
  const lines = toDot('a "title"', network).split('\n');
  expect(lines[0]).toBe('digraph "a \\"title\\"" {');
  expect(lines.filter((line) => line.includes('label='))).toHaveLength(network.layers.length);
  expect(lines.filter((line) => line.includes('->'))).toHaveLength(
    network.layers.flatMap(({ inputs }) => inputs).length,
  );
  expect(lines).toContain('  1 [label="conv1\\nconv 7×7/2\\n112×112×64", style="rounded,filled"];');
});
