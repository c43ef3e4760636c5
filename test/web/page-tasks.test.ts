// The audit, multi-label runs and "none of these" in the page; and the page without a mouse.

import { cpSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { visit } from '../support/browser/visit.ts';
import { checkpointAt, jsonOf } from '../support/command.ts';
import { describeWith } from '../support/needs.ts';
import { DATA } from '../support/paths.ts';
import { scratch, shapeFiles, taggedFiles } from '../support/scratch.ts';

const TINY = 'backend=wasm&pretrained=false&model=mobilenet0.25&size=32&epochs=1&batch-size=4';

describeWith(['browser', 'data', 'weights'], 'the page', () => {
  test('audits the images, and trains and resumes with corrections that leave the files alone', async () => {
    const [from, data] = [join(DATA, 'food-101-mini/images'), join(scratch(), 'dishes')];
    const photograph = (dish, at) => join(from, dish, readdirSync(join(from, dish)).sort()[at]);
    for (const dish of ['baklava', 'bibimbap'])
      for (let at = 0; at < 6; at++) cpSync(photograph(dish, at), join(data, dish, `${at}.jpg`));
    cpSync(photograph('bibimbap', 7), join(data, 'baklava/wrong.jpg'));
    cpSync(photograph('baklava', 0), join(data, 'baklava/copy.jpg'));
    const before = readdirSync(data, { recursive: true });
    const { page, button, choose, until, download, shoot } = await visit(`${TINY}&hold-out=0`, {
      hub: 'timm/vit_small_patch14_dinov2.lvd142m',
    });
    await choose('Choose a folder', data);
    await button('Audit the images').click();
    const wrong = page.getByRole('listitem').filter({ hasText: 'Looks like bibimbap' }).first();
    await wrong.getByLabel('Label of dishes/baklava/wrong.jpg').selectOption('bibimbap');
    await page.getByText('Near copies: 2').click();
    await page
      .getByRole('listitem')
      .filter({ hasText: 'Group 1' })
      .getByLabel(/copy.jpg/)
      .selectOption('Leave out');
    await page.getByText('2 classes, 13 images').waitFor();
    expect(await page.locator('.classes > li > .hint').allTextContents()).toEqual(['6', '7']);
    await shoot('audit');
    await button('Start').click();
    await until(/Finished/);

    await page.reload();
    await choose('Choose a folder', data);
    await button('Undo all').click();
    await page.getByText('2 classes, 14 images').waitFor();
    await page.getByLabel('epochs', { exact: true }).fill('2');
    await button('Resume').click();
    await page
      .getByRole('row', { name: /2 \/ 2.*finished/ })
      .or(page.locator('#train .notice.error'))
      .waitFor();
    await until(/Finished/);
    expect([checkpointAt(await download()).training.data.train, readdirSync(data, { recursive: true })]).toEqual([
      13,
      before,
    ]);
  });

  test('plans a multi-label run, scores it as the command does, and says "none of these"', async () => {
    const data = scratch(await taggedFiles('', 48));
    const { page, button, choose, until, download, shoot } = await visit('backend=wasm&size=28&time=1h', {
      hub: 'timm/vit_small_patch14_dinov2.lvd142m',
    });
    await choose('Choose a folder', data);
    await page.getByText(/multi-label images listed in tags.csv/).waitFor();
    await button('Start').click();
    const words = await until(/Finished/);
    const { map } = await jsonOf(['eval', await download('Download best weights'), data]);
    const shown = `${(100 * map).toFixed(1)}%`;
    expect([words, map > 0.9]).toEqual([expect.stringContaining(`mAP was ${shown}`), true]);
    await page.getByText(`The mean average precision (mAP) is ${shown}`).waitFor();
    await choose('Choose an image', join(data, '7.png'));
    await expect
      .poll(() => page.getByRole('list', { name: 'Predictions' }).getByText('present').count(), { timeout: 60_000 })
      .toBe(3);
    await choose('Choose an image', join(DATA, 'imagenet-mini/images/n01440764_tench.JPEG'));
    await page.getByText('It may be none of these').waitFor();
    await shoot('multi-label');
  });
});

describeWith(['browser'], 'the page', () => {
  test('takes a folder from the directory picker, and is worked by the keyboard alone', async () => {
    const { page, until, shoot } = await visit(TINY, { viewport: { width: 360, height: 700 } });
    const files = Object.entries(await shapeFiles('', 5)).map(([path, bytes]) => [path, [...bytes]]);
    await page.getByRole('heading', { name: 'Data' }).waitFor();
    await page.evaluate(async (files) => {
      const root = await (await navigator.storage.getDirectory()).getDirectoryHandle('shapes', { create: true });
      for (const [path, bytes] of files) {
        const folder = await root.getDirectoryHandle(path.split('/')[0], { create: true });
        const stream = await (await folder.getFileHandle(path.split('/')[1], { create: true })).createWritable();
        await stream.write(new Uint8Array(bytes));
        await stream.close();
      }
      globalThis.showDirectoryPicker = async () => root;
    }, files);
    const press = async (name) => {
      await page.getByRole('button', { name, exact: true, disabled: false }).waitFor();
      for (let tabs = 0; (await page.evaluate(() => document.activeElement.textContent)) !== name; tabs++) {
        expect(tabs, `tabs to ${name}`).toBeLessThan(100);
        await page.keyboard.press('Tab');
      }
      await page.keyboard.press('Enter');
    };
    await press('Choose a folder');
    await page.getByText('3 classes, 15 images').waitFor();
    await press('Start');
    await until(/Finished/);
    const [saved] = await Promise.all([page.waitForEvent('download'), press('Download best weights')]);
    expect(saved.suggestedFilename()).toBe('shapes-best.safetensors');
    await shoot('picked');
  });
});
