import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { decodeCheckpoint, encodeCheckpoint } from '../../src/checkpoint/checkpoint.ts';
import { decodeSafetensors, encodeSafetensors } from '../../src/checkpoint/safetensors.ts';
import { fitWeights } from '../../src/checkpoint/weights.ts';
import { preprocessingOf, resolveSettings } from '../../src/settings/recipes.ts';
import { drawn } from '../support/oracle.ts';
import { ROOT } from '../support/paths.ts';
import { describeConfig as parse } from '../support/repositories.ts';

const tensor = (shape) => ({ shape, values: drawn('t', shape) });
const description = {
  model: 'tiny',
  classes: ['"a"', '<b>', '寿司'],
  preprocessing: preprocessingOf(resolveSettings({}, 9)),
};
const tensors = new Map([
  ['conv.weight', tensor([2, 3, 4, 5])],
  ['fc.bias', tensor([3])],
]);
const wanted = [...tensors].map(([name, { shape }]) => ({ name, shape }));
const bytes = encodeCheckpoint(tensors, description);

function rawFile(header, data) {
  const text = Buffer.from(JSON.stringify(header));
  return Buffer.concat([Buffer.from(BigUint64Array.of(BigInt(text.length)).buffer), text, Buffer.from(data)]);
}

describe('safetensors', () => {
  test.each([
    ['F16', Uint16Array.of(0x3c00, 0xc100, 0x0001, 0x7c00), [1, -2.5, 2 ** -24, Infinity]],
    ['BF16', Uint16Array.of(0x3f80, 0xc020), [1, -2.5]],
    ['F64', Float64Array.of(0.5, -3), [0.5, -3]],
    ['I64', BigInt64Array.of(7n), [7]],
  ])('%s is read as float32, at any alignment', (dtype, data, expected) => {
    const file = rawFile({ t: { dtype, shape: [data.length], data_offsets: [0, data.byteLength] } }, data.buffer);
    expect([...decodeSafetensors(file, 'f').tensors.get('t').values]).toEqual(expected);
  });

  test('a file cut anywhere is refused by name', () => {
    for (let length = 0; length < bytes.length; length++) {
      expect(() => decodeCheckpoint(bytes.subarray(0, length), 'cut.safetensors')).toThrow(/^cut.safetensors is/);
    }
  });

  test('a shape that the file cannot hold allocates nothing', () => {
    const file = rawFile({ t: { dtype: 'F32', shape: [2 ** 40], data_offsets: [0, 2 ** 42] } }, [0, 0, 0, 0]);
    expect(() => decodeSafetensors(file, 'f')).toThrow('it ends before t does');
  });
});

describe('checkpoints', () => {
  test("hold PyTorch's layout and come back as they were", () => {
    const checkpoint = decodeCheckpoint(bytes, 'f');
    expect(checkpoint).toMatchObject(description);
    expect(checkpoint.tensors.get('conv.weight').shape).toEqual([5, 4, 2, 3]);
    expect(fitWeights(checkpoint, { name: 'tiny' }, wanted)['conv.weight']).toEqual(tensors.get('conv.weight').values);
  });

  test('of format version 1 open whole', () => {
    const checkpoint = decodeCheckpoint(readFileSync(join(ROOT, 'test/fixtures/checkpoint-v1.safetensors')), 'v1');
    expect(checkpoint).toMatchObject({
      model: 'resnet18',
      classes: ['cross', 'disc', 'ring', 'triangle'],
      preprocessing: { size: [48, 48], cropFraction: 1 },
      training: {
        settings: { lr: 0.001, epochs: 6 },
        progress: { step: 25, log: [{ epoch: 1 }] },
        data: { train: 800 },
      },
    });
    const state = [...wanted, { name: 'optimizer/mean/fc.bias', shape: [3] }];
    expect(Object.values(fitWeights(checkpoint, { name: 'resnet18' }, state))).toEqual(
      state.map(({ shape }) => drawn('t', shape)),
    );
  });

  test('from a newer release say so', () => {
    const newer = encodeSafetensors({ tensors, metadata: { tandem: '{"version": 2}' } });
    expect(() => decodeCheckpoint(newer, 'f')).toThrow('written by a newer Tandem');
  });

  test('name a missing, extra or misshapen tensor, and another model', () => {
    const checkpoint = decodeCheckpoint(bytes, 'f');
    const other = [
      { name: 'fc.bias', shape: [4] },
      { name: 'bn.weight', shape: [1] },
    ];
    expect(() => fitWeights(checkpoint, { name: 'tiny' }, other)).toThrow(
      'missing: bn.weight; extra: conv.weight; misshapen: fc.bias is [3], not [4]',
    );
    expect(() => fitWeights(checkpoint, { name: 'large' }, wanted)).toThrow('f holds a tiny, not a large');
  });
});

describe("timm's config.json", () => {
  test('gives the preprocessing and the labels', async () => {
    const pretrained_cfg = { input_size: [3, 160, 192], crop_pct: 0.95, mean: [0.5, 0.5, 0.5], num_classes: 1000 };
    expect(
      await parse({ architecture: 'resnet18', num_classes: 2, label_names: { 1: 'b', 0: 'a' }, pretrained_cfg }),
    ).toEqual({
      model: 'resnet18',
      classes: ['a', 'b'],
      withTensors: expect.any(Function),
      preprocessing: {
        size: [160, 192],
        cropFraction: 0.95,
        resize: null,
        cropMode: 'center',
        resizer: 'pillow',
        background: 255,
        reducedDecode: false,
        valueRange: null,
        interpolation: 'bicubic',
        mean: [0.5, 0.5, 0.5],
        std: [0.229, 0.224, 0.225],
      },
    });
  });

  test("in its old form has ImageNet's classes", async () => {
    const { classes, preprocessing } = await parse({ architecture: 'resnet18', interpolation: 'bilinear' });
    expect([classes[0], classes[999], preprocessing.interpolation]).toEqual(['n01440764', 'n15075141', 'bilinear']);
  });

  test.each([
    [{ architectures: ['ResNetForImageClassification'] }],
    [{ architecture: 'resnet18', crop_mode: 'border' }],
  ])('%j is refused', (config) =>
    expect(parse(config)).rejects.toThrow('owner/model is not a model that Tandem can use'),
  );
});
