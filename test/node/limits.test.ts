// The limits of docs/limits.md that no format's own tests reach.

import { gzipSync } from 'node:zlib';
import { describe, expect, test } from 'vitest';
import { classCountOf } from '../../src/checkpoint/classes.ts';
import { openForeignFile } from '../../src/checkpoint/foreign/file.ts';
import { decodeParams } from '../../src/checkpoint/foreign/params.ts';
import { decodeNpy, npyText, parseNpy } from '../../src/checkpoint/npy.ts';
import { decodeSafetensors } from '../../src/checkpoint/safetensors.ts';
import { readDataFile, readDataset } from '../../src/data/formats.ts';
import { rowCount, scanRecords } from '../../src/data/layouts/recordio.ts';
import { classifierOf } from '../../src/inference/classifier.ts';
import { parseRecipeFile } from '../../src/settings/recipe-file.ts';
import { costOf } from '../support/damage.ts';
import { npzOf, rawNpy, readFixture } from '../support/foreign.ts';
import { memoryFiles } from '../support/memory-files.ts';
import { describeWith } from '../support/needs.ts';
import { record, records } from '../support/records.ts';
import { describeConfig } from '../support/repositories.ts';
import { tarOf } from '../support/tars.ts';

const IMAGENET_21K = 21_841;
const names = (count) => Array.from({ length: count }, (_, label) => `c${label}`);
const open = (name, content, beside) =>
  readDataFile(memoryFiles({ '1.jpg': '', [name]: content, ...beside }), `data/${name}`);
const config = (count) => Buffer.from(`{"architecture": "resnet18", "num_classes": ${count}}`);

describe('classes', () => {
  test("may be ImageNet-21k's, by number, by name and in a config.json", async () => {
    const line = `1.jpg ${IMAGENET_21K - 1}`;
    const found = [
      await open('x.txt', line),
      await open('x.txt', line, { 'classes.txt': names(IMAGENET_21K).join('\n') }),
      await open('x.rec', records(IMAGENET_21K - 1)),
      await describeConfig(config(IMAGENET_21K), 'f'),
    ];
    expect(found.map(({ classes }) => classes.length)).toEqual(Array(4).fill(IMAGENET_21K));
  });

  test('are a million at most in weights, and an empty head has none', async () => {
    const weights = (shape, length) => ({
      source: 'f',
      tensors: new Map([['fc.weight', { shape, values: new Float32Array(length) }]]),
    });
    await expect(describeConfig(config(1e6 + 1), 'f')).rejects.toThrow(/^f .*num_classes.*1000000/);
    expect(() => classCountOf(weights([1e6 + 1], 1e6 + 1), 'fc.weight')).toThrow(/^f has more than 1,000,000 classes/);
    expect(classifierOf(weights([2 ** 40, 0], 0), { model: 'resnet18' }, () => {}).weights.classes).toHaveLength(1);
  });

  describeWith(['thorough'], 'by name', () => {
    test('are a million at most', async () => {
      const [all, tooMany] = [names(1e6 + 1), /names more than 1,000,000 classes/];
      await expect(open('x.txt', '1.jpg 0', { 'classes.txt': all.join('\n') })).rejects.toThrow(tooMany);
      await expect(open('x.txt', all.map((name) => `1.jpg ${name}`).join('\n'))).rejects.toThrow(tooMany);
    });
  });
});

