// What a new run decides about transparency and depth, and that its weights and exports keep it.

import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import sharp from 'sharp';
import { expect, test } from 'vitest';
import { decodePicture } from '../../node/host/loader/decode.ts';
import { squashedTo, transformed } from '../../src/augment/transform.ts';
import { exportModel, trainedModel } from '../../src/export/export.ts';
import { classifierOf } from '../../src/inference/classifier.ts';
import { portable, startClassifier } from '../../src/library/classifier.ts';
import { chosenModel } from '../../src/library/own-model.ts';
import { plan } from '../../src/session/plan.ts';
import { repeatedSettings } from '../../src/session/resume.ts';
import { DEFAULTS } from '../../src/settings/settings.ts';
import { memoryHost, trainInMemory } from '../support/memory-host.ts';
import tiny from '../support/models/tiny.js';
import { describeWith } from '../support/needs.ts';
import { DATA } from '../support/paths.ts';

const MODEL = chosenModel(tiny);
const SMALL = { ...MODEL, size: [16, 16], holdOut: 0, epochs: 1 };
const SIDE = 64;
const pixelsOf = (valueAt) => Array.from({ length: SIDE * SIDE }, (_, at) => valueAt(at)).flat();

/** A quarter of it is drawn. */
const mark = (grey) =>
  sharp(Uint8Array.from(pixelsOf((at) => [grey, at % 4 === 0 ? 255 : 0])), {
    raw: { width: SIDE, height: SIDE, channels: 2 },
  })
    .png()
    .toBuffer();
const deep = (valueAt) => Buffer.from(`P2 ${SIDE} ${SIDE} 65535 ${pixelsOf(valueAt).join(' ')}`);
const filesOf = (a, b = a) => ({ 'data/a/1.png': a, 'data/b/1.png': b });

async function decided(files, settings) {
  const made = await plan({ data: 'data', settings: { ...SMALL, ...settings } }, memoryHost(files));
  return [made.plan.settings.background, made.plan.settings.valueRange];
}

test('the background is white, unless marks would vanish on it', async () => {
  const [white, black] = [await mark(255), await mark(0)];
  expect(await decided(filesOf(black))).toEqual([255, null]);
  expect(await decided(filesOf(white))).toEqual([0, null]);
  expect(await decided(filesOf(white, black))).toEqual([128, null]);
  expect(await decided(filesOf(white), { background: 255 })).toEqual([255, null]);
});

test("the range is the images' own, which a dead pixel does not take over", async () => {
  const thermal = (at) => 7000 + (at % 101);
  expect(await decided(filesOf(deep(thermal)))).toEqual([255, [7000, 7100]]);
  expect(await decided(filesOf(deep((at) => (at === 9 ? 65535 : thermal(at)))))).toEqual([255, [7000, 7200]]);
  expect(await decided(filesOf(deep((at) => (at === 9 ? 900 : 0))))).toEqual([255, [0, 900]]);
  expect(await decided(filesOf(deep(() => 5)))).toEqual([255, null]);
  expect(await decided(filesOf(deep(thermal)), { valueRange: null })).toEqual([255, null]);
});

test('first weights keep their range while it suits the images', async () => {
  const { saved } = await trainInMemory(filesOf(deep((at) => at)), { data: 'data', settings: SMALL });
  const from = (valueAt) => decided({ ...filesOf(deep(valueAt)), first: saved.last }, { init: 'first' });
  expect(await from((at) => Math.min(at, 4000))).toEqual([255, [0, 4095]]);
  expect(await from((at) => 9000 + (at % 101))).toEqual([255, [9000, 9100]]);
});

test('the request that began a run repeats it, with what its images decided', async () => {
  const { last } = await trainInMemory(
    filesOf(
      deep((at) => at),
      await mark(255),
    ),
    { data: 'data', settings: SMALL },
  );
  expect(repeatedSettings({}, SMALL, last)).toMatchObject({ background: 0, valueRange: [0, 4095] });
});

test('weights that are older than these settings see white, and the high byte', async () => {
  const { background, valueRange } = DEFAULTS;
  const seen = async (bytes) =>
    new Set(transformed(await decodePicture(bytes), { ...squashedTo([SIDE, SIDE]), background, valueRange }).data);
  expect(await seen(await mark(255))).toEqual(new Set([255]));
  expect(await seen(deep((at) => 7424 + (at % 256)))).toEqual(new Set([29]));
});

describeWith(['data'], 'the cases', () => {
  function caseOf(folder) {
    const root = join(DATA, '../cases', folder);
    const names = readdirSync(root, { recursive: true }).filter((name) => name.endsWith('.png'));
    return Object.fromEntries(names.map((name) => [`data/${name}`, readFileSync(join(root, name))]));
  }

  test('sixteen-bit/full is read as it always was', async () => {
    expect(await decided(caseOf('sixteen-bit/full'))).toEqual([255, null]);
  });

  test.each([
    ['white-on-transparent/data', { background: 0, valueRange: null }],
    ['sixteen-bit/twelve', { background: 255, valueRange: [0, 4095] }],
    ['sixteen-bit/thermal', { background: 255, valueRange: [7440, 7640] }],
  ])('%s is learnt, and predicted and exported with %j', async (folder, rendering) => {
    const files = caseOf(folder);
    const settings = { ...SMALL, epochs: 40, batchSize: 16, cropChance: 0, cropFraction: 1, flip: 0, lr: 0.003 };
    const { last, openDevice } = await trainInMemory(files, { data: 'data', settings });
    expect(last.preprocessing).toMatchObject(rendering);
    const [some] = Object.values(files);
    const seen = transformed(await decodePicture(some), last.preprocessing).data;
    expect(Math.max(...seen) - Math.min(...seen)).toBeGreaterThan(150);

    const classifier = classifierOf(last, MODEL);
    const pictures = { isOne: () => true, read: decodePicture };
    const { predict } = await startClassifier((await openDevice()).backend, portable(classifier), pictures);
    const labels = (await predict(Object.values(files))).map(([{ label }]) => label);
    expect(labels).toEqual(Object.keys(files).map((name) => name.split('/')[1]));

    const exported = await exportModel(trainedModel(classifier), 'tfjs');
    const { preprocessing } = JSON.parse(Buffer.from(exported.files.get(exported.description)));
    expect(preprocessing).toMatchObject(rendering);
  });
});
