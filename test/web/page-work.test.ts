// The page loses no work, and shows nothing stale.

import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { TYPED, visit } from '../support/browser/visit.ts';
import { checkpointAt, served, succeeds } from '../support/command.ts';
import { describeWith } from '../support/needs.ts';
import { scratch, shapeFiles } from '../support/scratch.ts';

const TINY = 'backend=wasm&pretrained=false&model=mobilenet0.25&size=64&epochs=1&batch-size=4';

describeWith(['browser'], 'the page', () => {
  test('shows all images made by hand, undoes a removal, trains on what is on the screen, and tells runs apart', async () => {
    const { page, button, choose, until, download, shoot } = await visit(TINY, {
      viewport: { width: 360, height: 700 },
    });
    const files = await shapeFiles('', 15, ['cross', 'disc']);
    const folder = scratch(files);
    const paths = Object.keys(files).map((name) => join(folder, name));
    await button('Make classes by hand').click();
    for (const at of [0, 1])
      await page
        .locator('.handmade input[type=file]')
        .nth(at)
        .setInputFiles(paths.slice(15 * at, 15 * at + 15));
    await button('Use these classes').click();
    await page.getByText('2 classes, 30 images').waitFor();

    await button('Make classes by hand').click();
    await button('Remove image 15 of Class 1').waitFor();
    for (let removed = 0; removed < 3; removed++) await button('Remove image 1 of Class 1').click();
    await button('Undo the removal').click();
    await shoot('narrow-editing');
    await button('Start').click();
    await until(/Finished/);
    const { train, val } = checkpointAt(await download()).training.data;
    expect(train + val).toBe(28);

    await choose('Choose an image', paths[0]);
    const predictions = page.getByRole('list', { name: 'Predictions' });
    await page.getByRole('img', { name: 'Class activation map' }).waitFor();
    const first = await predictions.textContent();
    await page.getByLabel('epochs', { exact: true }).fill('-3');
    await page.locator('.field small').getByText('expected a whole number of 0 or more').waitFor();
    await page.getByLabel('epochs', { exact: true }).fill('12');
    await button('Resume').click();
    await page.getByRole('row', { name: /12 \/ 12.*finished/ }).waitFor();
    await expect.poll(() => predictions.textContent(), { timeout: 60_000 }).not.toBe(first);

    await page.getByLabel('epochs', { exact: true }).fill('1');
    await button('Start').click();
    await page
      .getByRole('row', { name: /epochs 1 .*finished/ })
      .getByRole('button', { name: 'Rename' })
      .click();
    await page.getByRole('row', { name: TYPED }).waitFor();
    await page.getByRole('row', { name: /my-classes.*epochs 12/ }).waitFor();
    await choose('Choose a folder', folder);
    await page.getByText('The images now under Data are others').waitFor();
    expect(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth)).toBe(true);
    await shoot('narrow-runs');

    const best = await download('Download best weights');
    for (const _ of [1, 2]) {
      await choose('Open checkpoint', best);
      await page.locator('#share .progress').waitFor({ state: 'detached' });
    }
    await page
      .getByRole('row', { name: /weights/ })
      .first()
      .waitFor();
    expect(await page.locator('.runs tbody tr').count()).toBe(3);
  });

  test('is truthful about broken images, and resumes once one is deleted', async () => {
    const { page, button, choose, until, download } = await visit(TINY);
    const good = await shapeFiles('', 6);
    const broken = Object.fromEntries([1, 2, 3, 4].map((at) => [`disc/broken${at}.jpg`, `not image ${at}`]));
    await choose('Choose a folder', scratch({ ...good, ...broken }));
    await page.getByText('Too many images are broken').waitFor();

    const data = scratch({ ...good, 'disc/broken.jpg': 'not an image' });
    await choose('Choose a folder', data);
    await page.getByText('Training skips broken images').waitFor();
    await button('Start').click();
    await until(/Finished/);
    const before = checkpointAt(await download()).training.data;
    rmSync(join(data, 'disc/broken.jpg'));
    await choose('Choose a folder', data);
    await page.getByText('3 classes, 18 images').waitFor();
    await page.getByLabel('epochs', { exact: true }).fill('2');
    await button('Resume').click();
    await page
      .getByRole('row', { name: /2 \/ 2.*finished/ })
      .or(page.locator('#train .notice.error'))
      .waitFor();
    await until(/Finished/);
    expect(checkpointAt(await download()).training.data).toEqual(before);
  });

  test("keeps the sample's quick settings, and lists a run that a reload broke off before its first save", async () => {
    const { page, button, until } = await visit('backend=wasm&model=mobilenet0.25&epochs=1');
    await button('Try the sample').click();
    await page.getByText('4 classes, 1,000 images').waitFor();
    await page.getByLabel('First weights').selectOption('Random');
    expect(await page.locator('.command code').textContent()).toContain('--recipe quick');
    // A script's click does not wait for the button, which is disabled until the hardware is open.
    await button('Start').click({ trial: true });
    await button('Start').evaluate((start) => {
      start.click();
      location.reload();
    });
    await button('Start again').click();
    await until(/Finished/);
    expect(await page.locator('.runs tbody tr').allTextContents()).toEqual([expect.stringMatching(/1 \/ 1.*finished/)]);
  });

  test('says when contact with the server is lost', async () => {
    const runs = scratch();
    const flags = ['--model', 'mobilenet0.25', '--size', 32, '--epochs', 1, '--backend', 'wasm'];
    await succeeds(['train', scratch(await shapeFiles('', 3)), ...flags, '--out', join(runs, 'night')]);
    const { page, context } = await visit('', { url: await served([runs]) });
    await page.getByRole('row', { name: /night/ }).waitFor();
    expect(await page.evaluate(() => crossOriginIsolated)).toBe(true);
    await context.setOffline(true);
    await page.getByText('Contact with the server is lost').waitFor();
    await context.setOffline(false);
    await page.getByText('Contact with the server is lost').waitFor({ state: 'detached' });
  });
});
