// The `js` export, away from the checkout.

import { execFileSync } from 'node:child_process';
import { cpSync, mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import esbuild from 'esbuild';
import { build } from 'vite';
import { beforeAll, expect, test } from 'vitest';
import { hosted, visit } from '../support/browser/visit.ts';
import { jsonOf, refuses, succeeds } from '../support/command.ts';
import { runCommandsHere } from '../support/in-process.ts';
import { describeWith } from '../support/needs.ts';
import { DATA, ROOT } from '../support/paths.ts';
import { scratch } from '../support/scratch.ts';

runCommandsHere();

const [ID, SIZE] = ['timm/resnet18.a1_in1k', ['--size', 96]];

describeWith(['tensorflow', 'data', 'weights'], 'the js export', () => {
  let [project, folder, images, expected] = [];
  beforeAll(async () => {
    project = scratch({ 'package.json': '{"type": "module"}' });
    folder = join(project, 'node_modules/image-classifier');
    await succeeds(['export', ID, ...SIZE, '--format', 'js', '--out', folder]);
    for (const name of Object.keys(JSON.parse(readFileSync(join(folder, 'package.json'))).dependencies))
      symlinkSync(join(ROOT, 'node_modules', name), join(project, 'node_modules', name));
    images = readdirSync(join(DATA, 'real-files/images')).map((name) => join(DATA, 'real-files/images', name));
    expected = await jsonOf(['predict', ID, ...images, ...SIZE, '--top', 2]);
  });

  function expectPredictions(all, within) {
    expect(all).toHaveLength(expected.length);
    for (const [at, { file, predictions }] of expected.entries()) {
      const same = all[at].find(({ label, index }) => label === predictions[0].label && index === predictions[0].index);
      expect(Math.abs(same.probability - predictions[0].probability), file).toBeLessThan(within);
    }
  }

  test.each(['esm', 'cjs'])('bundled by esbuild as %s, it runs in Node', async (format) => {
    const contents = `import { load } from 'image-classifier';
      load().then((classifier) => classifier.predict(${JSON.stringify(images)})).then((all) => console.log(JSON.stringify(all)));`;
    const outfile = join(project, 'out', format === 'esm' ? 'app.mjs' : 'app.cjs');
    await esbuild.build({
      stdin: { contents, resolveDir: project },
      bundle: true,
      platform: 'node',
      format,
      outfile,
      logLevel: 'error',
    });
    expectPredictions(JSON.parse(execFileSync(process.execPath, [outfile], { timeout: 120_000 })), 1e-4);
  });

  test.each(['image-classifier', './node_modules/image-classifier/index.js'])(
    "%s gives predict's answers in Node, and lets it end",
    (name) => {
      const script = `
      import { load } from '${name}';
      const classifier = await load();
      const failure = await classifier.predict(['package.json']).catch(({ code, message }) => [code, message]);
      console.log(JSON.stringify([await classifier.predict(${JSON.stringify(images)}), classifier.classes.length, failure]));`;
      const printed = execFileSync(process.execPath, ['--input-type=module', '--eval', script], {
        cwd: project,
        timeout: 120_000,
      });
      const [all, classes, failure] = JSON.parse(printed);
      expectPredictions(all, 1e-4);
      expect([classes, ...failure]).toEqual([1000, 'invalid-data', expect.stringMatching(/^package.json is not/)]);
    },
  );

  const BUNDLERS = {
    async Vite(root, script) {
      writeFileSync(join(project, 'index.html'), `<script type="module">${script}</script>`);
      await build({
        root: project,
        configFile: false,
        logLevel: 'error',
        build: { outDir: root, reportCompressedSize: false },
      });
    },
    async esbuild(root, contents) {
      await esbuild.build({
        stdin: { contents, resolveDir: project },
        bundle: true,
        format: 'esm',
        outfile: join(root, 'app.js'),
      });
      writeFileSync(join(root, 'index.html'), '<script type="module" src="app.js"></script>');
      cpSync(join(folder, 'model.safetensors'), join(root, 'model.safetensors'));
    },
  };

  describeWith(['browser'], 'in Chromium', () => {
    test.each(Object.keys(BUNDLERS))(
      "bundled by %s, gives predict's answers for addresses and an <img>, in under 1 MB gzipped",
      async (bundler) => {
        expect(gzipSync(readFileSync(join(folder, 'index.js'))).length).toBeLessThan(1e6);
        const root = join(project, bundler);
        await BUNDLERS[bundler](root, `import { load } from 'image-classifier'; globalThis.load = load;`);
        mkdirSync(join(root, 'images'));
        for (const [at, file] of images.entries()) writeFileSync(join(root, 'images', String(at)), readFileSync(file));
        const { page } = await visit('', { url: await hosted(root) });
        const photograph = images.findIndex((file) => file.endsWith('progressive.jpg'));
        const [all, [ofElement]] = await page.evaluate(
          async ([count, photograph]) => {
            const classifier = await load();
            const element = Object.assign(new Image(), { src: `images/${photograph}` });
            return [
              await classifier.predict(Array.from({ length: count }, (_, at) => `images/${at}`)),
              await classifier.predict([element]),
            ];
          },
          [images.length, photograph],
        );
        expectPredictions(all, 0.01);
        expect(ofElement).toEqual(all[photograph]);
      },
    );
  });

  test('in int8 it is under a third of the size, and says what that costs', { tags: ['thorough'] }, async () => {
    const [out, data] = [scratch(), join(DATA, 'imagenet-mini/val.txt')];
    const { stdout } = await succeeds([
      'export',
      ID,
      ...SIZE,
      '--format',
      'js',
      '--weights',
      'int8',
      '--data',
      data,
      '--out',
      out,
    ]);
    const [narrow, full] = [out, folder].map((each) => join(each, 'model.safetensors'));
    expect(readFileSync(narrow).length).toBeLessThan(readFileSync(full).length / 3);
    const { loss } = await jsonOf(['eval', narrow, data]);
    expect(Number(/The loss is ([\d.]+) and/.exec(stdout)[1])).toBeCloseTo(loss, 3);
    await refuses(['export', ID, '--format', 'tfjs', '--weights', 'int8', '--out', out], /fp32 only/);
  });
});
