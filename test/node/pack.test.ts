import { execFileSync } from 'node:child_process';
import {
  appendFileSync,
  cpSync,
  existsSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  statSync,
  truncateSync,
  writeFileSync,
} from 'node:fs';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import fc from 'fast-check';
import sharp from 'sharp';
import { beforeEach, describe, expect, test, vi } from 'vitest';
import { run } from '../../node/cli/commands/pack.ts';
import { terminal } from '../../node/cli/terminal/terminal.ts';
import { openDataset } from '../../node/host/data/datasets.ts';
import { readPicture } from '../../node/host/loader/decode.ts';
import { diskFiles } from '../../node/host/system/files.ts';
import { alteredShards } from '../../node/pack/verify.ts';
import { fingerprint } from '../../src/data/dataset.ts';
import { locate, memberName, readEncoded } from '../../src/data/ranges.ts';
import { decodeIndex, encodeIndex } from '../../src/data/shards/member-index.ts';
import { UserError } from '../../src/util/errors.ts';
import { mxnetFile } from '../support/records.ts';
import { scratch, shapeFiles, shapePng } from '../support/scratch.ts';
import { contentsOf, STORED_PACK } from '../support/tars.ts';

vi.mock('node:fs/promises', async (original) => {
  const real = await original();
  return { ...real, writeFile: vi.fn(real.writeFile) };
});

const [json, warn] = ['json', 'warn', 'note'].map((name) => vi.spyOn(terminal, name).mockImplementation(() => {}));
beforeEach(() => {
  warn.mockClear();
  writeFile.mockReset();
});

const photos = { ...(await shapeFiles('train/', 3)), ...(await shapeFiles('val/', 1)) };

async function pack(data, flags = {}) {
  await run(data, { out: flags.out ?? join(scratch(), 'pack'), shardSize: 4, workers: 1, json: true, ...flags });
  return json.mock.lastCall[0];
}

const filesIn = (folder) =>
  Object.fromEntries(
    readdirSync(folder)
      .filter((name) => name !== '.receipts')
      .map((name) => [name, readFileSync(join(folder, name), 'latin1')]),
  );

async function outline(path) {
  const dataset = await openDataset(path);
  const { classes, hasNumbers = false, namesFile, train, val } = dataset;
  return [classes, hasNumbers, !namesFile, await contentsOf(dataset, train), await contentsOf(dataset, val)];
}

function storedPack() {
  const folder = scratch();
  cpSync(STORED_PACK, folder, { recursive: true });
  return folder;
}

