import { execFileSync } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { linkSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { Uint8ArrayReader, Uint8ArrayWriter, ZipWriter } from '@zip.js/zip.js';
import { describe, expect, test } from 'vitest';
import { readStorage } from '../../support/browser/storage.ts';
import { describeWith } from '../../support/needs.ts';
import { scratch, shapeFiles, shapePng } from '../../support/scratch.ts';
import { tarHeader, tarOf as tarOfMembers } from '../../support/tars.ts';
import { useTab } from './harness/tab.ts';

function tarOf(folder, names) {
  const file = join(scratch(), 'made.tar');
  execFileSync('tar', ['-cf', file, '-C', folder, ...names]);
  return readFileSync(file);
}

async function zipOf(files, options) {
  const writer = new ZipWriter(new Uint8ArrayWriter(), { useWebWorkers: false, ...options });
  for (const [name, content] of Object.entries(files))
    await writer.add(name, new Uint8ArrayReader(new Uint8Array(content)));
  return Buffer.from(await writer.close());
}

describeWith(['browser'], "archives and the browser's storage", () => {
  const tab = useTab();
  const choose = (name, content) => tab.page.setInputFiles('#file', join(scratch({ [name]: content }), name));
  const refused = (name, content) => choose(name, content).then(() => tab.page.evaluate(() => refusal(opening)));
  const dataset = () => tab.page.evaluate(async () => datasetOf(await opening));
  const origin = () => tab.page.evaluate(async () => (await opening).origin);
  const read = (path) => tab.page.evaluate(async (file) => worker.read(proxy((await opening).source), file), path);
  const stored = () => tab.page.evaluate(() => storedIds());
  const reopenIn = (page, kept) =>
    page.evaluate(async (given) => {
      globalThis.opening = reopen(given, { mayAsk: false });
      return (await opening) !== null;
    }, kept);

  describe('tar', () => {
    test("Food-101's archive is unpacked, outlives a reload, and is deleted once no tab has it open", async () => {
      const files = {
        ...(await shapeFiles('food-101/images/', 2)),
        'food-101/meta/classes.txt': 'ring\ncross\ndisc\n',
        'food-101/meta/train.txt': 'ring/0\ncross/0\ndisc/0\n',
        'food-101/meta/test.txt': 'ring/1\n',
      };
      await choose('download.tar.gz', gzipSync(tarOf(scratch(files), ['food-101'])));
      const [found, kept] = [await dataset(), await origin()];
      expect(found).toMatchObject({
        layout: "Food-101's layout",
        root: 'food-101',
        classes: ['ring', 'cross', 'disc'],
      });
      expect(await tab.page.evaluate(() => progress.at(-1))).toEqual(['Unpacking download.tar.gz', 1]);

      await tab.page.reload();
      expect(await reopenIn(tab.page, kept)).toBe(true);
      expect(await dataset()).toEqual(found);
      for (const [path, content] of Object.entries(files))
        expect(await read(path)).toBe(Buffer.from(content).toString('base64'));

      const other = await tab.context.newPage();
      await other.goto(tab.url);
      await other.evaluate((given) => forget(given), kept);
      await other.close();
      expect(await stored()).toEqual([kept.id]);
      await tab.page.evaluate((given) => forget(given), kept);
      expect([await stored(), await reopenIn(tab.page, kept)]).toEqual([[], false]);
    });

    test('long names and hard links are read, and symbolic links and empty classes are reported', async () => {
      const long = 'é'.repeat(120);
      const png = await shapePng();
      const folder = scratch({ [`${long}/1.png`]: png, 'b/': '', 'empty/': '' });
      linkSync(join(folder, long, '1.png'), join(folder, 'b/same.png'));
      symlinkSync('same.png', join(folder, 'b/link.png'));
      await choose('pets.tar', tarOf(folder, ['.']));
      const { classes, train, problems } = await dataset();
      expect([classes, problems.map(({ file }) => file)]).toEqual([
        ['b', long],
        ['pets/b/link.png', 'pets/empty'],
      ]);
      expect(await Promise.all(train.map(({ file }) => read(file)))).toEqual(
        [png, png].map((bytes) => bytes.toString('base64')),
      );
    });

    test('a cut or damaged archive is refused, and leaves nothing', async () => {
      const tar = tarOf(scratch({ 'a/1.png': randomBytes(51_200), 'b/1.png': randomBytes(51_200) }), [
        'a/1.png',
        'b/1.png',
      ]);
      const gzip = gzipSync(tar);
      const flipped = Buffer.from(gzip);
      flipped[30_000] ^= 1;
      const broken = {
        'cut.tar.gz': gzip.subarray(0, 70_000),
        'no-end.tar.gz': gzip.subarray(0, -4),
        'flipped.tar.gz': flipped,
        'text.gz': gzipSync('text '.repeat(1000)),
        'cut.tar': tar.subarray(0, 70_000),
        'between-files.tar': tar.subarray(0, 512 + 51_200),
      };
      for (const [name, content] of Object.entries(broken)) {
        expect.soft(await refused(name, content)).toContain(`${name} is damaged or cut short`);
      }
      expect(await stored()).toEqual([]);
    });

    test('an archive that does not fit is refused, and leaves nothing', async () => {
      await tab.limitStorage(1e6);
      const tar = tarOf(scratch({ 'a/1.png': randomBytes(3e6) }), ['a']);
      expect(await refused('large.tar', tar)).toMatch(
        /^large.tar does not fit in the browser's storage. .* choose the folder/,
      );
      expect(await stored()).toEqual([]);
    });

    test('an archive that grows beyond the limit is refused, and leaves nothing', async () => {
      const tar = Buffer.alloc(2 ** 28 + 2 ** 20);
      tarHeader({ path: 'a/zeros.png', size: tar.length - 2048 }).copy(tar);
      expect(await refused('zeros.tgz', gzipSync(tar, { level: 1 }))).toMatch(/^zeros.tgz grows to over 100 times/);
      expect(await stored()).toEqual([]);
    });
  });

  describe('zip', () => {
    test.each([
      ['deflated', {}],
      ['zip64, stored', { zip64: true, level: 0 }],
      ['UTF-8 that is not marked', { useUnicodeFileNames: false }],
    ])('%s is read in place', async (_, options) => {
      const png = await shapePng();
      const files = {
        'pets/猫/1.png': png,
        'pets\\crème\\1.png': png,
        '__MACOSX/pets/猫/._1.png': [0],
        'README.txt': [65],
      };
      await choose('download.zip', await zipOf(files, options));
      expect(await dataset()).toMatchObject({ root: 'pets', classes: ['crème', '猫'], problems: [] });
      expect(await read('pets/猫/1.png')).toBe(png.toString('base64'));
      expect([await origin(), await stored()]).toEqual([{ kind: 'picked', root: 'pets' }, []]);
    });

    test('a dropped one opens again from its handle', async () => {
      const file = join(scratch(), 'shapes.zip');
      writeFileSync(file, await zipOf(await shapeFiles('', 1)));
      await tab.drop(file);
      const again = await tab.page.evaluate(async () =>
        datasetOf(await reopen((await opening).origin, { mayAsk: false })),
      );
      expect(again).toMatchObject({ root: 'shapes', classes: ['cross', 'disc', 'ring'] });
    });

    test('a link in one is left out, and named', async () => {
      const png = await shapePng();
      const zip = await zipOf({ 'a/1.png': png, 'b/1.png': png, 'b/2.png': Buffer.from('../../outside.png') });
      zip.writeUInt16LE(0o120777, zip.lastIndexOf('PK\x01\x02') + 40);
      await choose('set.zip', zip);
      expect(await dataset()).toMatchObject({
        train: [{ file: 'set/a/1.png' }, { file: 'set/b/1.png' }],
        problems: [{ file: 'set/b/2.png', problem: expect.stringMatching(/^is a link/) }],
      });
    });

    test('a cut one, a locked one, and a damaged or huge file in one are named', async () => {
      const files = await shapeFiles('', 1);
      const zip = await zipOf({ 'padding.bin': Buffer.alloc(3e6), ...files }, { level: 0 });
      expect(await refused('cut.zip', zip.subarray(0, 9000))).toMatch(/^cut.zip is damaged or cut short/);
      expect(await refused('locked.zip', await zipOf(files, { password: 'x' }))).toMatch(/^locked.zip has a password/);
      zip[3e6 + 1000] ^= 1;
      zip.writeUInt32LE(2 ** 29, zip.lastIndexOf('PK\x01\x02') + 24);
      expect(await refused('swollen.zip', zip)).toMatch(/^swollen.zip grows to over 100 times/);
      zip.writeUInt32LE(2 ** 28 + 1, zip.lastIndexOf('PK\x01\x02') + 24);
      await choose('shapes.zip', zip);
      await expect(read('shapes/cross/0.png')).rejects.toThrow('shapes/cross/0.png is damaged');
      await expect(read('shapes/ring/0.png')).rejects.toThrow('shapes/ring/0.png is over 256 MiB');
    });
  });

  test("an archive's paths stay within it, and are of bounded depth", async () => {
    const png = await shapePng();
    const [sound, odd] = [
      { 'a/1.png': png, 'b/1.png': png },
      { '../up/1.png': png, '/c/1.png': png },
    ];
    await choose('odd.tar', tarOfMembers({ ...sound, ...odd }));
    expect((await dataset()).train.map(({ file }) => file)).toEqual(['odd/a/1.png', 'odd/b/1.png', 'odd/c/1.png']);
    await expect(read('odd/../up/1.png')).rejects.toThrow('does not exist');
    expect(await stored()).toEqual([(await origin()).id]);
    expect(await refused('odd.zip', await zipOf({ ...sound, ...odd }))).toMatch(/^odd.zip is damaged.*filename/i);
    const deep = { [`${'a/'.repeat(70)}1.png`]: png };
    expect(await refused('deep.tar', tarOfMembers(deep))).toMatch(/^deep.tar .* 64 folders/);
    expect(await refused('deep.zip', await zipOf(deep))).toMatch(/^deep.zip .* 64 folders/);
  });

  describe('classes made by hand', () => {
    test('they outlive a reload in their order, and a snapshot outlives edits', async () => {
      const kept = await tab.page.evaluate(async () => {
        await saveHandmadeClass({ id: 'z', name: '', pictures: [] });
        await saveHandmadeClass({ id: 'a', name: '<b>/../', pictures: [new Blob(['three'], { type: 'image/png' })] });
        await saveHandmadeClass({ id: 'z', name: 'cats/dogs ', pictures: [new Blob(['one']), new Blob(['two'])] });
        return (await openHandmade(await loadHandmade())).origin;
      });
      await tab.page.reload();
      const loaded = () =>
        tab.page.evaluate(async () => (await loadHandmade()).map(({ id, pictures }) => [id, pictures.length]));
      expect(await loaded()).toEqual([
        ['z', 2],
        ['a', 1],
      ]);
      await tab.page.evaluate(() =>
        Promise.all([deleteHandmadeClass('z'), saveHandmadeClass({ id: 'a', name: 'x', pictures: [] })]),
      );
      expect(await loaded()).toEqual([['a', 0]]);

      await reopenIn(tab.page, kept);
      const { classes, train } = await dataset();
      expect(classes).toEqual(['<b>/../', 'cats/dogs']);
      expect((await Promise.all(train.map(({ file }) => read(file)))).map(atob)).toEqual(['three', 'one', 'two']);
      expect(await stored()).toEqual([kept.id]);
    });

    test('an image is written once, however often its class is saved, and goes when it is removed', async () => {
      await tab.page.evaluate(async () => {
        await saveHandmadeClass({ id: 'a', name: 'c', pictures: [new Blob(['one']), new Blob(['two'])] });
        await saveHandmadeClass({ id: 'ab', name: 'dogs', pictures: [new Blob(['other'])] });
      });
      await tab.page.reload();
      const written = await tab.page.evaluate(async () => {
        const { put } = IDBObjectStore.prototype;
        const blobs = [];
        IDBObjectStore.prototype.put = function (value, key) {
          if (value instanceof Blob) blobs.push(value);
          return put.call(this, value, key);
        };
        const [{ pictures }] = await loadHandmade();
        const edited = [new Blob(['three']), pictures[1]];
        await Promise.all(['ca', 'cat'].map((name) => saveHandmadeClass({ id: 'a', name, pictures: edited })));
        const [loaded] = await loadHandmade();
        return Promise.all([blobs, loaded.pictures].map((all) => Promise.all(all.map((blob) => blob.text()))));
      });
      expect(written).toEqual([['three'], ['three', 'two']]);

      const owners = async () => {
        const { databases } = JSON.parse(await tab.page.evaluate(readStorage));
        const { records } = databases.flatMap(({ stores }) => stores).find(({ name }) => name === 'pictures');
        return records.map(([[classId]]) => classId);
      };
      expect(await owners()).toEqual(['a', 'a', 'ab']);
      await tab.page.evaluate(() => deleteHandmadeClass('a'));
      expect(await owners()).toEqual(['ab']);
    });

    test('names that would be lost are refused', async () => {
      const refusedNames = (...names) =>
        tab.page.evaluate(
          (all) => refusal(openHandmade(all.map((name) => ({ id: name, name, pictures: [new Blob(['x'])] })))),
          names,
        );
      expect(await refusedNames()).toMatch(/^No class has images/);
      expect(await refusedNames('a', ' ')).toMatch(/^A class has no name/);
      expect(await refusedNames('\u00e9', 'e\u0301')).toMatch(/^Two classes are named/);
      expect(await refusedNames('a', '.NET')).toMatch(/".NET" starts with a dot/);
      expect(await refusedNames('a', 'Thumbs.db')).toMatch(/system file/);
      expect(await refusedNames('Meta', 'images')).toMatch(/Food-101/);
      expect(await stored()).toEqual([]);
    });

    test('full storage is explained', async () => {
      await tab.limitStorage(1e6);
      const messages = await tab.page.evaluate(async () => {
        const each = { id: 'a', name: 'cats', pictures: [new Blob([new Uint8Array(3e6)])] };
        return [await refusal(saveHandmadeClass(each)), await refusal(openHandmade([each]))];
      });
      for (const message of messages) expect(message).toContain("does not fit in the browser's storage");
      expect(await stored()).toEqual([]);
    });
  });
});