test.each([
  ['a long line', 'x.txt', Buffer.alloc(2 ** 24 + 1, 'a'), /x.txt has a line of more than 16 MiB/],
  ['piled accents', 'x.txt', `1${'\u0316\u0301'.repeat(10 ** 6)}.jpg 0`, /x.txt has a letter with 100 accents/],
  ['a long path', 'x.txt', `${'a'.repeat(4093)}.jpg 0`, /x.txt, line 1: .* is not an image's path/],
  ['a deep path', 'x.txt', `${'a/'.repeat(65)}1.jpg 0`, /x.txt, line 1: .* is not an image's path/],
  ['a long class name', 'x.txt', `1.jpg ${'a'.repeat(1001)}`, /x.txt, line 1: .* is not an image's path/],
  ['a deep member', 'x.tar', tarOf({ [`${'a/'.repeat(65)}1.jpg`]: '' }), /x.tar has a path of more than .* 64 folders/],
  ['a long header', 'x.tar', tarOf([['x', '', { type: 'ExtendedHeader', size: 2 ** 20 + 1 }]]), /x.tar is damaged/],
])('%s in %s is refused', (_, name, content, message) => expect(open(name, content)).rejects.toThrow(message));

test.each(['milestones', 'classWeights', 'mean', 'trainInterpolation', 'cropArea', 'size'])(
  'a long list of faults in %s costs no more than its text',
  async (name) => {
    const bytes = Buffer.from(JSON.stringify({ [name]: ','.repeat(200_000) }));
    const cost = await costOf(() => parseRecipeFile(bytes, 'r.json'));
    expect(cost.error.message).toContain(`r.json: ${name} cannot be`);
    expect(cost.bytes).toBeLessThan(100 * bytes.length);
  },
);

test("a recipe's size and depth are bounded", () => {
  const parse = (text) => () => parseRecipeFile(Buffer.from(text), 'f');
  expect(parse(JSON.stringify({ classWeights: Array(IMAGENET_21K).fill(1 / 3) }, null, 2))).not.toThrow();
  expect(parse('{}'.padEnd(2 ** 20 + 1))).toThrow(/^f is over 1 MiB/);
  expect(parse(`{"lr": ${'['.repeat(10 ** 5)}${']'.repeat(10 ** 5)}}`)).toThrow(/^f: lr holds an object or a list of/);
});

test('the headers and counts of files of weights are bounded', () => {
  const safetensors = Buffer.alloc(1e8 + 9).fill('{', 8, 9);
  safetensors.writeUInt32LE(1e8 + 1);
  expect(() => decodeSafetensors(safetensors, 'f')).toThrow(/^f is damaged: its header is cut short or too long/);
  expect(() => decodeNpy(rawNpy('<f4'.padEnd(10_000), [], Float32Array.of(0)), 'f')).toThrow(/too long/);
  expect(() => npyText(parseNpy(rawNpy('|S4194305', [], Buffer.alloc(4194305)), 'f'), 'f')).toThrow(/too long/);
  const params = Buffer.from(readFixture('types.params'));
  params.writeUInt32LE(100_001, 16);
  expect(() => decodeParams(params, 'f')).toThrow(/claims 100001 arrays/);
});

test('an .npz is not unpacked beyond its limit, and its names are never paths', async () => {
  const array = rawNpy('|u1', [2 ** 19], new Uint8Array(2 ** 19));
  const bytes = Buffer.from(await npzOf({ a: array }, { zip64: false }));
  bytes.writeUInt32LE(2 ** 28 + 1, bytes.indexOf('PK\x01\x02') + 24);
  await expect(openForeignFile(bytes, 'f')).rejects.toThrow(/^f grows to over 100 times its size/);
  await expect(openForeignFile(await npzOf({ '../a': array }), 'f')).rejects.toThrow(/^f is damaged/);
});

test('an .npz is refused if it declares over 2 GiB, however large the file', async () => {
  const bytes = Buffer.from(await npzOf({ a: rawNpy('|u1', [2 ** 25], new Uint8Array(2 ** 25)) }, { zip64: false }));
  bytes.writeUInt32LE(2 ** 31 + 1, bytes.lastIndexOf('PK\x01\x02') + 24);
  await expect(openForeignFile(bytes, 'f')).rejects.toThrow(/^f unpacks to over 2 GiB/);
});

test('an .npz has 100,000 arrays at most', async () => {
  const count = 100_001;
  const one = Buffer.from(await npzOf({ a: rawNpy('|u1', [1], Uint8Array.of(0)) }, { zip64: true }));
  const [start, end] = [one.indexOf('PK\x01\x02'), one.indexOf('PK\x06\x06')];
  const listing = Buffer.concat(Array(count).fill(one.subarray(start, end)));
  const ending = Buffer.from(one.subarray(end));
  for (const at of [24, 32]) ending.writeUInt32LE(count, at);
  ending.writeUInt32LE(listing.length, 40);
  ending.writeUInt32LE(start + listing.length, ending.indexOf('PK\x06\x07') + 8);
  const bytes = Buffer.concat([one.subarray(0, start), listing, ending]);
  await expect(openForeignFile(bytes, 'f')).rejects.toThrow(/^f is damaged.*more than 100,000 files/);
});

test("a sample's JSON gives a label up to 1 MiB", async () => {
  const sample = (name, length) => ({ [`${name}.jpg`]: name, [`${name}.json`]: `{"label": "${name}"}`.padEnd(length) });
  const { classes, problems } = await open('x.tar', tarOf({ ...sample('a', 2 ** 20), ...sample('b', 2 ** 20 + 1) }));
  expect([classes, problems]).toEqual([
    ['a'],
    [{ file: 'data/x.tar', problem: expect.stringMatching(/label.*b\.jpg/) }],
  ]);
});

test("ImageNet's kit is not unpacked beyond its limit", async () => {
  const zeros = gzipSync(Buffer.alloc(2 ** 20));
  const files = memoryFiles({
    'ILSVRC2012_img_val.tar': tarOf({ 'ILSVRC2012_val_00000001.JPEG': '1' }),
    'ILSVRC2012_devkit_t12.tar.gz': Buffer.concat(Array(8000).fill(zeros)),
  });
  await expect(readDataset(files, 'data')).rejects.toThrow(/devkit_t12.tar.gz is damaged, or is not/);
});

test("a tar's members are read where they lie, whatever their paths say", async () => {
  const link = ['c/1.jpg', '', { type: 'SymbolicLink', linkpath: '../1.jpg' }];
  const { train, problems } = await open('x.tar', tarOf([['../a/1.jpg', 'a'], ['/b/1.jpg', 'b'], link]));
  expect([...train].map(({ file }) => file)).toEqual([
    'data/x.tar ("a/1.jpg", bytes 512-513)',
    'data/x.tar ("b/1.jpg", bytes 1536-1537)',
  ]);
  expect(problems).toEqual([{ file: 'data/x.tar', problem: expect.stringMatching(/^has links/) }]);
});

test('RecordIO whose every part leads far away, or into one long chain, costs few reads', async () => {
  const part = (kind, length) => Buffer.from(Uint32Array.of(0xced7230a, kind * 2 ** 29 + length).buffer);
  const count = 2 ** 14;
  const firsts = Array.from({ length: count }, (_, at) => part(1, 8 * (count - 1 - at)));
  const bytes = Buffer.concat([record(0, 0), ...firsts, ...Array(2 ** 16).fill(part(2, 0))]);
  let reads = 0;
  const read = async (offset, length) => ++reads && bytes.subarray(offset, offset + length);
  expect(rowCount(await scanRecords({ size: bytes.length, read }, () => {}))).toBe(2);
  expect(reads).toBeLessThan(100);
});