describe('a pack', () => {
  test('has the classes, splits, order and bytes of its source, of any layout', async () => {
    const odd = { [`__x__/${'長'.repeat(80)}.png`]: await shapePng(), 'a.b "c"/no extension': await shapePng('ring') };
    const records = { 'train.rec': mxnetFile('parts.rec'), 'val.rec': mxnetFile('plain.rec') };
    const list = {
      ...photos,
      'train.txt': 'val/ring/0.png 1\nval/disc/0.png 0\nval/ring/0.png 1',
      'classes.txt': 'a\nb',
    };
    const sources = [scratch(photos), scratch(odd), scratch(records), join(scratch(list), 'train.txt'), STORED_PACK];
    for (const source of sources) expect(await outline((await pack(source)).out)).toEqual(await outline(source));
  });

  test('takes --val, and depends neither on where the source is nor on where it is itself', async () => {
    const source = scratch(photos);
    const { out } = await pack(join(source, 'train'), { val: join(source, 'val') });
    expect(filesIn(out)).toEqual(filesIn((await pack(scratch(photos))).out));
    const before = fingerprint(await openDataset(out));
    renameSync(out, `${out} (moved)`);
    expect(fingerprint(await openDataset(`${out} (moved)`))).toBe(before);
  });

  test('mixes the classes within its shards, which are WebDataset on their own', async () => {
    const { out } = await pack(scratch(await shapeFiles('', 4)), { shardSize: 6 });
    const { classes, train } = await openDataset(join(out, 'train-{000000..000001}.tar'));
    const labels = [...train.labels];
    expect([classes, labels.length, new Set(labels.slice(0, 6)).size]).toEqual([['cross', 'disc', 'ring'], 12, 3]);
    rmSync(join(out, 'tandem-pack.json'));
    expect((await openDataset(out)).problems[0].problem).toMatch(/pack without its tandem-pack.json/);
  });

  test('caps the short side, upright, as a baseline JPEG, and keeps what is within the cap', async () => {
    const half = { create: { width: 45, height: 60, channels: 3, background: 'blue' } };
    const wide = sharp({ create: { width: 91, height: 60, channels: 3, background: 'red' } })
      .composite([{ input: half, left: 0, top: 0 }])
      .withMetadata({ orientation: 6 });
    const small = await sharp(await shapePng())
      .resize(90, 32)
      .toBuffer();
    const source = scratch({ 'a/1.jpg': await wide.jpeg({ progressive: true }).toBuffer(), 'b/1.png': small });
    const { out, resized } = await pack(source, { shortSide: 32 });
    const [first, second] = Array.from((await openDataset(out)).train, ({ file }) => file);
    const stored = await sharp(await readEncoded(diskFiles, first)).metadata();
    expect(stored).toMatchObject({ width: 32, height: 48, isProgressive: false, chromaSubsampling: '4:2:0' });
    const { data } = await readPicture(first);
    const colour = (values) => Array.from(values, (value) => Math.round(value / 255));
    expect([colour(data.subarray(0, 3)), colour(data.subarray(-3))]).toEqual([
      [0, 0, 1],
      [1, 0, 0],
    ]);
    expect([resized, small.equals(await readEncoded(diskFiles, second))]).toEqual([1, true]);
  });

  test('names bad files and leaves them out, up to a point', async () => {
    const source = scratch({
      ...photos,
      'train/disc/cut.png': (await shapePng()).subarray(0, 90),
      'val/ring/e.jpg': '',
    });
    const { out, train, val, problems } = await pack(source);
    const named = [
      ['train/disc/cut.png', /damaged PNG/],
      ['val/ring/e.jpg', /is empty/],
    ];
    expect(problems).toEqual(
      named.map(([path, why]) => ({ file: join(source, path), problem: expect.stringMatching(why) })),
    );
    expect([train, val, warn.mock.calls.length]).toEqual([9, 3, 2]);
    expect(await outline(out)).toEqual(await outline(scratch(photos)));
    expect((await pack(source, { out })).problems).toEqual(problems);
  });

  test('stops at too many bad files, and takes them in once they are mended', async () => {
    const bad = ['a', 'b', 'c', 'd'].map((name) => `train/disc/${name}.png`);
    const [source, out] = [scratch({ ...photos, ...Object.fromEntries(bad.map((path) => [path, ''])) }), scratch()];
    await expect(pack(source, { out })).rejects.toThrow(/4 of 13 images cannot be read/);
    for (const path of bad) writeFileSync(join(source, path), await shapePng());
    expect(await pack(source, { out })).toMatchObject({ train: 13, problems: [] });
  });
});

