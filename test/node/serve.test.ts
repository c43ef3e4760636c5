import { once } from 'node:events';
import { closeSync, openSync, renameSync, symlinkSync, writeFileSync } from 'node:fs';
import { createServer, request } from 'node:http';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { afterAll, expect, onTestFinished, test } from 'vitest';
import { RunFolder } from '../../node/host/run/folder.ts';
import { diskFiles } from '../../node/host/system/files.ts';
import { tryLock } from '../../node/host/system/libc.ts';
import { startServer } from '../../node/serve/server.ts';
import { readDataset } from '../../src/data/formats.ts';
import { SERVED_INDEX } from '../../src/report/served.ts';
import { refuses, tandem } from '../support/command.ts';
import { scratch } from '../support/scratch.ts';

const NAMES = ['two words', '100%', '%2e%2e', '#1?', 'crème brûlée', '<img src=x onerror=alert(1)>'];
const ARGS = JSON.stringify({ model: 'resnet18', epochs: 3, run: { device: 'a CPU' } });
const ROW = {
  epoch: 1,
  step: 2,
  lr: 1,
  loss: 1,
  top1: 1,
  valLoss: 1,
  valTop1: 1,
  valTop5: null,
  imagesPerSecond: 1,
  seconds: 1,
};
const DEEP = 'a/b/50% #é';

// Under a hidden folder, as a cache is.
const FILES = {
  'site/index.html': '<title>Tandem</title>',
  'site/assets/main.js': '',
  'site/assets/kernels.wasm': '',
  'secret.txt': 'secret',
  'photos-private/secret.png': 'secret',
  'elsewhere/args.json': ARGS,
  'elsewhere/best.safetensors': 'secret',
  'photos/.env': 'secret',
  'photos/page.html': '<title>Mine</title>',
  ...Object.fromEntries(NAMES.map((name) => [`photos/${name}/${name}.png`, name])),
  'other/photos/': '',
  'runs/notes.txt': 'secret',
  'runs/loose/best.safetensors': 'secret',
  'runs/foreign/args.json': '{"lr": 1}',
  'runs/linked/args.json': ARGS,
  'runs/linked/log.json': '[{',
  [`runs/${DEEP}/args.json`]: ARGS,
  [`runs/${DEEP}/log.json`]: JSON.stringify([ROW]),
  [`runs/${DEEP}/best.safetensors`]: 'the best',
};
const root = join(
  scratch(Object.fromEntries(Object.entries(FILES).map(([path, text]) => [`.in/${path}`, text]))),
  '.in',
);
const at = (path) => join(root, path);
for (const [link, target] of Object.entries({
  'photos/out.png': 'secret.txt',
  'photos/out': 'photos-private',
  'photos/100%/alias.png': 'photos/two words/two words.png',
  'runs/out': 'elsewhere',
  'runs/linked/best.safetensors': 'elsewhere/best.safetensors',
  'runs/linked/last.safetensors': 'runs/notes.txt',
})) {
  symlinkSync(at(target), at(link));
}

const OPTIONS = { site: at('site'), data: [], host: '127.0.0.1', port: 0, allowedHosts: [] };
const server = await startServer({
  ...OPTIONS,
  runs: at('runs'),
  data: [at('photos'), at('other/photos')],
  allowedHosts: ['Proxy.test'],
});
afterAll(() => server.close());

/** Sends the path as it is written, which `fetch` would tidy. */
async function ask(path, options = {}, { port } = server.address()) {
  const sent = request({ host: '127.0.0.1', port, path: `/${path}`, agent: false, ...options }).end();
  const [response] = await once(sent, 'response');
  return { status: response.statusCode, headers: response.headers, text: String(await buffer(response)) };
}
const json = async (...given) => JSON.parse((await ask(...given)).text);
const encoded = (path) => path.split('/').map(encodeURIComponent).join('/');

