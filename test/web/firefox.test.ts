// Firefox as it comes, and with resistFingerprinting, under which a canvas gives stripes.

import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { launchFirefox } from '../support/browser/firefox.ts';
import { succeeds } from '../support/command.ts';
import { newFolder, readJson } from '../support/folders.ts';
import { runCommandsHere } from '../support/in-process.ts';
import { describeWith } from '../support/needs.ts';
import { expectClose } from '../support/oracle.ts';
import { ROOT } from '../support/paths.ts';
import { scratch, shapeFiles } from '../support/scratch.ts';
import { testDecoding } from './data/harness/decoding.ts';
import { bundle } from './data/harness/tab.ts';

runCommandsHere();

const SETTINGS = { model: 'squeezenet1.1', size: 32, epochs: 2, 'batch-size': 8, optimizer: 'sgd', lr: 0.001 };

/** A BMP, an AVIF, or a JPEG whose frame has four components. */
const needsCanvas = (bytes) => /^424d|^.{8}6674797061766966|^ffd8(..)*?ffc[02]001408.{8}04/.test(bytes.toString('hex'));

/** In the page. It gives the images as a chosen folder does, trains, and gives the stored run's log. */
async function train(files) {
  const until = async (find) => {
    for (let tries = 0; tries < 1200; tries++) {
      const failure = document.querySelector('.notice.error');
      if (failure) throw new Error(failure.textContent);
      if (find()) return find();
      await new Promise((resolve) => setTimeout(resolve, 50));
    }
    throw new Error(`${find} stays false in: ${document.body.textContent}`);
  };
  const chosen = Object.entries(files).map(([path, text]) => {
    const file = new File([Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0))], path.split('/').at(-1));
    return Object.defineProperty(file, 'webkitRelativePath', { value: `shapes/${path}` });
  });
  const input = await until(() => document.querySelector('input[webkitdirectory]'));
  Object.defineProperty(input, 'files', { value: chosen }).dispatchEvent(new Event('change', { bubbles: true }));

  const buttons = () => [...document.querySelectorAll('button:enabled')];
  (await until(() => buttons().find((button) => button.textContent === 'Start'))).click();
  await until(() => document.querySelector('#train .row [role=status]').textContent.startsWith('Finished'));
  const result = (request) =>
    new Promise((resolve) => request.addEventListener('success', () => resolve(request.result)));
  const database = await result(indexedDB.open('tandem'));
  const [run] = await result(database.transaction('runs').objectStore('runs').getAll());
  return run.training.progress.log;
}

describeWith(['firefox'], 'Firefox', () => {
  let [harness, files, expected] = [];
  beforeAll(async () => {
    harness = await bundle(await import('vite'));
    files = await shapeFiles('', 10);
    const [flags, out] = [Object.entries(SETTINGS).flatMap(([name, value]) => [`--${name}`, value]), newFolder()];
    await succeeds(['train', scratch(files), ...flags, '--device', 'cpu', '--workers', 0, '--out', out]);
    expected = readJson(out, 'log.json');
  });

  describe.each([false, true])('with resistFingerprinting %s', (resists) => {
    let firefox = null;
    beforeAll(async () => {
      firefox = await launchFirefox(
        { harness, page: join(ROOT, 'dist/web') },
        { 'privacy.resistFingerprinting': resists },
      );
    });
    afterAll(() => firefox?.close());

    test('a canvas gives back what was drawn only without it', async () => {
      const blank = () => [...new OffscreenCanvas(4, 4).getContext('2d').getImageData(0, 0, 4, 4).data];
      expect((await firefox.evaluate(blank)).some(Boolean)).toBe(resists);
    });

    testDecoding((...given) => firefox.evaluate(...given), resists ? needsCanvas : undefined);

    test("the page trains on wasm, to the command line's losses", async () => {
      const query = new URLSearchParams({ ...SETTINGS, pretrained: false, backend: 'wasm' });
      await firefox.goto(`/page/?${query}`);
      const encoded = Object.entries(files).map(([path, bytes]) => [path, bytes.toString('base64')]);
      const log = await firefox.evaluate(train, Object.fromEntries(encoded));
      const losses = (rows) => rows.flatMap(({ loss, valLoss }) => [loss, valLoss]);
      expectClose(losses(log), losses(expected), { relative: 1e-3 });
    });

    test.runIf(resists)('the webcam is refused, with the way to allow it', async () => {
      const openWebcam = async () => {
        [...document.querySelectorAll('button')].find((button) => button.textContent === 'Use the webcam')?.click();
        return document.querySelector('.notice.error')?.textContent;
      };
      await expect.poll(() => firefox.evaluate(openWebcam), { timeout: 60_000 }).toMatch(/webcam.*exemptedDomains/);
    });
  });
});
