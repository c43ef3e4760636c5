import { execFileSync } from 'node:child_process';
import {
  linkSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  statSync,
  symlinkSync,
  truncateSync,
  utimesSync,
  writeFileSync,
} from 'node:fs';
import { readdir, statfs, writeFile } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { afterEach, beforeEach, describe, expect, test, vi } from 'vitest';
import { terminal } from '../../node/cli/terminal/terminal.ts';
import { openDataset } from '../../node/host/data/datasets.ts';
import { withKeptIndex } from '../../node/host/data/kept-index.ts';
import { KeptFile } from '../../node/host/system/kept-file.ts';
import { readDataset } from '../../src/data/formats.ts';
import { readList } from '../../src/data/lists/lists.ts';
import { scratch } from '../support/scratch.ts';

vi.mock('node:fs/promises', async (original) => {
  const real = await original();
  return { ...real, readdir: vi.fn(real.readdir), statfs: vi.fn() };
});

let cache = '';
beforeEach(() => {
  cache = scratch();
  vi.stubEnv('TANDEM_CACHE', cache);
  statfs.mockResolvedValue({ type: 0xef53 });
});
afterEach(() => {
  vi.unstubAllEnvs();
  vi.restoreAllMocks();
});

describe('a folder scan', () => {
  const elsewhere = scratch({ 'x.jpg': '' });
  const root = scratch({ 'a/0.jpg': '', 'b/0.jpg': '', 'b/plain': '' });
  for (const name of ['a', 'b']) {
    for (let i = 1; i < 5050; i++) linkSync(join(root, name, '0.jpg'), join(root, name, `${i}.jpg`));
  }
  symlinkSync(join(elsewhere, 'x.jpg'), join(root, 'b/link.jpg'));

  /** Opens the data as if so many seconds after `a` last changed, and tells which class folders were listed. */
  async function open(seconds = 100, data = root, options = {}) {
    vi.spyOn(Date, 'now').mockReturnValue(statSync(join(root, 'a')).ctimeMs + 1000 * seconds);
    readdir.mockClear();
    const { train } = await openDataset(data, options);
    const listed = readdir.mock.calls.map(([path]) => basename(path)).filter((name) => name.length === 1);
    return { files: Array.from(train, ({ file }) => file.slice(root.length + 1)), listed };
  }

  test('is kept outside the data, for class folders and for a list', async () => {
    const first = await open();
    expect([first.files.length, first.listed]).toEqual([10_101, ['a', 'b']]);
    expect(await open()).toEqual({ ...first, listed: [] });
    const list = join(scratch({ 'x.txt': 'a/1.jpg 0\nb/2.jpg 1' }), 'x.txt');
    await open(100, list, { root });
    expect(await open(100, list, { root })).toEqual({ files: ['a/1.jpg', 'b/2.jpg'], listed: [] });
    expect([readdirSync(root), readdirSync(join(cache, 'folders')).length]).toEqual([['a', 'b'], 2]);
  });

  test('is made again of a folder that has changed, even with its time put back', async () => {
    utimesSync(join(root, 'a'), 1, 1);
    await open();
    renameSync(join(root, 'a/7.jpg'), join(root, 'a/z.jpg'));
    utimesSync(join(root, 'a'), 1, 1);
    const { files, listed } = await open();
    expect([files.includes('a/7.jpg'), files.includes('a/z.jpg'), listed]).toEqual([false, true, ['a']]);
    expect((await open()).listed).toEqual([]);
  });

  test('does not vouch for where links lead, or for what files hold', async () => {
    await open();
    rmSync(join(elsewhere, 'x.jpg'));
    writeFileSync(join(root, 'b/plain'), 'GIF89a');
    const { files, listed } = await open();
    expect([files.includes('b/link.jpg'), files.includes('b/plain'), listed]).toEqual([false, true, []]);
  });

  test('is not kept of a folder that has just changed, of a mounted bucket, or of little data', async () => {
    await open(1);
    await open(100, scratch({ 'a/1.jpg': '', 'b/1.jpg': '' }));
    statfs.mockResolvedValue({ type: 0x65735546 });
    await open();
    expect(readdirSync(cache)).toEqual([]);
  });

  test('goes on, with a warning, where the cache cannot be written', async () => {
    const warn = vi.spyOn(terminal, 'warn').mockImplementation(() => {});
    writeFileSync(join(cache, 'folders'), '');
    expect((await open()).files).toHaveLength(10_101);
    expect(warn.mock.calls).toEqual([[expect.stringMatching(/list of files in .* cannot be kept.*TANDEM_CACHE/)]]);
  });
});

