import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { openForeignFile } from '../../src/checkpoint/foreign/file.ts';
import { decodeParams } from '../../src/checkpoint/foreign/params.ts';
import { decodeNpy, encodeNpy } from '../../src/checkpoint/npy.ts';
import { decodeWeights } from '../../src/checkpoint/open.ts';
import { encodeSafetensors } from '../../src/checkpoint/safetensors.ts';
import { UserError } from '../../src/util/errors.ts';
import { npzOf, rawNpy, readFixture, zipOf } from '../support/foreign.ts';
import { describeWith } from '../support/needs.ts';
import { readOracle } from '../support/oracle.ts';
import { DATA } from '../support/paths.ts';

/** What every array in the fixtures types.params and types.npz holds. */
const SAMPLE = { shape: [2, 3], values: Float32Array.of(1, 2, 3, 4, 5, 100) };

const hex = (text) => Buffer.from(text.replaceAll(' ', ''), 'hex');
const tensorsIn = async (bytes) => Object.fromEntries((await openForeignFile(bytes, 'f')).tensors);

async function readsOrNamesTheFile(read) {
  try {
    return await read();
  } catch (error) {
    expect(error).toBeInstanceOf(UserError);
    expect(error.message).toMatch(/^f /);
    return undefined;
  }
}

const alterations = (bytes) =>
  fc
    .array(fc.tuple(fc.nat(bytes.length - 1), fc.constantFrom(0, 1, 0x7f, 0xff, 0x39)), { minLength: 1, maxLength: 3 })
    .map((changes) => changes.reduce((all, [place, value]) => all.with(place, value), new Uint8Array(bytes)));

describe('.params', () => {
  const bytes = readFixture('types.params');
  const fileWith = (array, names = '01000000 00000000 01000000 00000000 77') =>
    hex(`12010000 00000000 00000000 00000000 01000000 00000000 ${array} ${names}`);
  const CPU = '01000000 00000000';

  test('each type that MXNet wrote is read', () => {
    const types = ['float32', 'float64', 'float16', 'uint8', 'int32', 'int8', 'int64'];
    expect([...decodeParams(bytes, 'f')]).toEqual(types.map((name) => [name, SAMPLE]));
  });

  test("so are its scalars, flags and empty arrays with NumPy's shapes", async () => {
    expect(await tensorsIn(readFixture('numpy-shapes.params'))).toEqual({
      scalar: { shape: [], values: Float32Array.of(7) },
      flags: { shape: [2], values: Float32Array.of(1, 0) },
      none: { shape: [0, 2], values: Float32Array.of() },
    });
  });

  test.each([
    ['the oldest layout', `01000000 02000000 ${CPU} 00000000 0000803f 00000040`],
    ['the first numbered layout', `c8fa93f9 01000000 02000000 00000000 ${CPU} 00000000 0000803f 00000040`],
    [
      "bfloat16, from a GPU's memory",
      'c9fa93f9 00000000 01000000 02000000 00000000 02000000 03000000 0c000000 803f 0040',
    ],
  ])('%s is read', async (_, array) => {
    expect(await tensorsIn(fileWith(array))).toEqual({ w: { shape: [2], values: Float32Array.of(1, 2) } });
  });

  test.each(['00000000', 'c9fa93f9 00000000 00000000', 'cafa93f9 00000000 ffffffff'])(
    'an array that was never made is left out: %s',
    async (array) => expect(await tensorsIn(fileWith(array))).toEqual({}),
  );

  test('sparse arrays, a list without names, and a shape beyond the file are refused', () => {
    expect(() => decodeParams(readFixture('sparse.params'), 'f')).toThrow(/sparse array/);
    expect(() => decodeParams(fileWith('00000000', '00000000 00000000'), 'f')).toThrow(/without names/);
    expect(() => decodeParams(fileWith(`02000000 ffffffff ffffffff ${CPU} 00000000`), 'f')).toThrow(/cut short/);
  });

  test('a file cut anywhere is refused by name', () => {
    for (let length = 0; length < bytes.length; length++) {
      expect(() => decodeParams(bytes.subarray(0, length), 'f')).toThrow(/^f is damaged/);
    }
  });
});

describe('.npy', () => {
  const bytes = encodeNpy(SAMPLE);

  test("an array is written in NumPy's very bytes", () => {
    expect(readFixture('types.npz').includes(Buffer.from(bytes))).toBe(true);
  });

  test.each([[[]], [[1]], [[1, 1, 1]]])('the shape %j comes back', (shape) => {
    const tensor = { shape, values: Float32Array.of(0.5) };
    expect(decodeNpy(encodeNpy(tensor), 'f')).toEqual(tensor);
  });

  test('a later version, with a longer length, is read', () => {
    const later = Buffer.concat([bytes.subarray(0, 10).with(6, 2), Buffer.alloc(2), bytes.subarray(10)]);
    expect(decodeNpy(later, 'f')).toEqual(SAMPLE);
  });

  test('pickled objects, and a shape beyond the file, are refused', () => {
    expect(() => decodeNpy(rawNpy('|O', [], hex('80024e2e')), 'f')).toThrow('f has type O');
    expect(() => decodeNpy(rawNpy('<f4', [1e9, 1e9], hex('00')), 'f')).toThrow('does not fit its shape');
  });

  test('a file cut anywhere is refused by name', () => {
    for (let length = 0; length < bytes.length; length++) {
      expect(() => decodeNpy(bytes.subarray(0, length), 'f')).toThrow(/^f is /);
    }
  });
});

