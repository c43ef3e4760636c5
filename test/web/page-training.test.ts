import { cpSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Uint8ArrayReader, ZipReader } from '@zip.js/zip.js/lib/zip-core-native.js';
import { expect, test } from 'vitest';
import { readRuntime } from '../../node/host/system/js-runtime.ts';
import { exportModel, trainedModel } from '../../src/export/export.ts';
import { classifierOf } from '../../src/inference/classifier.ts';
import { visit } from '../support/browser/visit.ts';
import { checkpointAt, jsonOf, succeeds } from '../support/command.ts';
import { describeWith, IS_THOROUGH } from '../support/needs.ts';
import { expectClose } from '../support/oracle.ts';
import { DATA } from '../support/paths.ts';
import { scratch, shapeFiles } from '../support/scratch.ts';

const HOSTILE = '<img src=x onerror=alert(1)>';
/** float32's, through a deep network. The page shows a probability to a tenth of a per cent. */
const [ROUNDING, SHOWN_DIGITS] = [2e-5, 5e-4 + 2e-5];
/** A browser cannot decode a JPEG at a fraction of its size, so the command must not either. */
const FULL_SIZE = 'reduced-decode=false';
const ON_CPU = ['--device', 'cpu'];
const logOf = (file) => checkpointAt(file).training.progress.log;

/** Fifteen photographs of each of three dishes, one of them under a name that is not for a page to run. */
function someDishes() {
  const [from, to] = [join(DATA, 'food-101-mini/images'), join(scratch(), 'three dishes')];
  for (const [dish, name] of [
    ['baklava', 'baklava'],
    ['beet_salad', HOSTILE],
    ['bibimbap', 'bibimbap'],
  ]) {
    for (const file of readdirSync(join(from, dish)).slice(0, 15)) cpSync(join(from, dish, file), join(to, name, file));
  }
  return to;
}

/** Runs the command that the page shows, on the same images. */
async function runShownCommand(page, data, ...more) {
  const flags = (await page.locator('.command code').textContent()).match(/ (--.*)/)[1].split(' ');
  const out = scratch();
  await succeeds(['train', data, ...flags, ...ON_CPU, '--out', out, ...more], { env: { HF_HUB_OFFLINE: '1' } });
  return out;
}

function expectSameLosses(actual, expected) {
  expect(actual.map(({ step, lr }) => [step, lr])).toEqual(expected.map(({ step, lr }) => [step, lr]));
  for (const [epoch, { loss }] of expected.entries()) {
    expectClose([actual[epoch].loss], [loss], { relative: ROUNDING });
  }
}

/** The page's exports are those that the command line makes of the best weights, to the byte. */
async function expectSameExports(download, best) {
  const weights = checkpointAt(best);
  const trained = trainedModel(classifierOf(weights));
  for (const [format, title] of Object.entries({ js: 'JavaScript', onnx: 'ONNX', tfjs: 'tfjs' })) {
    const file = await download(`Download ${title}`);
    expect(file).toMatch(new RegExp(`three-dishes.*-${format}\\.zip$`));
    const zip = new Uint8ArrayReader(new Uint8Array(readFileSync(file)));
    const entries = await new ZipReader(zip, { useWebWorkers: false }).getEntries();
    const { files } = await exportModel(trained, format, { readRuntime });
    expect(entries.map(({ filename }) => filename)).toEqual([...files.keys()]);
    for (const entry of entries) {
      expect(Buffer.from(await entry.arrayBuffer()).equals(files.get(entry.filename)), entry.filename).toBe(true);
    }
  }
}

async function expectSamePredictions({ page, choose }, checkpoint) {
  const photographs = ['n01440764_tench.JPEG', ...readdirSync(join(DATA, 'imagenet-mini/images')).slice(5, 7)];
  const files = photographs.map((name) => join(DATA, 'imagenet-mini/images', name));
  for (const { file, predictions } of await jsonOf(['predict', checkpoint, ...files, ...ON_CPU])) {
    await choose('Choose an image', file);
    const shown = page.getByRole('list', { name: 'Predictions' }).locator('span');
    await shown.first().waitFor();
    const texts = await shown.allTextContents();
    expect(texts[0]).toBe(predictions[0].label);
    const probabilities = predictions.map(({ label }) => Number.parseFloat(texts[texts.indexOf(label) + 1]) / 100);
    expectClose(
      probabilities,
      predictions.map(({ probability }) => probability),
      { absolute: SHOWN_DIGITS },
    );
  }
}

