import { createHash } from 'node:crypto';
import { closeSync, openSync, readdirSync, readFileSync, utimesSync, writeFileSync, writeSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { openDataset } from '../../node/host/data/datasets.ts';
import { readPicture } from '../../node/host/loader/decode.ts';
import { trainingRequests } from '../../src/data/batches/order.ts';
import { countByClass, fingerprint } from '../../src/data/dataset.ts';
import { readDataFile } from '../../src/data/formats.ts';
import { rowAt, rowCount, scanRecords } from '../../src/data/layouts/recordio.ts';
import { readEncoded } from '../../src/data/ranges.ts';
import { Samples } from '../../src/data/samples.ts';
import { describeWith } from '../support/needs.ts';
import { DATA } from '../support/paths.ts';
import { MXNET_FILES, mxnetFile, record, records } from '../support/records.ts';
import { scratch, shapePng } from '../support/scratch.ts';

const EXPECTED = JSON.parse(mxnetFile('records.json')).records;
const [PLAIN, INDEX] = [mxnetFile('plain.rec'), mxnetFile('plain.idx').toString()];

const idOf = ({ file }) => Number(/\(record (\d+),/.exec(file)[1]);
const rowsOf = (table) => Array.from({ length: rowCount(table) }, (_, row) => rowAt(table, row));
const labelsOf = (samples) => [...samples.labels];
const problemsOf = ({ problems }) => problems.map(({ problem }) => problem);
const open = (files, name = '', options = {}) => openDataset(join(scratch(files), name), options);

const scan = (bytes, onRead = () => {}) =>
  scanRecords(
    { size: bytes.length, read: async (offset, length) => onRead(length) ?? bytes.subarray(offset, offset + length) },
    () => {},
  );

const inMemory = (bytes) => ({
  list: async () => [],
  read: async (_, { offset, length }) => bytes.subarray(offset, offset + length),
  records: () => scan(bytes),
});

describe('what MXNet wrote', () => {
  test.each(Object.keys(EXPECTED))('%s gives the ids, labels and pixels that MXNet reads', async (name) => {
    const { train } = await openDataset(join(MXNET_FILES, name));
    const found = [];
    for (const sample of train) {
      const pixels = createHash('md5').update((await readPicture(sample.file)).data);
      found.push([idOf(sample), sample.label, pixels.digest('hex')]);
    }
    expect(found).toEqual(EXPECTED[name].map(({ id, labels, pixels }) => [id, labels[0], pixels]));
  });

  test('is the same data by its .rec, by its .idx, in a folder, and without an index', async () => {
    const both = { 'a.rec': PLAIN, 'a.idx': INDEX };
    const ways = await Promise.all([open(both, 'a.rec'), open(both, 'a.idx'), open(both), open({ 'a.rec': PLAIN })]);
    expect(new Set(ways.map(fingerprint)).size).toBe(1);
    expect(ways.flatMap(problemsOf)).toEqual([]);
  });

  test('says which of several labels it takes', async () => {
    expect(problemsOf(await openDataset(join(MXNET_FILES, 'packed.rec')))).toEqual([
      expect.stringMatching(/several labels .* the first is taken/),
    ]);
  });
});

describe('an index', () => {
  const lines = INDEX.trim().split('\n');

  test('chooses records, from anywhere and however it was saved', async () => {
    const saved = `\uFEFFkey;offset\r\n${lines.slice(2, 5).reverse().join('\r\n\r\n').replaceAll('\t', ';')}`;
    const index = join(scratch({ 'some.txt': saved }), 'some.txt');
    const dataset = await open({ 'train.bin': PLAIN, 'train.idx': INDEX }, 'train.bin', { index });
    expect([...dataset.train].map(idOf)).toEqual(lines.slice(2, 5).map((line) => Number.parseInt(line, 10)));
    expect(problemsOf(dataset)).toEqual([expect.stringMatching(/^names 3 of the 9 records/)]);
  });

  test('names the line of a record that was cut off', async () => {
    const dataset = await open({ 'a.rec': PLAIN.subarray(0, -10), 'a.idx': INDEX });
    expect(dataset.train).toHaveLength(8);
    expect(problemsOf(dataset)).toEqual([expect.stringMatching(/^line 9: .*a.rec has no whole record at byte/)]);
  });

  test.each([
    [{ 'a.rec': mxnetFile('packed.rec'), 'a.idx': INDEX }, 'a.rec', /a.idx does not fit .*a.rec: 1 of its 9 offsets/],
    [{ 'a.rec': PLAIN, 'a.idx': `${INDEX}9\t1e3\n` }, 'a.rec', /a.idx, line 10: .* is not a key and a byte offset/],
    [{ 'a.rec': PLAIN, 'a.idx': '' }, 'a.rec', /a.idx is empty/],
    [{ 'a.idx': INDEX }, 'a.idx', /there is no a.rec beside it/],
  ])('mistake %# is refused', async (files, name, message) => {
    await expect(open(files, name)).rejects.toThrow(message);
  });

  test('is refused for other data', async () => {
    await expect(open({ 'a/1.jpg': '' }, '', { index: 'a.idx' })).rejects.toThrow(/^"index" is for RecordIO/);
  });
});

describe('a folder of records', () => {
  test('has its splits by name, and more classes where validation needs them', async () => {
    const dataset = await open({ 'x_train.rec': records(0, 1), 'x_val.rec': records(3), 'x_test.rec': records(9) });
    expect(dataset).toMatchObject({ classes: ['0', '1', '2', '3'], layout: 'RecordIO in x_train.rec and x_val.rec' });
    expect([labelsOf(dataset.train), labelsOf(dataset.val)]).toEqual([[0, 1], [3]]);
  });

  test.each(['train_N.rec', 'pets_N_train.rec', 'pets-N.rec'])('may be in chunks, such as %s', async (name) => {
    const numbers = [...Array(11).keys()];
    const chunks = Object.fromEntries(numbers.map((number) => [name.replace('N', number), records(number, 0)]));
    const index = { [name.replace('N', 1).replace('.rec', '.idx')]: '0\t0' };
    const { train, val } = await open({ ...chunks, ...index, 'val_1.rec': records(1), 'val_2.rec': records(2) });
    expect([labelsOf(train), labelsOf(val)]).toEqual([
      numbers.flatMap((number) => [number, 0]).toSpliced(3, 1),
      [1, 2],
    ]);
    expect(train.at(20).file).toContain(`${name.replace('N', 10)} (record 1, bytes 36-72)`);
  });

  test('leaves class folders alone for the sake of a stray file', async () => {
    expect((await open({ 'a/1.jpg': '', 'b/1.jpg': '', 'old.rec': records(0) })).classes).toEqual(['a', 'b']);
  });

  test.each([
    [{ 'train_256.rec': PLAIN, 'train_480.rec': PLAIN }, /several files .*: train_256.rec, train_480.rec/],
    [{ 'train_0.rec': PLAIN, 'train_2.rec': PLAIN }, /several files/],
    [{ 'train_fold_0.rec': PLAIN, 'train_fold_1.rec': PLAIN }, /several files/],
    [{ 'a.rec': '' }, /a.rec holds no RecordIO record/],
    [{ 'a.rec': records(0, -1) }, /a.rec \(record 1, bytes 36-72\): the label -1 is negative/],
    [{ 'a.rec': records(0.1) }, /the label 0.1 is not a whole number/],
    [{ 'a.rec': records(Number.NaN) }, /the label NaN is not a whole number/],
    [{ 'a.rec': records(1e9) }, /would make more than 32,768 classes/],
    [{ 'a.rec': records(1, 2), 'classes.txt': 'a\nb' }, /the label 2 is out of range: .*classes.txt names 2 classes/],
  ])('mistake %# is refused', async (files, message) => {
    await expect(open(files)).rejects.toThrow(message);
  });
});

test('records that were packed class by class are shuffled across the whole file', async () => {
  const bytes = records(...Array.from({ length: 2000 }, (_, id) => Math.floor(id / 500)));
  const { train } = await readDataFile(inMemory(bytes), 'a.rec');
  const [first] = trainingRequests(train, {}, { seed: 0, epochs: 1, batchSize: 200 }, 0);
  for (const count of countByClass(Samples.from(first.items), 4)) expect(count).toBeGreaterThan(30);
});

test('a record that is no image is named', async () => {
  const { train } = await open({ 'a.rec': records(0, 1) });
  expect(train.at(1).file).toMatch(/a\.rec \(record 1, bytes 36-72\)$/);
  await expect(readPicture(train.at(1).file)).rejects.toThrow(/^is not a JPEG/);
});

test('a file past 4 GB is read at its offsets, and scanned again only when it changes', async () => {
  const folder = scratch({ 'cache/': '' });
  vi.stubEnv('TANDEM_CACHE', join(folder, 'cache'));
  onTestFinished(() => vi.unstubAllEnvs());
  const [path, hole] = [join(folder, 'big.rec'), 500_000_000];
  const offsets = Array.from({ length: 10 }, (_, id) => id * (32 + hole));
  const write = (bytes, offset, seconds) => {
    const file = openSync(path, offset === 0 ? 'w' : 'r+');
    writeSync(file, bytes, 0, bytes.length, offset);
    closeSync(file);
    utimesSync(path, seconds, seconds);
  };
  const png = await shapePng();
  for (const [id, offset] of offsets.entries())
    write(id < 9 ? record(0, id, png, hole) : record(1, id, png), offset, 1);
  writeFileSync(join(folder, 'big.idx'), offsets.map((offset, id) => `${id}\t${offset}\n`).join(''));
  const last = async () => (await openDataset(path)).train.at(9);

  expect(offsets[9]).toBeGreaterThan(2 ** 32);
  expect((await readPicture((await last()).file)).width).toBe(64);
  expect(readdirSync(join(folder, 'cache/records'))).not.toEqual([]);
  write(record(2, 9, png), offsets[9], 1);
  expect((await last()).label).toBe(1);
  utimesSync(path, 2, 2);
  expect((await last()).label).toBe(2);
});

test('small records are read many at a time, and large ones by their heads, in several places at once', async () => {
  for (const [count, length, mostReads, mostBytes] of [
    [9000, 1000, 50, 10e6],
    [90, 100_000, 100, 2e6],
  ]) {
    const bytes = Buffer.concat(Array.from({ length: count }, (_, id) => record(id % 7, id, Buffer.alloc(length))));
    const reads = [];
    const rows = rowsOf(await scan(bytes, (read) => void reads.push(read)));
    expect(rows.map(({ id, first }) => [id, first])).toEqual(Array.from({ length: count }, (_, id) => [id, id % 7]));
    expect(reads.length).toBeLessThan(mostReads);
    expect(reads.reduce((sum, read) => sum + read)).toBeLessThan(mostBytes);
  }
});

test('a cut or altered file keeps every record that was not touched', async () => {
  const whole = Buffer.concat([mxnetFile('parts.rec'), PLAIN, mxnetFile('packed.rec')]);
  const original = rowsOf(await scan(whole));
  const nearHeads = fc.tuple(fc.constantFrom(...original), fc.nat(35)).map(([{ start }, beyond]) => start + beyond);
  const changes = fc.array(fc.tuple(fc.oneof(nearHeads, fc.nat(whole.length - 1)), fc.nat(255)), { maxLength: 3 });
  await fc.assert(
    fc.asyncProperty(changes, fc.nat(whole.length), async (altered, cut) => {
      const bytes = Buffer.from(whole.subarray(0, whole.length - (cut % 2) * cut));
      for (const [at, value] of altered) bytes[at] = value;
      const rows = rowsOf(await scan(bytes));
      expect([0, ...rows.map(({ end }) => end)]).toEqual([...rows.map(({ start }) => start), bytes.length]);
      const isUntouched = ({ start, end }) => whole.subarray(start, end).equals(bytes.subarray(start, end));
      expect(rows).toEqual(expect.arrayContaining(original.filter(isUntouched)));
      const dataset = await readDataFile(inMemory(bytes), 'a.rec').catch((error) => {
        expect(error.name, error.stack).toBe('UserError');
      });
      for (const { file } of dataset?.train ?? []) {
        expect((await readEncoded(inMemory(bytes), file)).length).toBeLessThan(300);
      }
    }),
  );
});

describeWith(['data'], 'real records', () => {
  test('cifar-10-mini has its splits and names', async () => {
    const { classes, train, val, problems } = await openDataset(join(DATA, 'cifar-10-mini'));
    expect([classes[0], classes[9], problems]).toEqual(['airplane', 'truck', []]);
    expect([countByClass(train, 10), countByClass(val, 10)]).toEqual([Array(10).fill(500), Array(10).fill(100)]);
    expect(await readPicture(val.at(999).file)).toMatchObject({ width: 32, height: 32 });
  });

  test("cars.rec and its list have detection labels, whose header holds each image's size", async () => {
    const dataset = await openDataset(join(DATA, 'real-files/mxnet/cars.rec'));
    const pictures = await Promise.all([...dataset.train].map(({ file }) => readPicture(file)));
    expect(pictures.map(({ width, height }) => `${width}x${height}`)).toEqual(['780x438', '800x533']);
    const root = scratch({ 'Mercedes/mercedes/1.jpg': '', 'Mercedes/mercedes/2.jpg': '' });
    for (const each of [dataset, await openDataset(join(DATA, 'real-files/mxnet/cars.lst'), { root })]) {
      expect(labelsOf(each.train)).toEqual([0, 0]);
      expect(problemsOf(each)).toEqual([expect.stringMatching(/object detection/)]);
    }
  });

  test('characters.rec, of 2016, has no index and grey images', async () => {
    const { train, problems } = await openDataset(join(DATA, 'real-files/mxnet/characters.rec'));
    expect([train.length, idOf(train.at(0)), problems]).toEqual([60, 1, []]);
    for (const { file } of train) expect((await readPicture(file)).data).toHaveLength(28 * 28 * 3);
  });

  test("im2rec-helmets.idx finds records at its offsets, with its list's labels", async () => {
    const cells = (name) =>
      readFileSync(join(DATA, 'real-files/lists', name), 'utf8')
        .trim()
        .split('\n')
        .map((line) => line.split('\t').map(Number));
    const [index, list] = [cells('im2rec-helmets.idx'), cells('im2rec-helmets.lst')];
    const sized = (at) => Buffer.alloc((index[at + 1]?.[1] ?? index[at][1] + 36) - index[at][1] - 32);
    const bytes = Buffer.concat(list.map(([id, label], at) => record(label, id, sized(at))));
    const dataset = await open({ 'a.rec': bytes }, 'a.rec', {
      index: join(DATA, 'real-files/lists/im2rec-helmets.idx'),
    });
    expect([[...dataset.train].map(idOf), dataset.problems]).toEqual([index.map(([key]) => key), []]);
  });
});
