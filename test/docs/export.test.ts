// The manual's tfjs snippet, as it is printed.

import { readdirSync, symlinkSync } from 'node:fs';
import { basename, join } from 'node:path';
import esbuild from 'esbuild';
import { expect, test } from 'vitest';
import { hosted, visit } from '../support/browser/visit.ts';
import { jsonOf, succeeds } from '../support/command.ts';
import { runCommandsHere } from '../support/in-process.ts';
import { blocksOf } from '../support/manual.ts';
import { describeWith, IS_THOROUGH } from '../support/needs.ts';
import { DATA, ROOT } from '../support/paths.ts';
import { scratch } from '../support/scratch.ts';

runCommandsHere();

const MODEL = ['timm/resnet18.a1_in1k', '--size', 32];
const AWKWARD = /16-bit|alpha|can-opener/;

describeWith(['tensorflow', 'data', 'weights', 'browser'], "the manual's tfjs snippet", () => {
  test("gives predict's probabilities, for transparent, turned and 16-bit images too", async () => {
    const root = scratch({ 'index.html': '' });
    symlinkSync(join(DATA, 'real-files/images'), join(root, 'images'));
    await succeeds(['export', ...MODEL, '--format', 'tfjs', '--pixels', '--out', join(root, 'model')]);
    const { code } = blocksOf('export.md').find(({ language }) => language === 'js');
    await esbuild.build({
      stdin: { contents: code, resolveDir: ROOT },
      bundle: true,
      format: 'esm',
      outfile: join(root, 'app.js'),
    });
    const { page } = await visit('', { url: await hosted(root) });

    const names = readdirSync(join(root, 'images')).filter((name) => IS_THOROUGH || AWKWARD.test(name));
    const expected = await jsonOf(['predict', ...MODEL, ...names.map((name) => join(root, 'images', name))]);
    expect(expected.length).toBeGreaterThan(2);
    for (const { file, predictions } of expected) {
      const classify = `async (image) => (await import('./app.js')).classify(await (await fetch(image)).blob())`;
      const all = await page.evaluate(`(${classify})('images/${basename(file)}')`);
      for (const { index, label, probability } of predictions) {
        expect(all[index].label).toBe(label);
        expect(Math.abs(all[index].probability - probability), file).toBeLessThan(0.02);
      }
    }
  });
});