describeWith(['browser', 'tensorflow', 'data', 'weights'], 'the page, with photographs', () => {
  test('fine-tunes as the command line does, and each predicts as the other', async () => {
    const data = someDishes();
    const hub = 'timm/resnet18.a1_in1k';
    const { page, button, choose, until, download, shoot } = await visit(
      `model=resnet18&size=40&epochs=2&batch-size=6&${IS_THOROUGH ? 'tune=false' : 'backend=wasm'}&${FULL_SIZE}`,
      {
        hub,
      },
    );
    // On wasm, the page first reloads itself.
    if (!IS_THOROUGH) await page.waitForFunction('crossOriginIsolated');
    await button('Choose a folder').waitFor();
    await shoot('empty');
    await choose('Choose a folder', data);
    await page.getByLabel('Layers to train').selectOption({ label: 'Head only (fastest)' });
    await page.getByLabel('Compute features once').uncheck();
    expect(page.url()).toContain('freeze=global_pool');
    await page.locator('.classes').getByText(HOSTILE).waitFor();
    await page.locator('.preview canvas').nth(7).waitFor();
    await shoot('data');
    await button('Start').click();
    await until(/Finished/);
    const theirs = await runShownCommand(page, data);
    expectSameLosses(logOf(await download()), logOf(join(theirs, 'last.safetensors')));

    await page.locator('.confusion canvas').click({ position: { x: 45, y: 45 } });
    await page.getByRole('heading', { name: /^baklava, named rightly/ }).waitFor();
    await page.getByRole('region', { name: 'Images in the cell' }).locator('li').first().waitFor();
    expect(await page.getByRole('table', { name: 'Precision and recall' }).textContent()).toContain(HOSTILE);

    const best = await download('Download best weights');
    await expectSamePredictions({ page, choose }, best);
    await expectSameExports(download, best);
    await shoot('finished');
    await choose('Open checkpoint', join(theirs, 'best.safetensors'));
    await page.locator('#understand').getByText('best.safetensors').waitFor();
    await expectSamePredictions({ page, choose }, join(theirs, 'best.safetensors'));
  });

  test('with no model chosen, plans the run as the command line does, and shows each image as it was held out', {
    tags: ['thorough'],
  }, async () => {
    const [data, hub] = [someDishes(), 'timm/vit_small_patch14_dinov2.lvd142m'];
    const { page, button, choose, until, download, shoot } = await visit(`backend=wasm&size=42&${FULL_SIZE}`, { hub });
    await choose('Choose a folder', data);
    await page.getByLabel('time', { exact: true }).fill('1h');
    await button('Start').click();
    await until(/Finished/);
    await page.getByText(/DINOv2-S at 42×42.*licence Apache-2.0/s).waitFor();
    const [[ours], [theirs]] = [
      logOf(await download()),
      logOf(join(await runShownCommand(page, data, '--precision', 'fp32'), 'last.safetensors')),
    ];
    expect(ours).toMatchObject({
      isCrossValidated: true,
      valCount: 45,
      valTop1: theirs.valTop1,
      penalty: theirs.penalty,
    });
    await page.locator('.confusion').waitFor();
    await expect.poll(() => page.locator('#understand').textContent()).toContain(`${(100 * ours.valTop1).toFixed(1)}%`);
    await shoot('automatic');
  });

  test("trains a head on DINOv2's features as the command line does, and its checkpoint predicts the same there", {
    tags: ['thorough'],
  }, async () => {
    const [data, id] = [someDishes(), 'facebook/dinov2-small'];
    const query = `pretrained=${id}&size=56&epochs=2&batch-size=6&tune=false&${FULL_SIZE}`;
    const { page, button, choose, until, download, shoot } = await visit(query, { hub: id });
    await choose('Choose a folder', data);
    await page.getByLabel('Layers to train').selectOption({ label: 'Head only (fastest)' });
    await page.getByRole('combobox', { name: 'Model' }).selectOption('vit_small_patch14_dinov2');
    await button('Start').click();
    await until(/Finished/);
    expectSameLosses(logOf(await download()), logOf(join(await runShownCommand(page, data), 'last.safetensors')));
    await expectSamePredictions({ page, choose }, await download('Download best weights'));
    await shoot('dinov2');
  });
});

describeWith(['browser', 'tensorflow', 'data', 'weights', 'thorough'], 'the page, with no setting touched', () => {
  test('ends within two test images of the command on the same plan', async () => {
    const data = join(DATA, 'second-sample/food');
    const hub = ['small_patch14', 'base_patch14_reg4'].map((name) => `timm/vit_${name}_dinov2.lvd142m`);
    const { button, choose, until, download, shoot } = await visit('backend=wasm', { hub });
    await choose('Choose a folder', data);
    await shoot('untouched');
    await button('Start').click();
    await until(/Finished/);
    const { settings, progress } = checkpointAt(await download()).training;
    const recipe = join(scratch({ 'plan.json': JSON.stringify(settings) }), 'plan.json');
    const theirs = (await jsonOf(['train', data, '--recipe', recipe, ...ON_CPU, '--out', scratch()])).at(-1);
    const ours = progress.log.at(-1);
    expect([ours.isTest, ours.valCount]).toEqual([true, theirs.valCount]);
    expect(Math.round(Math.abs(ours.valTop1 - theirs.valTop1) * ours.valCount)).toBeLessThanOrEqual(2);
  });
});

