// The loader's threads. They run the built files, since a worker cannot load TypeScript.

import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { Worker } from 'node:worker_threads';
import sharp from 'sharp';
import { beforeAll, expect, onTestFinished, test, vi } from 'vitest';
import { withLoader } from '../../dist/node/host/loader/threads.js';
import { readPicture } from '../../node/host/loader/decode.ts';
import { makeBatch, prefetch } from '../../src/data/batches/batches.ts';
import { DEFAULTS } from '../../src/settings/settings.ts';
import { jsonOf, refuses } from '../support/command.ts';
import { scratch, shapePng } from '../support/scratch.ts';

const NAMES = ['a/0.jpg', 'a/1.png', 'b/żółć 😀.jpg', 'b/3.jpg', 'b/4.jpg'];
const TRANSFORM = {
  size: [9, 7],
  resize: [12, 12],
  cropFraction: 1,
  interpolation: 'bilinear',
  augmentation: DEFAULTS,
};

let root = '';
beforeAll(async () => {
  const files = {};
  for (const [index, name] of NAMES.entries()) {
    const png = await shapePng('ring', index);
    files[name] = name.endsWith('png') ? png : await sharp(png).jpeg().toBuffer();
  }
  root = scratch({ ...files, 'b/cut.jpg': files['a/0.jpg'].subarray(0, -50) });
});

function request(count, { first = 0, size = count, names = NAMES, transform = TRANSFORM } = {}) {
  const item = (key) => ({ file: join(root, names[key % names.length]), label: key % 7, key });
  return { transform, size, items: Array.from({ length: count }, (_, place) => item(first + place)) };
}

/** libvips keeps one reason for all threads, so that part of a problem may be another's. */
const plain = ({ pixels, places, unreadable, ...rest }) => ({
  ...rest,
  unreadable: unreadable.map(({ file, problem }) => [file, problem.split('(')[0]]),
  pixels: Buffer.from(pixels).toString('hex'),
  places: [...places],
});
const onOneThread = async (each) => plain(await makeBatch(each, (file) => readPicture(file)));

function watchWorkers() {
  const workers = [];
  const note = (worker) => workers.push(worker);
  process.on('worker', note);
  onTestFinished(() => process.off('worker', note));
  return workers;
}

test('threads that share a batch make what one thread does, with gaps and padding too', async () => {
  const requests = [
    request(50),
    request(37, { first: 50, size: 50, names: ['b/cut.jpg', ...NAMES, 'gone.jpg'] }),
    request(1),
    request(3, { names: ['gone.jpg'] }),
    request(0, { size: 4 }),
  ];
  const batches = [];
  await withLoader(3, async (loader) => {
    for await (const batch of prefetch(loader, requests)) batches.push(batch);
  });
  expect(batches.map(plain)).toEqual(await Promise.all(requests.map(onOneThread)));
  expect(batches[1].unreadable.slice(0, 2)).toEqual([
    { file: join(root, 'gone.jpg'), problem: 'does not exist' },
    { file: join(root, 'b/cut.jpg'), problem: expect.stringMatching(/^is a damaged JPEG/) },
  ]);
});

test('queued batches are made while the main thread is blocked', async () => {
  const post = vi.spyOn(Worker.prototype, 'postMessage');
  onTestFinished(() => post.mockRestore());
  await withLoader(2, async (loader) => {
    const loading = [0, 1, 2].map((step) => loader.load(request(20, { first: 20 * step })));
    const last = new Uint8Array(post.mock.lastCall[0].memory, 19 * 9 * 7 * 3, 9 * 7 * 3);
    const deadline = Date.now() + 60_000;
    while (!last.some(Boolean) && Date.now() < deadline)
      Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 5);
    expect(last.some(Boolean)).toBe(true);
    await Promise.all(loading);
  });
});

test('memory serves again, but not while a view of it is kept', async () => {
  // Padding makes these 19 MB each, for one image's work.
  const transform = { ...TRANSFORM, size: [224, 224], resize: [256, 256] };
  const large = (first) => request(1, { first, size: 128, transform });
  await withLoader(1, async (loader) => {
    const kept = (await loader.load(large(0))).pixels.subarray(0, 1000);
    const expected = kept.slice();
    const steps = 80;
    const requests = Array.from({ length: steps }, (_, step) => large(step + 1));
    const takeSteps = async () => {
      for await (const _ of prefetch(loader, requests)) await setTimeout(1);
    };
    // The pool first grows to as many batches as pass during a collection, which depends on the heap and the machine.
    await takeSteps();
    const before = process.memoryUsage.rss();
    await takeSteps();
    expect(kept).toEqual(expected);
    expect((process.memoryUsage.rss() - before) / (128 * 224 * 224 * 3)).toBeLessThan(steps / 3);

    const nothing = await loader.load(request(1, { size: 128, transform, names: ['gone.jpg'] }));
    expect(nothing.pixels.subarray(0, 300_000).some(Boolean)).toBe(false);
  });
});

test.each([
  ['is ended', (worker) => worker.terminate(), /A loader thread stopped \(exit status \d\)/],
  ['meets a fault', (worker) => worker.postMessage(null), /A loader thread stopped \(.*null/],
])('a thread that %s fails the batches under way and all later ones', async (_, harm, message) => {
  const workers = watchWorkers();
  await withLoader(2, async (loader) => {
    await loader.load(request(16));
    harm(workers[1]);
    await expect(Promise.all([loader.load(request(500)), loader.load(request(500))])).rejects.toThrow(message);
    await expect(loader.load(request(1))).rejects.toThrow(message);
  });
  expect(workers.map(({ threadId }) => threadId)).toEqual([-1, -1]);
});

test('tandem bench times the loader alone', async () => {
  const result = await jsonOf(['bench', '--loader', root, '--size', 16, '--seconds', 1, '--workers', 1]);
  expect(result.workers).toBe(1);
  expect(result.imagesPerSecond).toBeGreaterThan(0);
  expect(result.mainThreadSecondsPerImage).toBeLessThan(result.cpuSecondsPerImage);
  await refuses(['bench', '--workers', 2], /--workers is for timing the loader/);
});