describe('packing again', () => {
  test('after the disk filled at any write continues, and gives the same bytes', async () => {
    const source = scratch(photos);
    const expected = filesIn((await pack(source)).out);
    const [writes, write] = [writeFile.mock.calls.length, writeFile.getMockImplementation()];
    const kept = [];
    for (let last = 0; last < writes; last++) {
      const out = scratch();
      let count = 0;
      writeFile.mockImplementation(async (file, content) => {
        await write(file, count++ === last ? 'a part' : content);
        if (count > last) throw Object.assign(new Error(), { code: 'ENOSPC' });
      });
      await expect(pack(source, { out })).rejects.toThrow(/the disk is full/);
      writeFile.mockReset();
      for (const path of [out, ...(existsSync(join(out, 'train-000000.tar')) ? [join(out, 'train-000000.tar')] : [])])
        await expect(openDataset(path)).rejects.toThrow(last === 0 ? /no class folders/ : /not finished/);
      kept.push((await pack(source, { out })).kept);
      expect(filesIn(out)).toEqual(expected);
    }
    expect(kept).toEqual([0, 0, 0, 1, 1, 2, 2, 3, 3, 4, 4, 4, 4]);
  });

  test('keeps a whole pack, and mends a damaged one', async () => {
    const source = scratch(photos);
    const { out } = await pack(source);
    const [expected, { ino }] = [filesIn(out), statSync(join(out, 'val-000000.tar'))];
    expect((await pack(source, { out })).kept).toBe(4);
    truncateSync(join(out, 'train-000001.tar'), 1000);
    for (const name of ['train-000002.tar', 'val.index']) rmSync(join(out, name));
    expect((await pack(source, { out })).kept).toBe(2);
    expect([filesIn(out), statSync(join(out, 'val-000000.tar')).ino]).toEqual([expected, ino]);
  });

  test.each([
    ['options', () => ({ shardSize: 5 }), /holds a pack with no --short-side and --shard-size 4. Add --overwrite/],
    ['pictures', (source) => rmSync(join(source, 'train/disc/1.png')), /pack of other data/],
    [
      'classes',
      (source) => renameSync(join(source, 'train/ring/1.png'), join(source, 'train/disc/9.png')),
      /other data/,
    ],
    [
      'content',
      (source) => cpSync(join(source, 'val/ring/0.png'), join(source, 'val/disc/0.png')),
      /files have changed/,
    ],
  ])('with other %s needs --overwrite', async (_, change, message) => {
    const source = scratch(photos);
    const { out } = await pack(source);
    const [before, flags] = [filesIn(out), change(source)];
    await expect(pack(source, { ...flags, out })).rejects.toThrow(message);
    expect(filesIn(out)).toEqual(before);
    await pack(source, { ...flags, out, overwrite: true });
    expect(filesIn(out)).toEqual(filesIn((await pack(source, flags)).out));
  });

  test('never writes among other files, or over its own source', async () => {
    const out = scratch({ 'train-000000.tar': 'mine' });
    await expect(pack(scratch(photos), { out, overwrite: true })).rejects.toThrow(
      /is no pack, and holds train-000000.tar/,
    );
    expect(readdirSync(out)).toEqual(['train-000000.tar']);
    const own = storedPack();
    await expect(pack(own, { out: `${own}/.`, overwrite: true })).rejects.toThrow(
      /holds the data that is to be packed/,
    );
  });
});

