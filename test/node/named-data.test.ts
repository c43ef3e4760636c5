import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { existsSync, lstatSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { beforeEach, expect, onTestFinished, test, vi } from 'vitest';
import { lastingName, openDataset } from '../../node/host/data/datasets.ts';
import { ARCHIVES } from '../../node/host/data/named-data.ts';
import { spelledOut } from '../support/samples.ts';
import { scratch } from '../support/scratch.ts';
import { tarOf } from '../support/tars.ts';

const FOOD = {
  'top/images/pie/1.jpg': 'one',
  'top/images/soup/2.jpg': 'two',
  'top/images/soup/3.jpg': 'three',
  'top/meta/classes.txt': 'pie\nsoup',
  'top/meta/train.txt': 'pie/1\nsoup/2',
  'top/meta/test.txt': 'soup/3',
};

const cached = (...names) => join(process.env.TANDEM_CACHE, 'data', ...names);

/** A mirror on this machine, with a tar of these members whose checksum stands in for the published one. */
async function startMirror(name, members) {
  const body = gzipSync(tarOf(members));
  const mirror = { body, asked: [], cutAt: undefined };
  const server = createServer(({ url, headers }, response) => {
    mirror.asked.push([url, headers.range]);
    const from = Number(headers.range?.match(/\d+/)[0] ?? 0);
    if (!mirror.body || from >= mirror.body.length) return response.writeHead(mirror.body ? 416 : 404).end();
    response.writeHead(from ? 206 : 200, { 'content-length': mirror.body.length - from });
    if (mirror.cutAt)
      response.write(mirror.body.subarray(0, mirror.cutAt), () => setTimeout(() => response.destroy(), 200));
    else response.end(mirror.body.subarray(from));
  }).listen(0, '127.0.0.1');
  await once(server, 'listening');
  vi.stubEnv('TANDEM_DATA_MIRROR', `http://127.0.0.1:${server.address().port}/sets/`);
  const published = ARCHIVES.get(name);
  const site = process.env.TANDEM_DATA_MIRROR;
  ARCHIVES.set(name, { ...published, site, md5: createHash('md5').update(body).digest('hex') });
  onTestFinished(() => {
    ARCHIVES.set(name, published);
    server.close().closeAllConnections();
  });
  return mirror;
}

beforeEach(() => {
  for (const name of Object.keys(process.env).filter((key) => /_proxy$/i.test(key))) vi.stubEnv(name, undefined);
  vi.stubEnv('TANDEM_CACHE', scratch());
  return () => vi.unstubAllEnvs();
});

test('a data set is downloaded and unpacked once, and keeps its name', async () => {
  const mirror = await startMirror('food-101', FOOD);
  const [first, second] = await Promise.all([openDataset('food-101'), openDataset('food-101')]);
  expect(spelledOut(first)).toMatchObject({
    classes: ['pie', 'soup'],
    val: [{ file: cached('food-101/images/soup/3.jpg') }],
  });
  expect([second, await openDataset('food-101')]).toEqual([first, first]);
  expect(mirror.asked).toEqual([['/sets/food-101.tar.gz', undefined]]);
  expect(readdirSync(cached())).toEqual(['food-101', 'food-101.lock']);
  expect(lastingName('food-101')).toBe('food-101');
});

test('a download that breaks off is continued', async () => {
  const csv = 'path,noisy_labels_0\ntrain/n01440764/1.JPEG,n02102040';
  const files = { 'top/train/n01440764/1.JPEG': '', 'top/val/n01440764/2.JPEG': '', 'top/noisy_imagenette.csv': csv };
  const mirror = await startMirror('imagenette', files);
  mirror.cutAt = 100;
  await expect(openDataset('imagenette')).rejects.toThrow(/imagenette2-320.tgz broke off .* again to continue it/);
  mirror.cutAt = undefined;
  expect((await openDataset('imagenette')).classes).toEqual(['n01440764']);
  expect(mirror.asked.map(([, range]) => range)).toEqual([undefined, 'bytes=100-']);
});

test('one that was whole but not yet checked is not fetched again', async () => {
  const mirror = await startMirror('food-101', FOOD);
  mkdirSync(cached());
  writeFileSync(cached('food-101.tar.gz.incomplete'), mirror.body);
  expect((await openDataset('food-101')).train).toHaveLength(2);
  expect(mirror.asked).toHaveLength(1);
});

test('a damaged or missing archive is refused, and nothing of it is kept', async () => {
  const mirror = await startMirror('food-101', FOOD);
  const { body } = mirror;
  mirror.body = Buffer.from('<html>Sign in</html>');
  await expect(openDataset('food-101')).rejects.toThrow(
    /food-101.tar.gz arrived damaged: its size or checksum is wrong/,
  );
  mirror.body = null;
  await expect(openDataset('food-101')).rejects.toThrow(/^The server has no food-101.tar.gz .*set TANDEM_DATA_MIRROR/);
  expect(existsSync(cached('food-101'))).toBe(false);
  mirror.body = body;
  expect((await openDataset('food-101')).train).toHaveLength(2);
});

test('nothing is unpacked outside the folder: by an absolute path, through a link, or by going up', async () => {
  const outside = scratch({ 'mine.txt': 'mine' });
  await startMirror('food-101', [
    ...Object.entries(FOOD),
    ['top/link', '', { type: 'SymbolicLink', linkpath: outside }],
    ['top/link/mine.txt', 'theirs'],
    ['top/hard', '', { type: 'Link', linkpath: join(outside, 'mine.txt') }],
    ['top/hard', 'theirs'],
    [join(outside, 'absolute.txt'), 'theirs'],
    [`top/${join(outside, 'rooted.txt')}`, 'theirs'],
    ['top/pipe', '', { type: 'FIFO' }],
  ]);
  await openDataset('food-101');
  expect(lstatSync(cached('food-101/link')).isDirectory()).toBe(true);
  expect(existsSync(cached('food-101/pipe'))).toBe(false);

  await startMirror('imagenette', { 'top/../up.txt': 'theirs' });
  await expect(openDataset('imagenette')).rejects.toThrow(/imagenette2-320.tgz cannot be unpacked/);
  expect([existsSync(cached('up.txt')), existsSync(cached('imagenette'))]).toEqual([false, false]);
  expect([readdirSync(outside), readFileSync(join(outside, 'mine.txt'), 'utf8')]).toEqual([['mine.txt'], 'mine']);
});

test('a file that would make the archive grow beyond the limit is not written', async () => {
  await startMirror('food-101', [['top/huge.jpg', '', { size: 2 ** 29 }]]);
  await expect(openDataset('food-101')).rejects.toThrow(/food-101.tar.gz cannot be unpacked \(it grows to over 100/);
  expect(readdirSync(cached('food-101.partial'))).toEqual([]);
});
