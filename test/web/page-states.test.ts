import { join } from 'node:path';
import { expect, test } from 'vitest';
import { readStorage } from '../support/browser/storage.ts';
import { visit } from '../support/browser/visit.ts';
import { checkpointAt, served, succeeds } from '../support/command.ts';
import { describeWith } from '../support/needs.ts';
import { scratch, shapeFiles, shapePng } from '../support/scratch.ts';

const TINY = 'pretrained=false&model=mobilenetv2_100&size=32&epochs=1&batch-size=4';

describeWith(['browser'], 'the page', () => {
  test('says what to do about an empty folder, one class, a broken image, a wrong checkpoint and a wrong setting', async () => {
    const { page, button, choose, shoot } = await visit('epochs=many', {
      colorScheme: 'dark',
      viewport: { width: 380, height: 700 },
    });
    const says = (pattern) => page.locator('.notice').filter({ hasText: pattern }).waitFor();
    await says(/epochs cannot be "many"/);
    await button('Reset the settings').click();
    await choose('Choose a folder', scratch({ 'notes/readme.txt': 'nothing' }));
    await says(/has no class folders with images\. Put each class/);
    // For a folder with no files at all, a browser gives an empty list.
    await page.locator('input[webkitdirectory]').first().dispatchEvent('change');
    await says(/That folder is empty.* Choose a folder with/);
    await choose('Choose a folder', scratch(await shapeFiles('', 3, ['disc'])));
    await says(/one class only \(disc\)\. Training needs two or more/);
    expect(await button('Start').isEnabled()).toBe(false);

    const data = scratch({ ...(await shapeFiles('', 3)), 'disc/broken.jpg': 'not an image' });
    await choose('Choose a folder', data);
    await says(/mend or remove them.*broken\.jpg is not a JPEG/);
    expect(await button('Start').isEnabled()).toBe(true);
    await choose('Open checkpoint', join(data, 'disc/0.png'));
    await says(/0\.png is not a safetensors file/);
    expect(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth)).toBe(true);
    await shoot('narrow-dark-errors');
  });

  test('opens the sample in one click, and a confusion matrix of 101 classes by keyboard', {
    tags: ['thorough'],
  }, async () => {
    const { page, button, choose, until, shoot } = await visit('backend=wasm', { colorScheme: 'dark' });
    await button('Try the sample').click();
    await page.getByText('4 classes, 1,000 images').waitFor();
    expect(await page.locator('.command code').textContent()).toMatch(/^tandem train generated-shapes --recipe quick/);

    await page.reload();
    await page.getByText('4 classes, 1,000 images').waitFor();

    const files = {};
    for (let at = 0; at < 202; at++)
      files[`dish ${String(at >> 1).padStart(3, '0')}/${at}.png`] = await shapePng('disc', at);
    await choose('Choose a folder', scratch(files));
    await button('Show all 101 classes').waitFor();
    expect(await page.locator('.command code').textContent()).not.toContain('--');
    await page.getByLabel('Model').selectOption('mobilenetv2_100');
    await page.getByLabel('First weights').selectOption('Random');
    for (const [name, value] of [
      ['epochs', '1'],
      ['size', '32'],
    ])
      await page.getByLabel(name, { exact: true }).fill(value);
    await button('Start').click();
    await until(/Finished/);
    await page.locator('.confusion button').press('ArrowDown');
    await page
      .getByRole('region', { name: 'Images in the cell' })
      .getByRole('heading', { name: /^dish \d+/ })
      .waitFor();
    await shoot('101-classes');
  });

  test('without WebGPU it explains and offers wasm, where classes from the webcam train, and full storage warns', {
    tags: ['thorough'],
  }, async () => {
    const { page, context, button, until, download, shoot } = await visit(TINY, { hasWebGpu: false });
    await page.getByText(/This browser has no WebGPU.*chrome:\/\/flags/).waitFor();
    // Room for the images, and none for a checkpoint.
    const tools = await context.newCDPSession(page);
    await tools.send('Storage.overrideQuotaForOrigin', { origin: new URL(page.url()).origin, quotaSize: 5e6 });
    await button('Make classes by hand').click();
    for (const name of ['Class 2', 'Class 1']) {
      const editor = page.getByRole('group', { name });
      await editor.getByRole('button', { name: 'Webcam' }).click();
      await page.waitForFunction(() => document.querySelector('video')?.videoWidth > 0);
      await button('Take 20').click();
      await editor.getByText('20 images').waitFor();
    }
    // A read waits for the last image's save.
    await page.evaluate(readStorage);
    await page.reload();
    await button('Make classes by hand').click();
    await page.getByLabel('Class name').last().waitFor();
    const names = await page.getByLabel('Class name').evaluateAll((fields) => fields.map(({ value }) => value));
    expect(names).toEqual(['Class 1', 'Class 2']);
    await shoot('handmade');
    await button('Use these classes').click();
    await page.getByText('2 classes, 40 images').waitFor();
    expect(await button('Start').isEnabled()).toBe(false);
    await button('Use the CPU (WebAssembly)').click();

    await button('Start').click();
    await until(/Finished/);
    await page.getByText(/storage is full/).waitFor();
    expect(checkpointAt(await download('Download it now')).classes).toEqual(['Class 1', 'Class 2']);
    await button('Use the webcam').click();
    await page.getByText('last feature map is a single cell').waitFor();
    await shoot('wasm-full-storage');
    await button('Delete').click();
    await page.getByText('Runs are saved in this browser').waitFor();
  });

  test("from tandem serve, it shows a server's run, opens its checkpoint and takes its data", {
    tags: ['thorough'],
  }, async () => {
    const [data, runs] = [join(scratch(await shapeFiles('shapes/', 5)), 'shapes'), scratch()];
    const flags = ['--model', 'mobilenetv2_100', '--size', 32, '--epochs', 2, '--stop-after', 3, '--backend', 'wasm'];
    await succeeds(['train', data, ...flags, '--out', join(runs, 'night')]);
    const url = await served([runs, '--data', data]);

    const { page, button, until, shoot } = await visit('backend=wasm', { url });
    await page
      .getByRole('row', { name: /night.*1 \/ 2.*stopped/ })
      .getByRole('checkbox')
      .check();
    await button('Open last').click();
    await button('Use shapes from the server').click();
    await page.getByText('3 classes, 15 images').waitFor();
    await button('Resume').click();
    await until(/Finished/);
    await page
      .getByRole('row', { name: /night\/last.*2 \/ 2.*finished/ })
      .getByRole('checkbox')
      .check();
    await page.locator('.confusion').waitFor();
    await shoot('served');
  });
});