describe('.npz', () => {
  test('each type and order that NumPy wrote is read, and text and pickles are left out', async () => {
    const { columns, scalar, ...typed } = await tensorsIn(readFixture('types.npz'));
    expect(columns).toEqual({ shape: [2, 3, 4], values: Float32Array.from({ length: 24 }, (_, index) => index) });
    expect(scalar).toEqual({ shape: [], values: Float32Array.of(7) });
    expect(Object.values(typed)).toEqual(Array(13).fill(SAMPLE));
  });

  test.each([{ level: 0 }, { level: 6 }, { level: 6, zip64: true }])('a zip with %j is read', async (options) => {
    expect(await tensorsIn(await npzOf({ 'a/b': encodeNpy(SAMPLE) }, options))).toEqual({ 'a/b': SAMPLE });
  });

  test.each([0, 6])('at level %i, a cut or altered file is refused by name or gives the same values', async (level) => {
    const options = { level, lastModDate: new Date(2020, 1) };
    const bytes = await npzOf({ a: encodeNpy(SAMPLE), b: encodeNpy(SAMPLE) }, options);
    const cuts = fc.integer({ min: 4, max: bytes.length - 1 }).map((length) => bytes.subarray(0, length));
    const property = fc.asyncProperty(fc.oneof(cuts, alterations(bytes), alterations(bytes)), async (altered) => {
      const file = await readsOrNamesTheFile(() => openForeignFile(altered, 'f'));
      for (const tensor of file?.tensors.values() ?? []) expect(tensor).toEqual(SAMPLE);
    });
    await fc.assert(property, { numRuns: 50 });
  });

  test('an array that claims more than the file can hold is refused before it is unpacked', async () => {
    const bytes = Buffer.from(await npzOf({ a: encodeNpy(SAMPLE) }, { level: 6, zip64: false }));
    bytes.writeUInt32LE(2 ** 30, bytes.indexOf(hex('504b0102')) + 24);
    await expect(openForeignFile(bytes, 'f')).rejects.toThrow('claims to hold more than it can');
  });
});

describeWith(['data'], "Chainer users' files", () => {
  test('mean.npy and model.npz have the values that NumPy reads', async () => {
    const read = (name) => readFileSync(join(DATA, 'real-files/chainer', name));
    const tensors = { 'mean.npy': decodeNpy(read('mean.npy'), 'f'), ...(await tensorsIn(read('model.npz'))) };
    const { realFiles } = readOracle('chainer-files');
    expect(Object.keys(tensors)).toEqual(Object.keys(realFiles));
    for (const [name, [shape, weighted]] of Object.entries(realFiles)) {
      expect(tensors[name].shape).toEqual(shape);
      const sum = tensors[name].values.reduce((total, value, index) => total + value * (index + 1), 0);
      expect(Math.abs(sum - weighted), name).toBeLessThanOrEqual(1e-10 * Math.abs(weighted));
    }
  });
});

describe('other kinds of file', () => {
  const open = (bytes, name = 'f') => decodeWeights(bytes, name, { model: 'resnet18' });
  const pickle = hex('80028a0a 6cfc9c46 f9206aa8 50192e');

  test("Paddle's weights and PyTorch's pickles are said not to be imported", async () => {
    const parameter = hex('00000000 00000000 00000000 00000000 04000000 08051001 0000803f');
    await expect(open(parameter)).rejects.toThrow("f holds Paddle's weights, and those are not imported");
    await expect(open(pickle, 'best.pdparams')).rejects.toThrow("Paddle's weights");
    await expect(open(pickle)).rejects.toThrow(/PyTorch saves, and those are not imported/);
    await expect(open(await zipOf({ 'archive/data.pkl': pickle }))).rejects.toThrow(/PyTorch saves/);
  });

  test('another zip, or no known kind, is refused with what would do', async () => {
    await expect(open(await zipOf({ 'a.params': pickle }))).rejects.toThrow('Unpack it first');
    await expect(open(new Uint8Array(0))).rejects.toThrow("not a safetensors file, Gluon's .params or Chainer's .npz");
  });

  test("a safetensors file whose header's length looks like a pickle is still read", async () => {
    const bytes = encodeSafetensors({ tensors: new Map([['w', SAMPLE]]), metadata: { a: 'x'.repeat(516) } });
    expect([...bytes.subarray(0, 2)]).toEqual([0x80, 2]);
    expect((await open(bytes)).tensors.get('w')).toEqual(SAMPLE);
  });
});