describe("a large data set's index", () => {
  const elsewhere = scratch({ 'x.jpg': '' });
  const root = scratch({ 'a/0.jpg': '', 'é/0.jpg': '', 'links/0.jpg': '', 'classes.txt': 'cat\ndog\n' });
  const names = ['a', 'é'].flatMap((folder) => Array.from({ length: 5050 }, (_, at) => `${folder}/${at}.jpg`));
  for (const name of names) if (!name.endsWith('/0.jpg')) linkSync(join(root, 'a/0.jpg'), join(root, name));
  symlinkSync(join(elsewhere, 'x.jpg'), join(root, 'links/x.jpg'));
  const lines = [...names, 'A/5.JPG', 'links/x.jpg', 'later/1.jpg'].map((name, at) => `${name} ${at % 2}\n`);
  writeFileSync(join(root, 'train.txt'), lines.join(''));
  writeFileSync(join(root, 'val.txt'), 'links/0.jpg 1');

  /** Also tells whether the reader ran. */
  async function open(options = {}) {
    vi.spyOn(Date, 'now').mockReturnValue(statSync(root).ctimeMs + 100_000);
    const reader = vi.fn((files) => readDataset(files, root, options));
    const { train, val, ...rest } = await withKeptIndex(root, options, reader);
    return { content: { ...rest, train: [...train], val: [...val] }, isRead: reader.mock.calls.length > 0 };
  }

  test.each([{}, { multiLabel: true }])('is given back whole, with %j', async (options) => {
    await open({ multiLabel: false });
    const first = await open(options);
    expect([first.isRead, first.content.train.length, first.content.problems.length]).toEqual([true, 10_102, 1]);
    expect(await open(options)).toEqual({ ...first, isRead: false });
  });

  test('is not kept for a list that comes through a pipe', async () => {
    const pipe = join(scratch(), 'pipe');
    execFileSync('mkfifo', [pipe]);
    vi.spyOn(Date, 'now').mockReturnValue(statSync(root).ctimeMs + 100_000);
    const written = writeFile(pipe, lines.join(''));
    const dataset = await withKeptIndex(pipe, { root }, (files) => readList(files, pipe, { root }));
    await written;
    expect([dataset.train.length, readdirSync(cache)]).toEqual([10_102, ['folders']]);
  });

  test.each(
    Object.entries({
      'a label in the list': () => {
        const { atime, mtime } = statSync(join(root, 'train.txt'));
        writeFileSync(join(root, 'train.txt'), lines.with(0, 'a/0.jpg 1\n').join(''));
        utimesSync(join(root, 'train.txt'), atime, mtime);
      },
      "a class's name": () => writeFileSync(join(root, 'classes.txt'), 'cat\nfox\n'),
      "an image's name": () => renameSync(join(root, 'é/7.jpg'), join(root, 'é/z.jpg')),
      'where a link leads': () => rmSync(join(elsewhere, 'x.jpg')),
      'a folder that was missing': () => {
        mkdirSync(join(root, 'later'));
        writeFileSync(join(root, 'later/1.jpg'), '');
      },
    }),
  )('is made again after a change of %s', async (_, change) => {
    const before = await open();
    change();
    const after = await open();
    expect([after.isRead, isDeepStrictEqual(after.content, before.content)]).toEqual([true, false]);
    expect((await open()).isRead).toBe(false);
  });
});

describe('a kept scan', () => {
  const kept = (key = 0) => new KeptFile('kind', [key], 'list');
  const stored = () => readdirSync(join(cache, 'kind')).map((name) => join(cache, 'kind', name));

  test('that is cut or altered anywhere is not used', async () => {
    await kept().write(Uint8Array.of(1, 2, 3, 4, 5));
    const [file] = stored();
    const whole = readFileSync(file);
    expect([...new Uint8Array((await kept().read()).buffer)]).toEqual([1, 2, 3, 4, 5]);
    for (const at of whole.keys()) {
      for (const damaged of [whole.subarray(0, at), whole.with(at, ~whole[at]), Buffer.alloc(at)]) {
        writeFileSync(file, damaged);
        expect(await kept().read()).toBeUndefined();
      }
    }
  });

  test('may be written by many at once, and is scanned by one of those that wait', async () => {
    const warn = vi.spyOn(terminal, 'warn');
    vi.spyOn(terminal, 'note').mockImplementation(() => {});
    await Promise.all([1, 2, 3, 4].map((value) => kept().write(Buffer.alloc(2 ** 20, value))));
    expect([new Set(await kept().read()).size, stored().length, warn.mock.calls]).toEqual([1, 1, []]);
    const scan = vi.fn(async () => Uint8Array.of(7));
    const results = await Promise.all([1, 2, 3].map(() => kept(1).orElse(scan)));
    expect([results.map(([value]) => value), scan.mock.calls.length]).toEqual([[7, 7, 7], 1]);
  });

  test('makes room by those used longest ago', async () => {
    for (let key = 0; key < 100; key++) await kept(key).write(Uint8Array.of(key));
    for (const file of stored()) utimesSync(file, 1, 1000 + readFileSync(file)[0]);
    await kept(0).read();
    await kept(100).write(Uint8Array.of(100));
    expect([stored().length, (await kept(0).read())?.[0], await kept(1).read()]).toEqual([100, 0, undefined]);
    const large = stored().find((file) => readFileSync(file)[0] === 2);
    truncateSync(large, 2 ** 30);
    utimesSync(large, 1, 1);
    rmSync(stored().find((file) => file !== large));
    await kept(100).write(Uint8Array.of(100));
    expect(stored()).not.toContain(large);
  });
});