describeWith(['browser', 'tensorflow'], 'the page', () => {
  test('trains every layer as the command line does', async () => {
    const data = scratch(await shapeFiles('', 6));
    // One step: where rounding takes a value across ReLU's corner, a second step magnifies the difference twentyfold.
    const query = 'pretrained=false&size=32&epochs=1&batch-size=18&hold-out=0&optimizer=sgd&lr=0.001&tune=false';
    const { page, button, choose, until, download } = await visit(query);
    await choose('Choose a folder', data);
    await button('Start').click();
    await until(/Finished/);
    const [ours, theirs] = [await download(), join(await runShownCommand(page, data), 'last.safetensors')];
    expectSameLosses(logOf(ours), logOf(theirs));
    // Each ReLU whose input rounding tips over zero moves the gradients before it by about 1e-3.
    for (const [layer, relative] of Object.entries({ fc: ROUNDING, conv1: 5e-3 })) {
      const gradientIn = (file) => checkpointAt(file).tensors.get(`optimizer/velocity/${layer}.weight`).values;
      expect(gradientIn(theirs).some(Boolean)).toBe(true);
      expectClose(gradientIn(ours), gradientIn(theirs), { relative }, layer);
    }
  });

  test('a run outlives a pause, a lost device, a reload and a stay on the command line, and only one tab writes it', async () => {
    const data = scratch(await shapeFiles('', 20));
    const first = scratch();
    await succeeds(['train', data, '--no-pretrained', '--size', 32, '--stop-after', 1, ...ON_CPU, '--out', first]);
    const query = 'init=last.safetensors&freeze=global_pool&epochs=2&batch-size=2&tune=false&save-every=0.001';
    const { page, button, choose, until, download, shoot, openTab } = await visit(query);
    await choose('Choose a folder', data);
    await choose('Choose the weights', join(first, 'last.safetensors'));
    await page.locator('input[placeholder="32"]').waitFor();
    await button('Start').click();
    await until(/Training. Saved at step/);
    await shoot('training');
    await button('Pause').click();
    const stepIn = (words) => Number(words.match(/step (\d+)/)[1]);
    const paused = stepIn(await until(/Paused/));

    const other = await openTab();
    await other.button('Reopen').click();
    await other.until(/Another tab is training/);
    expect([await other.button('Resume').isEnabled(), await other.button('Delete').isEnabled()]).toEqual([
      false,
      false,
    ]);
    await other.page.close();

    await page.workers()[0].evaluate(() => {
      const { createCommandEncoder } = GPUDevice.prototype;
      GPUDevice.prototype.createCommandEncoder = function () {
        GPUDevice.prototype.createCommandEncoder = createCommandEncoder;
        this.destroy();
        return this.createCommandEncoder();
      };
    });
    await button('Resume').click();
    await page.getByText(/The GPU was lost/).waitFor();
    await page.getByText(`Stopped. Saved at step ${paused}.`).waitFor();

    await button('Resume').click();
    const seen = stepIn(await until(new RegExp(`Training. Saved at step (?!${paused}\\.)`)));
    await page.reload();
    const kept = stepIn(await until(/Stopped/));
    expect(kept).toBeGreaterThanOrEqual(seen);
    expect(kept % 24).not.toBe(0);
    await button('Resume').click();
    await page.getByText(/needs this run's images again/).waitFor();
    await choose('Choose a folder', scratch(await shapeFiles('', 3)));
    await page.getByText('9 images').waitFor();
    await button('Resume').click();
    await page.getByText(/is not the data that this run was trained on/).waitFor();
    await shoot('wrong-data');

    const away = scratch();
    await succeeds(['train', data, '--resume', await download(), '--stop-after', 44, ...ON_CPU, '--out', away]);
    await choose('Open checkpoint', join(away, 'last.safetensors'));
    await choose('Choose a folder', data);
    await page.getByText('Stopped. Saved at step 44.').waitFor();
    await page.getByText('3 classes, 60 images').waitFor();
    await button('Resume').click();
    await page.getByText(/Finished/).waitFor();
    const crossed = checkpointAt(await download());

    const whole = scratch();
    const flags = [
      '--init',
      join(first, 'last.safetensors'),
      '--freeze',
      'global_pool',
      '--epochs',
      2,
      '--batch-size',
      2,
    ];
    await succeeds(['train', data, ...flags, ...ON_CPU, '--out', whole]);
    expectSameLosses(crossed.training.progress.log, JSON.parse(readFileSync(join(whole, 'log.json'), 'utf8')));
    const expected = checkpointAt(join(whole, 'last.safetensors'));
    expect(crossed.classes).toEqual(expected.classes);
    expectClose(crossed.tensors.get('fc.weight').values, expected.tensors.get('fc.weight').values, {
      relative: ROUNDING,
    });
  });
});
