import { describe, expect, test } from 'vitest';
import { decodeCheckpoint, encodeCheckpoint } from '../../src/checkpoint/checkpoint.ts';
import { encodeSafetensors } from '../../src/checkpoint/safetensors.ts';
import { classifierOf, trainedNetwork } from '../../src/inference/classifier.ts';
import { chosenModel, ownModel } from '../../src/library/own-model.ts';
import { buildNetwork } from '../../src/models/network.ts';
import { defaultWeights, modelFor } from '../../src/models/registry.ts';
import { branchEnds } from '../../src/models/residual.ts';
import { preprocessingOf } from '../../src/settings/recipes.ts';
import { DEFAULTS } from '../../src/settings/settings.ts';
import { UserError } from '../../src/util/errors.ts';

const SMALL = { channels: 4, kernel: 3 };
const head = (x, l, classes) => l.linear(l.globalPool(x), 'fc', classes);
const define = (build, rest) => ({ name: 'mine', size: 8, build, ...rest });
/** A model with these layers before a sound head. */
const body = (layers) => define((x, l, classes) => head(layers(x, l), l, classes));
const networkOf = (definition) => buildNetwork(ownModel(definition), [8, 8], { classes: 5, dropout: 0.25 });

test('each builder gives the layer that the docs describe', () => {
  const { layers, tensors } = networkOf(
    define((input, l, classes) => {
      const x = l.relu6(l.conv(input, 'stem', { channels: 6, kernel: [1, 3], groups: 3, bias: true }));
      const pooled = l.concat([l.maxPool(x, { kernel: 2 }), l.averagePool(x, { kernel: 3, stride: 2, padding: 1 })]);
      const branch = l.batchNorm(l.conv(pooled, 'a.conv', { channels: pooled.shape[2], kernel: 3 }), 'a.norm');
      const gate = l.sigmoid(l.conv(l.channelMeans(branch), 'a.gate', { channels: 12, kernel: 1 }));
      const sum = l.relu(l.add(l.residual(l.multiply(gate, branch), pooled), pooled));
      return l.linear(l.dropout(l.globalPool(sum)), 'fc', classes);
    }),
  );
  expect(layers.map(({ kind, shape }) => `${kind}: ${shape}`)).toEqual([
    'input: 8,8,3',
    'conv 1×3, 3 groups: 8,8,6',
    'relu6: 8,8,6',
    'max pool 2×2/2: 4,4,6',
    'average pool 3×3/2: 4,4,6',
    'concat: 4,4,12',
    'conv 3×3: 4,4,12',
    'batch norm: 4,4,12',
    'mean over the map: 1,1,12',
    'conv 1×1: 1,1,12',
    'sigmoid: 1,1,12',
    'multiply: 4,4,12',
    'add: 4,4,12',
    'add: 4,4,12',
    'relu: 4,4,12',
    'mean over the map: 12',
    'dropout 0.25: 12',
    'linear: 5',
  ]);
  const biases = tensors.map(({ name }) => name).filter((name) => name.endsWith('.bias'));
  expect(biases).toEqual(['stem.bias', 'a.norm.bias', 'fc.bias']);
  expect(branchEnds(layers)).toEqual(['a.norm.weight']);
});

const TRANSFORMER = body((input, l) => {
  const x = l.patchEmbedding(input, 'embed', { patch: 4, channels: 6 });
  const mixed = l.residual(l.attention(l.layerNorm(x, 'norm'), 'attn', { heads: 2 }), x);
  return l.hardSwish(l.silu(l.gelu(l.linear(mixed, 'mlp', 10))));
});

test("a transformer's builders give timm's tensors", () => {
  const { layers, tensors } = networkOf(TRANSFORMER);
  expect(layers.slice(1, -2).map(({ kind, shape }) => `${kind}: ${shape}`)).toEqual([
    'conv 4×4/4: 2,2,6',
    'position embedding: 2,2,6',
    'layer norm: 2,2,6',
    'linear: 2,2,18',
    'attention, 2 heads: 2,2,6',
    'linear: 2,2,6',
    'add: 2,2,6',
    'linear: 2,2,10',
    'gelu: 2,2,10',
    'silu: 2,2,10',
    'hardSwish: 2,2,10',
  ]);
  expect(tensors.filter(({ name }) => !name.endsWith('bias')).map(({ name, shape }) => `${name} ${shape}`)).toEqual([
    'embed.proj.weight 4,4,3,6',
    'embed.pos_embed 1,4,6',
    'norm.weight 6',
    'attn.qkv.weight 18,6',
    'attn.proj.weight 6,6',
    'mlp.weight 10,6',
    'fc.weight 5,10',
  ]);
  expect(() => buildNetwork(ownModel(TRANSFORMER), [10, 10], { classes: 5, dropout: 0 })).toThrow(
    'Try "size" 8 or 12.',
  );
});

