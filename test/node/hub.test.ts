import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { readFileSync, readlinkSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { beforeEach, expect, onTestFinished, test, vi } from 'vitest';
import { terminal } from '../../node/cli/terminal/terminal.ts';
import { hubFile, hubRepository } from '../../node/host/weights/hub.ts';
import { scratch } from '../support/scratch.ts';

const CONTENT = Buffer.from('weights '.repeat(10_000));
const ETAG = createHash('sha256').update(CONTENT).digest('hex');
const COMMIT = 'c'.repeat(40);

async function listen(handle) {
  const server = createServer(handle).listen(0, '127.0.0.1');
  await once(server, 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}`;
}

/** A hub that, like the real one, sends downloads on to a storage host. */
async function startHub() {
  const hub = { asked: [], downloads: [], body: CONTENT, cutAt: undefined, isDown: false, busy: [], busyStorage: [] };
  const refuse = (response, statuses) => response.writeHead(statuses.shift(), { 'retry-after': 0 }).end();
  const storage = await listen((request, response) => {
    hub.downloads.push(request.headers);
    if (hub.busyStorage.length > 0) return refuse(response, hub.busyStorage);
    const from = Number(request.headers.range?.match(/\d+/)[0] ?? 0);
    response.writeHead(from ? 206 : 200, { 'content-length': hub.body.length - from });
    if (hub.cutAt) response.write(hub.body.subarray(from, hub.cutAt), () => setTimeout(() => response.destroy(), 200));
    else response.end(hub.body.subarray(from));
  });
  const endpoint = await listen((request, response) => {
    hub.asked.push(request.headers);
    if (hub.isDown) response.destroy();
    else if (hub.busy.length > 0) refuse(response, hub.busy);
    else if (request.url.startsWith('/old/'))
      response.writeHead(307, { location: '/owner/model/resolve/main/w.bin' }).end();
    else if (!request.url.startsWith('/owner/model/resolve/main/')) response.writeHead(401).end();
    else {
      const file = { 'x-repo-commit': COMMIT, 'x-linked-etag': `"${ETAG}"`, 'x-linked-size': CONTENT.length };
      response.writeHead(302, { location: `${storage}/blob`, ...file }).end();
    }
  });
  vi.stubEnv('HF_ENDPOINT', endpoint);
  return hub;
}

beforeEach(() => {
  for (const name of Object.keys(process.env).filter((key) => /^(HF_|HUGGING)|_proxy$/i.test(key)))
    vi.stubEnv(name, undefined);
  vi.stubEnv('HF_HOME', scratch({ token: 'from-file\n' }));
  return () => vi.unstubAllEnvs();
});

test("a file is cached as the hub's Python client caches it, and downloaded once", async () => {
  const hub = await startHub();
  const folder = join(process.env.HF_HOME, 'hub/models--owner--model');
  const [path, again] = await Promise.all([hubFile('owner/model', 'w.bin'), hubFile('owner/model', 'w.bin')]);
  expect([path, again]).toEqual([join(folder, 'snapshots', COMMIT, 'w.bin'), path]);
  expect(readlinkSync(path)).toBe(`../../blobs/${ETAG}`);
  expect(readFileSync(path).equals(CONTENT)).toBe(true);
  expect(readFileSync(join(folder, 'refs/main'), 'utf8')).toBe(COMMIT);
  expect(hub.downloads).toHaveLength(1);
});

test('a second file of the same commit is downloaded if need be, and else not asked after', async () => {
  const hub = await startHub();
  const { read } = hubRepository('owner/model');
  await read('w.bin');
  expect(CONTENT.equals(await read('x.bin'))).toBe(true);
  hub.asked.length = 0;
  expect(CONTENT.equals(await read('x.bin'))).toBe(true);
  expect(hub.asked).toEqual([]);
});

test('the token goes to the hub and not to its storage', async () => {
  const hub = await startHub();
  await hubFile('owner/model', 'w.bin');
  vi.stubEnv('HF_TOKEN', 'from-variable');
  await hubFile('owner/model', 'w.bin');
  expect([hub.asked[0].authorization, hub.asked.at(-1).authorization]).toEqual([
    'Bearer from-file',
    'Bearer from-variable',
  ]);
  expect(hub.downloads[0].authorization).toBeUndefined();
});

test('a renamed repository is followed, and a missing one is named', async () => {
  await startHub();
  expect(readFileSync(await hubFile('old/name', 'w.bin')).equals(CONTENT)).toBe(true);
  await expect(hubFile('owner/other', 'w.bin')).rejects.toThrow(/no w.bin in owner\/other.*HF_TOKEN/);
});

test('a download that is cut off continues from where it was', async () => {
  const hub = await startHub();
  hub.cutAt = 30_000;
  await expect(hubFile('owner/model', 'w.bin')).rejects.toThrow(/broke off.*Run the command again/);
  hub.cutAt = undefined;
  expect(readFileSync(await hubFile('owner/model', 'w.bin')).equals(CONTENT)).toBe(true);
  expect(hub.downloads.at(-1).range).toBe('bytes=30000-');
});

test('a busy hub or storage is asked again, five times, unless the file is cached', async () => {
  const hub = await startHub();
  hub.busy = Array(7).fill(503);
  await expect(hubFile('owner/model', 'w.bin')).rejects.toThrow(/status 503.*Try again later/);
  expect(hub.asked).toHaveLength(6);
  Object.assign(hub, { busy: [429, 500], busyStorage: [502, 429] });
  const path = await hubFile('owner/model', 'w.bin');
  expect([readFileSync(path).equals(CONTENT), hub.downloads.length]).toEqual([true, 3]);
  hub.busy = [429, 429];
  expect([await hubFile('owner/model', 'w.bin'), hub.busy]).toEqual([path, [429]]);
});

test('a damaged download is not kept', async () => {
  const hub = await startHub();
  hub.body = Buffer.alloc(CONTENT.length);
  await expect(hubFile('owner/model', 'w.bin')).rejects.toThrow(/checksum is wrong/);
  hub.body = Buffer.concat([CONTENT, CONTENT]);
  await expect(hubFile('owner/model', 'w.bin')).rejects.toThrow(/size or checksum is wrong/);
  hub.body = CONTENT;
  expect(readFileSync(await hubFile('owner/model', 'w.bin')).equals(CONTENT)).toBe(true);
});

test('offline, the cache is used and nothing is asked', async () => {
  const hub = await startHub();
  const path = await hubFile('owner/model', 'w.bin');
  hub.asked.length = 0;
  vi.stubEnv('HF_HUB_OFFLINE', 'Yes');
  expect(await hubFile('owner/model', 'w.bin')).toBe(path);
  await expect(hubFile('owner/other', 'w.bin')).rejects.toThrow(/not in the cache.*HF_HUB_OFFLINE/);
  expect(hub.asked).toEqual([]);
});

test('with the hub unreachable, the cache is used with a warning', async () => {
  const hub = await startHub();
  const path = await hubFile('owner/model', 'w.bin');
  hub.isDown = true;
  const warn = vi.spyOn(terminal, 'warn').mockImplementation(() => {});
  expect(await hubFile('owner/model', 'w.bin')).toBe(path);
  expect(warn).toHaveBeenCalledWith(expect.stringMatching(/cannot be reached.*Using the cached/));
  await expect(hubFile('owner/other', 'w.bin')).rejects.toThrow(/cannot be reached.*is not cached/);
});

test('a hub that refuses the connection is named', async () => {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  vi.stubEnv('HF_ENDPOINT', `http://127.0.0.1:${server.address().port}`);
  await once(server.close(), 'close');
  await expect(hubFile('owner/model', 'w.bin')).rejects.toThrow(/:\d+ cannot be reached \(.*ECONNREFUSED/);
});
