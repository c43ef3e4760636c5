import { readdirSync, readFileSync, realpathSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { Uint8ArrayReader, Uint8ArrayWriter, ZipWriter } from '@zip.js/zip.js';
import { expect, test } from 'vitest';
import { openDataset } from '../../../node/host/data/datasets.ts';
import { readPicture } from '../../../node/host/loader/decode.ts';
import { diskFiles } from '../../../node/host/system/files.ts';
import { answer } from '../../../node/serve/answer.ts';
import { makeBatch } from '../../../src/data/batches/batches.ts';
import { readDataset } from '../../../src/data/formats.ts';
import { holderOf, locate } from '../../../src/data/ranges.ts';
import { describeWith } from '../../support/needs.ts';
import { mxnetFile } from '../../support/records.ts';
import { spelledOut } from '../../support/samples.ts';
import { scratch, shapeFiles, shapePng } from '../../support/scratch.ts';
import { contentsOf, FOREIGN_SHARDS, STORED_PACK } from '../../support/tars.ts';
import { startServer } from './harness/server.ts';
import { useTab } from './harness/tab.ts';

const MARKUP = '<img src=x onerror=alert(1)>';

async function photos(classes = ['crème brûlée', '50% #1']) {
  const files = { ...(await shapeFiles('photos/', 2)), 'photos/disc/notes.txt': 'text', 'photos/.hidden/1.png': '' };
  for (const name of classes) files[`photos/${name}/deep/no extension`] = await shapePng();
  const parent = scratch(files);
  const inNode = JSON.stringify(spelledOut(await readDataset(diskFiles, join(parent, 'photos'))));
  return { folder: join(parent, 'photos'), expected: JSON.parse(inNode.replaceAll(`${parent}/`, '')) };
}

describeWith(['browser'], 'folders in the page', () => {
  const tab = useTab();
  const dataset = () => tab.page.evaluate(async () => datasetOf(await opening));
  const kind = () => tab.page.evaluate(async () => (await opening).origin.kind);
  const refused = () => tab.page.evaluate(() => refusal(opening.then(datasetOf)));
  const read = (path, range) =>
    tab.page.evaluate(async (given) => worker.read(proxy((await opening).source), ...given), [path, range]);
  const reopened = () =>
    tab.page.evaluate(async () => {
      const again = await reopen(structuredClone((await opening).origin), { mayAsk: false });
      return again && datasetOf(again);
    });
  const withoutHandles = () => tab.page.evaluate(() => delete DataTransferItem.prototype.getAsFileSystemHandle);

  const WAYS = {
    'an input': { kind: 'picked', open: (folder) => tab.page.setInputFiles('#folder', folder) },
    'a drop': { kind: 'handle', open: (folder) => tab.drop(folder) },
    'a drop without handles': { kind: 'picked', open: (folder) => withoutHandles().then(() => tab.drop(folder)) },
  };

  test.each(Object.keys(WAYS))('%s gives the data set that Node finds', async (way) => {
    const { folder, expected } = await photos();
    await WAYS[way].open(folder);
    expect(await dataset()).toEqual(expected);
    expect(await kind()).toBe(WAYS[way].kind);
    expect(await reopened()).toEqual(WAYS[way].kind === 'handle' ? expected : null);

    const bytes = readFileSync(join(folder, 'ring/1.png'));
    expect(await read('photos/ring/1.png')).toBe(bytes.toString('base64'));
    expect(await read('photos/ring/1.png', { offset: 3, length: 9 })).toBe(bytes.toString('base64', 3, 12));
    rmSync(join(folder, 'ring/0.png'));
    for (const path of ['photos/ring/0.png', 'photos/no/1.png', 'other/ring/1.png', 'photos/ring']) {
      await expect(read(path)).rejects.toThrow(`${path} does not exist.`);
    }
  });

  test.each(Object.keys(WAYS))('%s keeps classes with odd names', async (way) => {
    const { folder, expected } = await photos([MARKUP, 'what?', 'a: b', 'etc.', 'con', ' space ', 'a~1', 'x.lnk']);
    await WAYS[way].open(folder);
    expect(await dataset()).toEqual(expected);
  });

  test.each(['handles', 'picked'])('class folders dropped together are a data set (%s)', async (expectedKind) => {
    const { folder } = await photos();
    if (expectedKind === 'picked') await withoutHandles();
    await tab.drop(join(folder, 'ring'), join(folder, 'cross'), join(folder, 'disc/notes.txt'));
    const found = await dataset();
    expect([found.classes, found.train.length, await kind()]).toEqual([['cross', 'ring'], 4, expectedKind]);
    expect(await reopened()).toEqual(expectedKind === 'handles' ? found : null);
  });

  test('two dropped folders of one name are not merged', async () => {
    const root = scratch({ 'a/cats/1.png': 'x', 'b/cats/2.png': 'x' });
    await tab.drop(join(root, 'a/cats'), join(root, 'b/cats'));
    // Chromium numbers the second.
    expect((await dataset()).classes).toEqual(['cats', 'cats (1)']);
    expect(await reopened()).toEqual(await dataset());
  });

  test('a folder that is gone must be picked again', async () => {
    const { folder } = await photos();
    await tab.drop(folder);
    await dataset();
    rmSync(folder, { recursive: true });
    expect(await reopened()).toBeNull();
  });

  test('what is no data set gets a message that says what to give', async () => {
    const root = scratch({ 'empty/': '', '1.png': 'x', '2.png': 'x' });
    const drop = (...names) => tab.drop(...names.map((name) => join(root, name))).then(refused);
    expect(await drop('empty')).toMatch(/^empty has no class folders with images. Put/);
    expect(await drop('1.png')).toMatch(/^1.png is not a zip, tar or tar.gz archive. Choose/);
    expect(await drop('1.png', '2.png')).toMatch(/^These 2 files are in no folder/);
    expect(await tab.page.evaluate(() => refusal(openFiles([], onProgress)))).toMatch(/^That folder is empty/);
    expect(await tab.page.evaluate(() => refusal(openDrop(new DataTransfer(), onProgress)))).toMatch(/not a file or/);
  });

  test('a served data set is the one that Node finds, until its server stops', async () => {
    const { folder, expected } = await photos([MARKUP, '50% #1?']);
    const server = await startServer(async ({ url }, response) => {
      const path = join(folder, decodeURIComponent(url.replace('/data/0/', '')));
      const body = url.endsWith('/') ? diskFiles.list(path).then(JSON.stringify) : diskFiles.read(path);
      await body.then(
        (content) => response.end(content),
        () => response.writeHead(404).end(),
      );
    });
    await tab.page.evaluate((url) => {
      globalThis.opening = openServed({ name: 'photos', url });
    }, `${server.url}/data/0/`);
    expect(await dataset()).toEqual(expected);
    expect(await reopened()).toEqual(expected);
    await expect(read('photos/ring/9.png')).rejects.toThrow('photos/ring/9.png does not exist.');
    server.stop();
    expect(await refused()).toMatch(/^photos cannot be fetched .* server is running/);
  });

  test('records and lists give the batches that Node makes, however they reach the page', async () => {
    const listed = { ...(await shapeFiles('images/', 1)), 'train.txt': 'images/disc/0.png 0\nimages/ring/0.png 1' };
    const packed = {
      'train.rec': mxnetFile('parts.rec'),
      'val.rec': mxnetFile('plain.rec'),
      'val.idx': mxnetFile('plain.idx'),
    };
    const request = ({ train, val }) => ({
      transform: { size: [4, 4], cropFraction: 1, interpolation: 'bilinear' },
      items: [...train, ...val].map((sample) => ({ ...sample, key: 0 })),
      size: 13,
    });
    for (const files of [packed, listed]) {
      const folder = scratch(files);
      const { pixels, labels } = await makeBatch(request(await openDataset(folder)), readPicture);
      const check = async () => {
        const found = await tab.page.evaluate(
          async (asked) => {
            const [batch] = await worker.load(proxy((await opening).source), [asked]);
            return [[...batch.pixels], [...batch.labels], batch.unreadable];
          },
          request(await dataset()),
        );
        expect(found).toEqual([[...pixels], [...labels], []]);
      };

      await tab.drop(...readdirSync(folder).map((name) => join(folder, name)));
      await check();
      expect(await reopened()).toEqual(await dataset());

      const zip = new ZipWriter(new Uint8ArrayWriter());
      for (const [path, content] of Object.entries(files))
        await zip.add(path, new Uint8ArrayReader(Buffer.from(content)));
      await tab.drop(join(scratch({ 'set.zip': await zip.close() }), 'set.zip'));
      await check();

      const offer = { datasets: new Map([['set', realpathSync(folder)]]), hosts: [] };
      const asked = [];
      const server = await startServer(
        (request, response) => asked.push(request.url) && answer(offer, request, response),
      );
      await tab.page.evaluate((url) => {
        globalThis.opening = openServed({ name: 'set', url });
      }, `${server.url}/data/set/`);
      await dataset();
      // For each file, its first bytes and its table.
      expect(asked.filter((url) => url.includes('.rec'))).toHaveLength(files === packed ? 4 : 0);
      await check();
    }
  });

  test('a pack and shards are read in place, dropped or served', async () => {
    const timm = join(FOREIGN_SHARDS, 'timm');
    const inside = (folder) => readdirSync(folder).map((name) => join(folder, name));
    const offer = {
      datasets: new Map([
        ['pack', STORED_PACK],
        ['timm', timm],
      ]),
      hosts: [],
    };
    const server = await startServer((request, response) => answer(offer, request, response));
    const serve = (name) =>
      tab.page.evaluate(
        (given) => {
          globalThis.opening = openServed(given);
        },
        { name, url: `${server.url}/data/${name}/` },
      );
    const ways = [
      [STORED_PACK, () => tab.drop(STORED_PACK)],
      [STORED_PACK, () => tab.drop(...inside(STORED_PACK))],
      [STORED_PACK, () => serve('pack')],
      [timm, () => serve('timm')],
      [join(FOREIGN_SHARDS, 'pax.tar'), () => tab.drop(join(FOREIGN_SHARDS, 'pax.tar'))],
      [join(FOREIGN_SHARDS, 'img2dataset'), () => tab.drop(join(FOREIGN_SHARDS, 'img2dataset/00000.tar'))],
    ];
    for (const [path, open] of ways) {
      await open();
      const [inNode, inPage] = [await openDataset(path), await dataset()];
      const samples = [...inPage.train, ...inPage.val];
      const found = await Promise.all(
        samples.map(async ({ file, label }) => [
          inPage.classes[label],
          atob(await read(holderOf(file), locate(file).range)),
        ]),
      );
      expect(found).toEqual(await contentsOf(inNode, [...inNode.train, ...inNode.val]));
    }
  });

  test('a UserError crosses comlink with its code, and other errors stay what they are', async () => {
    const fail = (name) =>
      tab.page.evaluate(
        async (given) => [
          await refusal(worker.fail(given)),
          await worker.fail(given).catch((error) => error.code ?? error.name),
        ],
        name,
      );
    expect(await fail('not-finite')).toEqual(['Put it right.', 'not-finite']);
    expect(await fail(null)).toEqual(['not a UserError: RangeError: a fault', 'RangeError']);
  });
});