describe("one with a built-in model's name", () => {
  const name = 'efficientnet_b0';
  const description = {
    model: name,
    classes: ['a', 'b'],
    preprocessing: preprocessingOf({ ...DEFAULTS, size: [8, 8] }),
  };
  const tensors = new Map([
    ['fc.weight', { shape: [2, 3], values: new Float32Array(6) }],
    ['fc.bias', { shape: [2], values: new Float32Array(2) }],
  ]);
  const files = {
    'that says so': encodeCheckpoint(tensors, { ...description, isOwnModel: true }),
    'from before the name was taken': encodeSafetensors({
      tensors,
      metadata: { tandem: JSON.stringify({ version: 1, ...description }) },
    }),
  };

  test('is taken only by the request that gives it', () => {
    const originFor = (given) => modelFor(name, `${name}@bn_eps=0.1`, chosenModel(given).ownModel).origin;
    expect([name, define(head, { name }), undefined].map(originFor)).toEqual(['timm', 'own', 'timm']);
  });

  test.each(Object.entries(files))('opens from a checkpoint %s, and the built-in one does not', async (_, bytes) => {
    const opened = (chosen) => trainedNetwork(classifierOf(decodeCheckpoint(bytes, 'it'), chosen)).network.tensors;
    expect(opened(chosenModel(define(head, { name })))).toHaveLength(2);
    expect(opened).toThrow(
      /^it holds a model of your own named "efficientnet_b0", not the built-in one. To open it, give its definition/,
    );
  });
});

test("a layer's insides are out of reach", () => {
  const seen = [];
  ownModel(body((x) => seen[seen.push(x) - 1]));
  expect(seen[0]).toEqual({ shape: [8, 8, 3] });
});

describe('a mistake is named', () => {
  const conv = (l, x, name = 'a', options = {}) => l.conv(x, name, { ...SMALL, ...options });
  test.each([
    [/is an object/, head],
    [/needs the option "size"/, { name: 'mine', build: head }],
    [/"name": expected a letter/, define(head, { name: './mine.js' })],
    [/no option "dropuot". Did you mean "dropout"/, define(head, { dropuot: 0.1 })],
    [/^In the model mine, two layers are named "a"/, body((x, l) => l.batchNorm(conv(l, x), 'a'))],
    [/a conv has no name/, body((x, l) => l.conv(x, SMALL))],
    [/a batchNorm has no name/, body((x, l) => l.batchNorm(x))],
    [/cannot be named "a b"/, body((x, l) => conv(l, x, 'a b'))],
    [/cannot be named "global_pool"/, body((x, l) => conv(l, x, 'global_pool'))],
    [/conv "a" needs the option "kernel"/, body((x, l) => l.conv(x, 'a', { channels: 4 }))],
    [/no option "strides". Did you mean "stride"/, body((x, l) => conv(l, x, 'a', { strides: 2 }))],
    [/conv "a" cannot take that "channels"/, body((x, l) => conv(l, x, 'a', { channels: 1.5 }))],
    [/"groups" that divide both/, body((x, l) => conv(l, x, 'a', { groups: 2 }))],
    [/a 9×9 window does not fit a 8×8 map. Check/, body((x, l) => l.maxPool(x, { kernel: 9 }))],
    [/more than half of its kernel/, body((x, l) => l.maxPool(x, { kernel: 2, padding: 2 }))],
    [/relu got something other than a layer/, body((_, l) => l.relu())],
    [/concat takes an array/, body((x, l) => l.concat(x, x))],
    [/dropout takes no rate/, body((x, l) => l.dropout(x, 0.5))],
    [/a relu does not lead to the logits/, body((x, l) => l.relu(x) && x)],
    [/branch of \[8, 8, 4\] to a shortcut of \[8, 8, 3\]/, body((x, l) => l.residual(conv(l, x), x))],
    [/Give the branch first/, body((x, l) => l.residual(x, conv(l, x, 'a', { channels: 3 })))],
    [/globalPool is called twice/, body((x, l) => l.globalPool(x))],
    [/cannot combine a map and a vector/, body((x, l) => l.multiply(x, l.globalPool(x)))],
    [/batchNorm takes a map/, define((x, l) => l.batchNorm(l.globalPool(x), 'a'))],
    [/has no global_pool.*End it with linear\(globalPool/, define((x, l, classes) => l.linear(x, 'fc', classes))],
    [/attention "a" has 3 channels. Give a number of "heads"/, body((x, l) => l.attention(x, 'a', { heads: 2 }))],
    [/two layers are named "a.proj"/, body((x, l) => l.layerNorm(l.attention(x, 'a', { heads: 3 }), 'a.proj'))],
    [/3×3 patches do not fill 8×8/, body((x, l) => l.patchEmbedding(x, 'a', { patch: 3, channels: 4 }))],
    [/has no global_pool/, define((x, l, channels) => l.channelMeans(conv(l, x, 'a', { channels })))],
    [/does not return a layer/, define((x, l, classes) => void head(x, l, classes))],
    [/for 2 classes its logits have the shape \[10\]/, define((x, l) => head(x, l, 10))],
    [/for 3 classes its logits have the shape \[2\]/, define((x, l) => head(x, l, 2))],
    [
      /a.weight depends on the number of classes/,
      define((x, l, channels) => l.globalPool(l.batchNorm(conv(l, x, 'a', { channels }), 'b'))),
    ],
  ])('%s', (message, definition) => {
    expect(() => ownModel(definition)).toThrow(message);
    expect(() => ownModel(definition)).toThrow(UserError);
  });

  test('pretrained weights, of which it has none', () => {
    expect(() => defaultWeights('mine', ownModel(define(head)))).toThrow('Leave out "pretrained"');
  });
});