test('the site is served with its types, and may run', async () => {
  const page = await ask('?model=resnet18');
  expect(page).toMatchObject({
    text: FILES['site/index.html'],
    headers: { 'content-type': 'text/html; charset=utf-8' },
  });
  expect(page.headers).not.toHaveProperty('content-security-policy');
  expect((await ask('assets/main.js')).headers['content-type']).toMatch(/^text\/javascript/);
  expect((await ask('assets/kernels.wasm')).headers['content-type']).toBe('application/wasm');
});

test('a checkpoint that is replaced meanwhile arrives as one whole version', async () => {
  const runs = scratch({ 'args.json': ARGS });
  const own = await startServer({ ...OPTIONS, runs });
  const versions = ['a'.repeat(100), 'b'.repeat(3000)];
  let [saves, next] = [0];
  (function save() {
    writeFileSync(join(runs, 'new'), versions[saves++ % 2]);
    renameSync(join(runs, 'new'), join(runs, 'last.safetensors'));
    next = setImmediate(save);
  })();
  onTestFinished(() => {
    clearImmediate(next);
    own.close();
  });
  for (let count = 0; count < 40; count++)
    expect(versions).toContain((await ask('runs/last.safetensors', {}, own.address())).text);
});

test('the index lists the data sets and the runs', async () => {
  const run = { model: 'resnet18', epochs: 3, device: 'a CPU', isLive: false };
  expect(await json(SERVED_INDEX)).toEqual({
    datasets: [
      { name: 'photos', url: 'data/photos/' },
      { name: 'photos-2', url: 'data/photos-2/' },
    ],
    runs: [
      { ...run, name: DEEP, log: [ROW], checkpoints: { best: `runs/${encoded(DEEP)}/best.safetensors` } },
      { ...run, name: 'linked', log: [], checkpoints: {} },
    ],
  });
});

test('a data set with any names reads as it does from the disk, but for links that lead out', async () => {
  const files = { list: (path) => json(`data/${encoded(path)}/`) };
  const [served, onDisk] = [await readDataset(files, 'photos'), await readDataset(diskFiles, at('photos'))];
  expect(served.classes).toEqual(NAMES.toSorted());
  expect([...served.train].map(({ file }) => at(file))).toEqual(
    [...onDisk.train].map(({ file }) => file).filter((file) => !file.includes('/out/')),
  );
  expect(served.problems).toEqual(
    ['photos/out', 'photos/out.png'].map((file) => ({ file, problem: expect.stringContaining('leads out') })),
  );
  for (const name of NAMES) expect((await ask(encoded(`data/photos/${name}/${name}.png`))).text).toBe(name);
  expect((await ask('data/photos/100%25/alias.png')).text).toBe('two words');
  const { text } = await ask('data/photos/');
  for (const hidden of [root, '.env']) expect(text).not.toContain(hidden);
});

test("a user's file never runs as a page, and can be read in part", async () => {
  expect(await ask('data/photos/page.html', { headers: { range: 'bytes=7-10' } })).toMatchObject({
    status: 206,
    text: 'Mine',
    headers: {
      'content-type': 'application/octet-stream',
      'x-content-type-options': 'nosniff',
      'content-security-policy': expect.stringMatching(/^sandbox;/),
    },
  });
});

test.each([
  '../secret.txt',
  'assets/../../secret.txt',
  'assets',
  'data/',
  'data/photos/../secret.txt',
  'data/photos/%2e%2e/secret.txt',
  'data/photos/100%25%2f..%2f..%2fsecret.txt',
  'data/photos/..%5csecret.txt',
  'data/photos/page.html%00',
  'data/photos/.env',
  'data/photos/out.png',
  'data/photos/out/',
  'data/photos/out/secret.png',
  'runs/',
  'runs/notes.txt',
  'runs/linked/args.json',
  'runs/loose/best.safetensors',
  'runs/out/best.safetensors',
  'runs/linked/best.safetensors',
  'runs/linked/last.safetensors',
])('/%s is not served', async (path) => {
  expect(await ask(path)).toMatchObject({ status: 404, text: 'Nothing is served at this address.\n' });
});

