import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { openDataset } from '../../../node/host/data/datasets.ts';
import { readPicture } from '../../../node/host/loader/decode.ts';
import { makeBatch } from '../../../src/data/batches/batches.ts';
import { fingerprint } from '../../../src/data/dataset.ts';
import { Samples } from '../../../src/data/samples.ts';
import { DEFAULTS } from '../../../src/settings/settings.ts';
import { describeWith } from '../../support/needs.ts';
import { spelledOut } from '../../support/samples.ts';
import { scratch, shapeFiles } from '../../support/scratch.ts';
import { useTab } from './harness/tab.ts';

const transform = {
  size: [16, 24],
  cropFraction: 0.9,
  interpolation: 'bicubic',
  augmentation: {
    ...DEFAULTS,
    cropArea: [0.3, 1],
    cropAspect: [0.75, 1.33],
    flip: 0.5,
    rotation: 20,
    colorJitter: 0.4,
  },
};
const requestFor = (samples) => ({ transform, size: 8, items: samples.map((sample, key) => ({ ...sample, key })) });

describeWith(['browser'], "the page's loader", () => {
  const tab = useTab();
  const load = (requests, options) =>
    tab.page.evaluate(async (given) => worker.load(proxy((await opening).source), ...given), [requests, options]);
  const generate = () =>
    tab.page.evaluate(async () => {
      globalThis.opening = openGenerated();
      return datasetOf(await opening);
    });

  test("the generated images are Node's, and give the same batches", async () => {
    vi.stubEnv('TANDEM_CACHE', scratch());
    onTestFinished(() => vi.unstubAllEnvs());
    const [inPage, inNode] = await Promise.all([generate(), openDataset('generated-shapes').then(spelledOut)]);
    const indexed = ({ classes, train, val }) => ({ classes, train: Samples.from(train), val: Samples.from(val) });
    expect(fingerprint(indexed(inPage))).toBe(fingerprint(indexed(inNode)));
    const requests = ({ train, val }) =>
      [train, val, val.toReversed()].map((samples) =>
        requestFor(samples.filter((_, i) => i % (samples.length / 8) === 3)),
      );
    const expected = await Promise.all(requests(inNode).map((request) => makeBatch(request, readPicture)));
    expect(await load(requests(inPage))).toEqual(expected);
  });

  test('images that are broken or gone are named and skipped', async () => {
    const folder = join(scratch({ ...(await shapeFiles('a. b/', 1)), 'a. b/ring/1.png': 'text' }), 'a. b');
    await tab.drop(folder);
    const { train } = await tab.page.evaluate(async () => datasetOf(await opening));
    rmSync(join(folder, 'disc/0.png'));
    const [{ weights, unreadable }] = await load([requestFor(train)]);
    expect([...weights]).toEqual([1, 0, 1, 0, 0, 0, 0, 0]);
    expect(unreadable).toEqual([
      { file: 'a. b/disc/0.png', problem: 'does not exist' },
      { file: 'a. b/ring/1.png', problem: 'is not a JPEG, PNG, WebP, GIF, BMP, TIFF, PPM, PGM, AVIF or HEIC image' },
    ]);
  });

  test('closing fails the requests under way', async () => {
    const { val } = await generate();
    await expect(load([requestFor(val.slice(0, 8))], { closesEarly: true })).rejects.toThrow('was closed');
  });

  test.each([
    ['cannot be loaded', 'missing.js', 'it could not be loaded'],
    ['dies', 'data:text/javascript,onmessage = () => { throw new Error("dead"); };', 'dead'],
  ])('a worker that %s fails its requests', async (_, script, reason) => {
    const { val } = await generate();
    await tab.page.workers()[0].evaluate((url) => {
      globalThis.Worker = new Proxy(Worker, { construct: (Real, [, options]) => new Real(url, options) });
    }, script);
    await expect(load([requestFor(val.slice(0, 8))])).rejects.toThrow(
      new RegExp(`loader stopped .*${reason}.* Reload`),
    );
  });
});
