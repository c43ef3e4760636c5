import { join } from 'node:path';
import { expect, test } from 'vitest';
import { decodeWeights } from '../../src/checkpoint/open.ts';
import { visit } from '../support/browser/visit.ts';
import { checkpointAt } from '../support/command.ts';
import { FIXTURES, readFixture } from '../support/foreign.ts';
import { describeWith } from '../support/needs.ts';
import { scratch, shapeFiles } from '../support/scratch.ts';

describeWith(['browser'], 'the page', () => {
  test("opens Chainer's weights as a run, and trains from Gluon's", { tags: ['thorough'] }, async () => {
    const { page, button, choose, until, download, shoot } = await visit('backend=wasm&size=32&epochs=1&batch-size=4');
    const says = (pattern) => page.locator('.notice').filter({ hasText: pattern }).waitFor();
    await choose('Open checkpoint', join(FIXTURES, 'mobilenetv2_food101.npz'));
    await says(/holds Chainer's weights for mobilenetv2_food101\. Assuming 10 numbered classes/);
    const converted = checkpointAt(await download('Download best weights'));
    const original = await decodeWeights(readFixture('mobilenetv2_food101.npz'), 'f', { model: converted.model });
    expect(converted.preprocessing).toEqual(original.preprocessing);
    expect(converted.tensors.get('conv_stem.weight')).toEqual(original.tensors.get('conv_stem.weight'));

    const folder = scratch({ 'zoo.params': readFixture('mobilenet0.25-counter.params.gz') });
    await choose('Choose a folder', scratch(await shapeFiles('', 3)));
    await page.getByLabel('First weights').selectOption('From a file');
    await button('Start').click();
    await says(/has not been given. Choose it under Set up/);
    await choose('Choose the weights', join(folder, 'zoo.params'));
    await says(/zoo\.params holds Gluon's weights for mobilenet0\.25/);
    expect(await page.locator('#train .notice.error').count()).toBe(0);
    expect(await page.locator('.command code').textContent()).toMatch('--model mobilenet0.25 --init zoo.params');
    await shoot('imported-weights');
    await button('Start').click();
    await until(/Finished/);
    // The host is a plain one, so the page's service worker has given it threads.
    expect(await page.evaluate(() => crossOriginIsolated)).toBe(true);
  });
});