test('it only reads, and refuses an address that cannot be decoded', async () => {
  expect(await ask('data/photos/page.html', { method: 'HEAD' })).toMatchObject({ status: 200, text: '' });
  for (const method of ['POST', 'PUT', 'DELETE']) {
    expect(await ask('data/photos/page.html', { method })).toMatchObject({
      status: 405,
      headers: { allow: 'GET, HEAD' },
    });
  }
  expect((await ask('data/photos/100%/')).status).toBe(400);
});

test.each([
  ['localhost:9000', 200],
  ['[::1]:9000', 200],
  ['proxy.TEST', 200],
  ['other.test', 403],
  ['localhost.other.test', 403],
  ['127.0.0.1.other.test:9000', 403],
])('the Host header %s gets %i', async (host, status) => {
  expect((await ask(SERVED_INDEX, { headers: { host } })).status).toBe(status);
});

test('it works under a sub-path of a proxy', async () => {
  const proxy = createServer(async ({ url }, response) =>
    response.end(url.startsWith('/sub/path/') ? (await ask(url.slice('/sub/path/'.length))).text : ''),
  ).listen(0, '127.0.0.1');
  onTestFinished(() => proxy.close());
  await once(proxy, 'listening');
  const get = (address) => fetch(new URL(address, `http://127.0.0.1:${proxy.address().port}/sub/path/`));
  const { runs, datasets } = await (await get(SERVED_INDEX)).json();
  expect(await (await get(runs[0].checkpoints.best)).text()).toBe('the best');
  expect(await (await get(datasets[0].url)).json()).toContainEqual({ kind: 'file', name: 'page.html' });
});

test('a run that is the served folder is followed from its start to its end', async () => {
  const path = join(scratch({ 'mine/': '' }), 'mine');
  const own = await startServer({ ...OPTIONS, runs: path });
  onTestFinished(() => own.close());
  const runs = async () => (await json(SERVED_INDEX, {}, own.address())).runs;
  expect(await runs()).toEqual([]);

  // An onlooker is caught in the act as the run starts.
  const onlooker = openSync(path, 'r');
  expect(tryLock(onlooker, 'shared')).toBe(true);
  setTimeout(() => closeSync(onlooker), 50);
  const folder = await RunFolder.claim(path);
  await folder.write('args.json', ARGS);
  expect(await runs()).toMatchObject([{ name: 'mine', isLive: true, log: [] }]);
  await expect(RunFolder.claim(path)).rejects.toThrow('Another run');

  await folder.saveCheckpoint('last', Buffer.from('the last'));
  await folder.close();
  const [run] = await runs();
  expect(run.isLive).toBe(false);
  expect((await ask(run.checkpoints.last, {}, own.address())).text).toBe('the last');
});

test.each([
  [{ site: at('photos') }, 'The page is not built'],
  [{ runs: at('nowhere') }, 'does not exist'],
  [{ data: [at('secret.txt')] }, 'is a file'],
])('mistake %# stops it from starting', async (given, message) => {
  await expect(startServer({ ...OPTIONS, ...given })).rejects.toThrow(message);
});

test('the command listens on loopback, and says how to reach it from elsewhere', async () => {
  const seen = {};
  const { stdout, stderr } = await tandem(
    ['serve', at('runs'), '--data', at('photos'), '--data', at('other'), '--port', 0],
    {
      onOutput(child, output) {
        seen.port ??= output.stdout.match(/^Page +http:\/\/127\.0\.0\.1:(\d+)\//)?.[1];
        if (!seen.port) return child.kill();
        seen.index ??= json(SERVED_INDEX, {}, seen).finally(() => child.kill());
      },
    },
  );
  expect(stdout, stderr).toContain(`ssh -L ${seen.port}:127.0.0.1:${seen.port} `);
  expect(await seen.index).toMatchObject({
    datasets: [{ name: 'photos' }, { name: 'other' }],
    runs: [{ name: DEEP }, { name: 'linked' }],
  });
});

test('the command says what to do when its port is taken', async () => {
  await refuses(['serve', '--port', server.address().port], /Port \d+ is taken.*--port/);
});
