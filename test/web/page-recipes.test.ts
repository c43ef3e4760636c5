import { join } from 'node:path';
import { expect, test } from 'vitest';
import { encodeNpy } from '../../src/checkpoint/npy.ts';
import { visit } from '../support/browser/visit.ts';
import { checkpointAt } from '../support/command.ts';
import { describeWith } from '../support/needs.ts';
import { drawn } from '../support/oracle.ts';
import { scratch, shapeFiles } from '../support/scratch.ts';

describeWith(['browser'], 'the page', () => {
  test("shows what a script's recipe chooses, and trains and predicts with a mean image", async () => {
    const { page, button, choose, until, download, shoot } = await visit('backend=wasm&size=32&epochs=1&batch-size=4');
    const data = scratch(await shapeFiles('', 3, ['cross', 'disc']));
    await choose('Choose a folder', data);
    const preview = () =>
      page
        .locator('.preview canvas')
        .last()
        .evaluate((canvas) => canvas.toDataURL());
    const shown = () =>
      Promise.all(['Model', 'First weights', 'Layers to train'].map((label) => page.getByLabel(label).inputValue()));
    const command = () => page.locator('.command code').textContent();

    const previews = [];
    for (const [recipe, choices] of [
      ['paddle', ['se_resnext50_paddle', 'false', '']],
      ['food101', ['resnet50_food101', 'true', 'layer3']],
    ]) {
      await page.getByLabel('Recipe').selectOption(recipe);
      await expect.poll(shown).toEqual(choices);
      await expect.poll(async () => previews.includes(await preview()), { timeout: 20_000 }).toBe(false);
      previews.push(await preview());
    }
    await shoot('recipe');
    await page.getByLabel('Layers to train').selectOption({ label: 'Everything (best)' });
    await expect.poll(command).toContain('--recipe food101 --freeze none');
    await page.getByLabel('Model').selectOption('mobilenet0.25');
    await expect.poll(shown).toEqual(['mobilenet0.25', 'false', '']);
    expect(await page.locator('optgroup:has(:checked)').getAttribute('label')).toBe('Gluon, not pretrained');

    const image = { shape: [3, 36, 36], values: drawn('mean', [3, 36, 36], 90, 140) };
    await page.getByLabel('Recipe').selectOption('chainermn');
    await page.getByText('Every other setting', { exact: true }).click();
    await page.getByLabel('resize', { exact: true }).fill('36');
    await choose('Choose a mean image', join(scratch({ 'mean.npy': encodeNpy(image) }), 'mean.npy'));
    await expect.poll(command).toContain('--resize 36 --mean-image mean.npy');
    await button('Start').click();
    await until(/Finished/);
    expect(checkpointAt(await download()).meanImage).toEqual(image);
    await choose('Choose an image', join(data, 'disc/0.png'));
    await page.getByRole('list', { name: 'Predictions' }).waitFor();
  });
});
