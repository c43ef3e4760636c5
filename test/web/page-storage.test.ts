// What earlier releases left in a browser must always open. A record is never made again; a new layout adds its own.

import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { brotliCompressSync, brotliDecompressSync, constants, gzipSync } from 'node:zlib';
import { expect, test } from 'vitest';
import { readStorage, writeStorage } from '../support/browser/storage.ts';
import { visit } from '../support/browser/visit.ts';
import { checkpointAt } from '../support/command.ts';
import { readFixture } from '../support/foreign.ts';
import { describeWith } from '../support/needs.ts';
import { ROOT } from '../support/paths.ts';
import { scratch, shapeFiles, shapePng } from '../support/scratch.ts';
import { tarOf } from '../support/tars.ts';

const { TANDEM_TEST_RECORD_STORAGE: NEW_RECORD } = process.env;
const stepIn = (words) => Number(words.match(/step (\d+)/)[1]);

async function visitWithRecord(query) {
  const json = brotliDecompressSync(readFileSync(join(ROOT, 'test/fixtures/browser-storage-v1.json.br'))).toString();
  const tab = await visit(query, { before: (page) => page.evaluate(writeStorage, json) });
  const { page, button, until } = tab;
  return {
    ...tab,
    stored: JSON.parse(json),
    async reopen(name) {
      await page.getByRole('row', { name }).getByRole('button', { name: 'Reopen' }).click();
      await page.locator('#understand strong').getByText(name).waitFor();
    },
    async resumeBriefly() {
      const step = stepIn(await until(/Stopped/));
      await button('Resume').click();
      await until(new RegExp(`Training. Saved at step (?!${step}\\.)`));
      await button('Stop').click();
      expect(stepIn(await until(/Stopped/))).toBeGreaterThan(step);
    },
  };
}

describeWith(['browser'], "the browser's storage of version 1", () => {
  test('opens whole: each run with its images and checkpoints, and the classes being edited', async () => {
    const { page, button, until, download, stored, reopen, resumeBriefly } = await visitWithRecord('backend=wasm');
    const everyPictureOpens = async (summary) => {
      await page.getByText(summary).waitFor();
      await page.getByText('Every image opens').waitFor();
    };
    const classesIn = async (name) => checkpointAt(await download(name)).classes;

    // The latest run is shown unasked.
    await everyPictureOpens(/^shapes .*3 classes, 9 images/);
    await resumeBriefly();

    await reopen('my-classes');
    await everyPictureOpens('2 classes, 6 images');
    await until(/Finished/);
    expect([await classesIn(), await classesIn('Download best weights')]).toEqual(Array(2).fill(['Class 1', 'Ø/2']));
    await button('Make classes by hand').click();
    for (const name of ['Class 1', 'Ø/2']) await page.getByRole('group', { name }).locator('img').nth(2).waitFor();

    await reopen('zoo.params');
    expect(await classesIn('Download best weights')).toHaveLength(10);
    await reopen('generated-shapes');
    await page.getByText('4 classes, 1,000 images').waitFor();
    expect(await classesIn()).toHaveLength(4);

    // Nothing was swept away as unused, and today's code has no store that the record lacks.
    const outline = ({ databases, files }) => [
      databases.map(({ name, version, stores }) => [name, version, stores.map((it) => [it.name, it.records.length])]),
      files,
    ];
    expect(outline(JSON.parse(await page.evaluate(readStorage)))).toEqual(outline(stored));
    expect(stored.databases.flatMap(({ stores }) => stores).filter(({ records }) => records.length === 0)).toEqual([]);
  });

  test("its WebGPU run resumes, with the kernels' timings", { tags: ['thorough'] }, async () => {
    const { page, reopen, resumeBriefly } = await visitWithRecord('save-every=0.001');
    await page.getByText('9 images').waitFor();
    await reopen('generated-shapes');
    await page.getByText('1,000 images').waitFor();
    await resumeBriefly();
  });
});

// The weights are a short pattern, and only the head trains, so the checkpoints shrink to almost nothing.
test.runIf(NEW_RECORD)('with TANDEM_TEST_RECORD_STORAGE naming a file, the page fills every store for it', async () => {
  const folder = scratch({
    'zoo.params': readFixture('mobilenet0.25-counter.params.gz'),
    'shapes.tar.gz': gzipSync(tarOf(await shapeFiles('shapes/', 3))),
    'disc.png': await shapePng('disc'),
    'ring.png': await shapePng('ring'),
  });
  const query = 'model=mobilenet0.25&init=zoo.params&freeze=global_pool&size=32&batch-size=2&epochs=1&save-every=0.001';
  const { page, button, choose, until } = await visit(query);
  const trainUntil = async (sign) => {
    await button('Start').click();
    await until(/Training. Saved/);
    await sign?.waitFor();
    await button('Stop').click();
    await until(/Stopped/);
  };
  await choose('Open checkpoint', join(folder, 'zoo.params'));
  await choose('Choose the weights', join(folder, 'zoo.params'));
  await button('Try the sample').click();
  await page.getByText('Every image opens').waitFor();
  await trainUntil();

  await button('Use the CPU (WebAssembly)').click();
  await button('Make classes by hand').click();
  await page.getByLabel('Class name').last().fill('Ø/2');
  for (const [at, file] of ['disc.png', 'ring.png'].entries())
    await page
      .locator('.handmade input[type=file]')
      .nth(at)
      .setInputFiles(Array(3).fill(join(folder, file)));
  await button('Use these classes').click();
  await page.getByText('2 classes, 6 images').waitFor();
  await button('Start').click();
  await until(/Finished/);

  await choose('Choose an archive', join(folder, 'shapes.tar.gz'));
  await page.getByText('3 classes, 9 images').waitFor();
  await page.getByLabel('epochs', { exact: true }).fill('100');
  await trainUntil(button('Download best weights'));
  const params = {
    [constants.BROTLI_PARAM_LGWIN]: constants.BROTLI_MAX_WINDOW_BITS,
    [constants.BROTLI_PARAM_QUALITY]: 9,
  };
  writeFileSync(NEW_RECORD, brotliCompressSync(await page.evaluate(readStorage), { params }));
});