describe('the stored pack of version 1', () => {
  test('opens, has the members and indexes that its images get today, and can be continued', async () => {
    const dataset = await openDataset(STORED_PACK);
    expect([dataset.classes, [...dataset.train.labels]]).toEqual([
      ['cats', 'crème brûlée', 'dogs'],
      [0, 0, 1, 1, 2, 2],
    ]);
    const files = {};
    for (const split of ['train', 'val']) {
      for (const { file, label } of dataset[split])
        files[`${split}/${dataset.classes[label]}/${locate(file).inner.split('-')[1]}`] = await readEncoded(
          diskFiles,
          file,
        );
    }
    const source = scratch(files);
    const { out } = await pack(source);
    // Its headers spell their numbers otherwise, so the checksums differ.
    const essence = (folder) =>
      Object.entries(filesIn(folder)).map(([name, content]) => {
        const tar = (flags) => execFileSync('tar', [flags, join(folder, name)], { encoding: 'latin1' });
        return [name, (name.endsWith('.tar') ? tar('-tvf') + tar('-xOf') : content).replace(/\w{64}(?=["\n])/g, '')];
      });
    expect(essence(out)).toEqual(essence(STORED_PACK));

    // As the release that wrote it would have left it after one shard.
    const manifest = JSON.parse(filesIn(STORED_PACK)['tandem-pack.json']);
    const [shard] = manifest.splits.train.shards;
    edit((text) => JSON.stringify({ ...JSON.parse(text), shard }))(join(out, `.receipts/${shard.file}.json`));
    for (const name of Object.keys(filesIn(out))) rmSync(join(out, name));
    cpSync(join(STORED_PACK, shard.file), join(out, shard.file));
    writeFileSync(join(out, 'tandem-pack.json'), JSON.stringify({ ...manifest, splits: null }), 'latin1');
    expect((await pack(source, { out })).kept).toBe(1);
    expect([await outline(out), await alteredShards(out)]).toEqual([await outline(STORED_PACK), []]);
  });

  const edit = (change) => (path) => writeFileSync(path, change(readFileSync(path, 'latin1')), 'latin1');
  test.each([
    ['train-000001.tar', (path) => truncateSync(path, statSync(path).size - 1), /train-000001.tar is cut short/],
    ['train-000001.tar', (path) => appendFileSync(path, '\0'), /train-000001.tar does not match the pack's index/],
    ['val-000000.tar', edit((text) => text.replace(/[0-9a-f]{64}/, '0'.repeat(64))), /val-000000.tar does not match/],
    ['val-000000.tar', rmSync, /val-000000.tar is missing/],
    ['val.index', rmSync, /val.index is damaged: it is missing/],
    ['train.index', edit((text) => text.replace('cats', 'dogs')), /train.index is damaged: its checksum/],
    ['tandem-pack.json', edit((text) => text.replace(/"shards": \[[^\]]*/g, '"shards": [')), /lists no shards/],
    ['tandem-pack.json', edit((text) => text.slice(0, 99)), /tandem-pack.json is damaged/],
    ['tandem-pack.json', edit((text) => text.replace('"val-0', '"../val-0')), /tandem-pack.json is damaged/],
    ['tandem-pack.json', edit((text) => text.replace('"version": 1', '"version": 2')), /version 2.*Update Tandem/],
  ])('names a damaged %s (%#)', async (name, damage, message) => {
    const folder = storedPack();
    damage(join(folder, name));
    await expect(openDataset(folder)).rejects.toThrow(message);
  });

  test('is read through for a byte that was altered within a shard', async () => {
    const folder = storedPack();
    expect(await alteredShards(folder)).toEqual([]);
    edit((text) => text.replace('JFIF', 'JFIX'))(join(folder, 'val-000000.tar'));
    expect((await alteredShards(folder)).map(({ file }) => file)).toEqual([join(folder, 'val-000000.tar')]);
  });
});

describe('an index', () => {
  const shards = ['a.tar', 'b.tar'].map((path) => ({ path, size: 2 ** 41 }));
  const name = fc.string({ unit: 'grapheme' });
  const members = fc.array(
    fc.record({
      shard: fc.nat(1),
      label: fc.nat(4),
      name,
      offset: fc.integer({ min: 0, max: 2 ** 40 }),
      length: fc.nat(),
    }),
  );
  const decode = (bytes) => [...decodeIndex(bytes, 'x.index', shards, 5)];

  test('gives back what was put in', () => {
    const sample = (member) => ({
      file: memberName(shards[member.shard].path, member.name, member),
      label: member.label,
    });
    fc.assert(fc.property(members, (given) => void expect(decode(encodeIndex(given))).toEqual(given.map(sample))));
  });

  test('is refused when cut or lengthened', () => {
    fc.assert(
      fc.property(members, fc.nat(), (given, at) => {
        const bytes = encodeIndex(given);
        for (const other of [bytes.subarray(0, at % bytes.length), Uint8Array.of(...bytes, at)])
          expect(() => decode(other)).toThrow(/^x.index is damaged/);
      }),
    );
  });

  test('when altered is refused, or still keeps within its shards and classes', () => {
    fc.assert(
      fc.property(members, fc.nat(), fc.nat(255), (given, at, byte) => {
        const bytes = encodeIndex(given);
        bytes[at % bytes.length] = byte;
        let samples = [];
        try {
          samples = decode(bytes);
        } catch (error) {
          return error instanceof UserError;
        }
        const fits = ({ range }) => range.offset + range.length <= 2 ** 41;
        return (
          samples.length === given.length &&
          samples.every(({ file, label }) => label >= 0 && label < 5 && fits(locate(file)))
        );
      }),
      { numRuns: 500 },
    );
  });
});
