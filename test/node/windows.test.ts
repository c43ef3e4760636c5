// On a described Windows.

import { lstatSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeEach, describe, expect, test, vi } from 'vitest';
import { terminal } from '../../node/cli/terminal/terminal.ts';
import { openDataset } from '../../node/host/data/datasets.ts';
import { pictureFiles } from '../../node/host/data/image-files.ts';
import { claimDestination } from '../../node/host/run/destination.ts';
import { RunFolder } from '../../node/host/run/folder.ts';
import { isLive } from '../../node/host/run/liveness.ts';
import { download } from '../../node/host/system/download.ts';
import { replaceFile } from '../../node/host/system/files.ts';
import { inTurn } from '../../node/host/system/lock.ts';
import { hubFile } from '../../node/host/weights/hub.ts';
import { dataPath, splitPath } from '../../src/data/files.ts';
import { Finder } from '../../src/data/lists/finder.ts';
import { shellWord } from '../../src/util/format.ts';
import { scratch, shapeFiles } from '../support/scratch.ts';
import { held } from '../support/windows.ts';
import { startServer } from '../web/data/harness/server.ts';

const onPause = vi.hoisted(() => vi.fn());

vi.mock('../../src/util/platform.ts', () => ({ isWindows: () => true }));
vi.mock('koffi', async () => ({ default: (await import('../support/windows.ts')).windowsKoffi }));
vi.mock('node:fs/promises', async (real) => (await import('../support/windows.ts')).windowsFiles(await real()));
vi.mock('node:timers/promises', () => ({
  setTimeout: () => new Promise((resolve) => setImmediate(() => resolve(onPause()))),
}));

const textOf = (...path) => readFileSync(join(...path), 'utf8');

beforeEach(() => {
  held.clear();
  onPause.mockReset();
  for (const name of ['note', 'warn']) vi.spyOn(terminal, name).mockReset().mockReturnValue();
});

test('a download starts, and starts over where the server cannot continue it', async () => {
  const { url } = await startServer((_, response) => response.end('whole'));
  const folder = scratch({ 'second.incomplete': 'wh' });
  for (const name of ['first', 'second']) {
    await download({ url, label: name, size: 5 }, join(folder, name));
    expect(textOf(folder, name)).toBe('whole');
  }
});

test("the hub's cache does without symbolic links", async () => {
  const headers = { 'x-repo-commit': 'abc', etag: '"def"', 'content-length': 2 };
  const { url } = await startServer((_, response) => response.writeHead(200, headers).end('{}'));
  vi.stubEnv('HF_ENDPOINT', url).stubEnv('HF_HUB_CACHE', scratch()).stubEnv('HF_HUB_OFFLINE', '');
  const path = await hubFile('some/model', 'config.json');
  expect([lstatSync(path).isFile(), textOf(path)]).toEqual([true, '{}']);
  vi.stubEnv('HF_HUB_OFFLINE', '1');
  expect(await hubFile('some/model', 'config.json')).toBe(path);
});

describe('replacing a file', () => {
  test.each([
    ['waits for a virus scanner', 'viewer', () => held.clear()],
    ['does not wait for a reader to finish', 'reader', () => {}],
  ])('%s', async (_, holder, meanwhile) => {
    const folder = scratch({ last: 'old' });
    held.set(join(folder, 'last'), holder);
    onPause.mockImplementation(meanwhile);
    await replaceFile(join(folder, 'last'), 'new');
    expect([readdirSync(folder), textOf(folder, 'last')]).toEqual([['last'], 'new']);
  });

  test('that a viewer holds is an error for a checkpoint, and a warning for a log', async () => {
    const folder = await RunFolder.claim(scratch({ 'last.safetensors': 'old', 'log.json': 'old' }));
    for (const name of ['last.safetensors', 'log.json']) held.set(join(folder.path, name), 'viewer');
    await expect(folder.saveCheckpoint('last', Uint8Array.of(1))).rejects.toThrow(
      /last.safetensors is open in another/,
    );
    await folder.refresh('log.json', 'new');
    await folder.close();
    expect(terminal.warn.mock.calls.join()).toMatch(/log.json is open in another program/);
    expect(readdirSync(folder.path).map((name) => textOf(folder.path, name))).toEqual(['old', 'old', '']);
  });
});

test("--overwrite empties the log, and the run's folder is then locked and seen to be live", async () => {
  const out = scratch({ 'training.log': 'earlier\n' });
  expect(isLive(out)).toBe(false);
  const folder = await claimDestination({ out, existing: 'replace' }, {}, 0);
  await folder.log('later');
  expect(textOf(out, 'training.log')).toMatch(/^\S+ +later\n$/);
  expect(isLive(out)).toBe(true);
  await expect(RunFolder.claim(out)).rejects.toThrow('Another run is writing');
  await folder.close();
  expect(isLive(out)).toBe(false);
});

test('work under one lock is done in turn', async () => {
  const [lock, events] = [join(scratch(), 'lock'), []];
  const work = async () => {
    events.push('begin');
    if (events.length === 1) await vi.waitFor(() => expect(onPause).toHaveBeenCalled());
    events.push('end');
  };
  await Promise.all([inTurn(lock, 'work', work), inTurn(lock, 'work', work)]);
  expect(events).toEqual(['begin', 'end', 'begin', 'end']);
});

describe('paths', () => {
  test('with backslashes lead to a list, to the images beside it, and to a folder to predict', async () => {
    const files = await shapeFiles('', 2);
    const lines = Object.keys(files).map((path) => `${path} ${path.split('/')[0]}\n`);
    const root = scratch({ ...files, 'train.txt': lines.join('') });
    const typed = root.replaceAll('/', '\\');
    expect((await openDataset(`${typed}\\train.txt`)).train.at(0).file).toBe(`${root}/cross/0.png`);
    expect(await pictureFiles([`${typed}\\disc\\`])).toEqual([`${root}/disc/0.png`, `${root}/disc/1.png`]);
  });

  test.each(['D:/', '//server/share/'])('from %s are absolute', async (root) => {
    const folders = { [root]: ['folder', 'cats'], [`${root}cats`]: ['file', 'tom.jpg'] };
    const list = async (path) => [{ kind: folders[path][0], name: folders[path][1] }];
    expect(await new Finder({ list }, 'C:/lists').find(`${root}cats/tom.jpg`, 'file')).toBe(`${root}cats/tom.jpg`);
    expect([dataPath(root.replaceAll('/', '\\')), splitPath(`${root}train.txt`).folder]).toEqual([root, root]);
  });
});

test.each([
  ['runs/cats', 'runs/cats'],
  ["C:\\Ann's photos", `"C:\\Ann's photos"`],
  ['D:\\my data\\', '"D:\\my data\\\\"'],
  ['0,1', '"0,1"'],
])('a printed command has %s as %s', (text, word) => expect(shellWord(text)).toBe(word));
