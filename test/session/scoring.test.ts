// A checkpoint says how it is scored, and what its logits mean.

import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { loadClassifier } from '../../node/library/index.ts';
import { decodeCheckpoint, encodeCheckpoint } from '../../src/checkpoint/checkpoint.ts';
import { toDeviceLayout } from '../../src/checkpoint/layout.ts';
import { createTask } from '../../src/train/task/task.ts';
import { percent } from '../../src/util/format.ts';
import { visit } from '../support/browser/visit.ts';
import { checkpointAt } from '../support/command.ts';
import { readJson } from '../support/folders.ts';
import { tandemHere } from '../support/in-process.ts';
import { describeWith } from '../support/needs.ts';
import { scratch, shapeFiles } from '../support/scratch.ts';

const ON_WASM = ['--backend', 'wasm', '--workers', 0];
const data = scratch({ ...(await shapeFiles('train/', 24)), ...(await shapeFiles('val/', 4)) });
const image = join(data, 'val/cross/1.png');
const jsonHere = async (...args) => JSON.parse((await tandemHere([...args, ...ON_WASM, '--json'])).stdout);

const out = scratch();
const flags = '--model mobilenet0.25 --size 48 --epochs 1 --batch-size 2 --lr 0.003 --flip-average --loss binary'.split(
  ' ',
);
const [{ valLoss, valTop1 }] = await jsonHere('train', data, ...flags, '--out', out);
const [{ predictions }] = await jsonHere('predict', out, image);

test('sigmoid and softmax give their own probabilities, in the order of the logits', () => {
  const top = (activation, ...logits) => createTask({ activation }, 3).topClasses(Float32Array.from(logits), 2);
  const guess = (index, probability) => ({ index, probability: expect.closeTo(probability, 6) });
  expect(top('sigmoid', 0, Math.log(3), -1)).toEqual([guess(1, 3 / 4), guess(0, 1 / 2)]);
  expect(top('softmax', 0, Math.log(3), 0)).toEqual([guess(1, 3 / 5), guess(0, 1 / 5)]);
  expect(top('sigmoid', 50, 60, 0)).toEqual([guess(1, 1), guess(0, 1)]);
});

test("eval gives a flip-averaged run's own score, unless it is told not to", async () => {
  expect(await jsonHere('eval', out, data)).toMatchObject({ loss: expect.closeTo(valLoss, 6), top1: valTop1 });
  expect((await jsonHere('eval', out, data, '--no-flip-average')).loss).not.toBeCloseTo(valLoss, 6);
});

test('after the binary loss, predict and the library give sigmoids of the logits', async () => {
  const { tensors, source: _, ...description } = checkpointAt(join(out, 'best.safetensors'));
  const zeroed = [...tensors].map(([name, tensor]) => [
    name,
    { ...toDeviceLayout(tensor), values: tensor.values.map(() => 0) },
  ]);
  // The head's bias alone makes the logits.
  zeroed.findLast(([name, { shape }]) => name.endsWith('bias') && shape[0] === 3)[1].values.set([1, 2, 0]);
  const folder = scratch({ 'best.safetensors': encodeCheckpoint(new Map(zeroed), description) });
  const expected = [2, 1, 0].map((logit) => ({ probability: expect.closeTo(1 / (1 + Math.exp(-logit)), 6) }));
  expect((await jsonHere('predict', folder, image))[0].predictions).toMatchObject(expected);
  const classifier = await loadClassifier(folder, { backend: 'wasm' });
  expect((await classifier.predict([image]))[0]).toMatchObject(expected);
  await classifier.dispose();
});

test('an export names the activation, and the flip averaging that it leaves to its user', async () => {
  const folder = scratch();
  await tandemHere(['export', out, '--format', 'tfjs', '--out', folder]);
  expect(readJson(folder, 'tandem.json')).toMatchObject({ activation: 'sigmoid', flipAverage: true });
});

test("a checkpoint that does not say so is scored as its run's settings say", () => {
  const { training, model, classes, preprocessing } = checkpointAt(join(out, 'last.safetensors'));
  const bytes = encodeCheckpoint(new Map(), { training, model, classes, preprocessing });
  expect(decodeCheckpoint(bytes, 'it')).toMatchObject({ task: { activation: 'sigmoid' }, flipAverage: true });
});

describeWith(['browser'], 'the page', () => {
  test('scores and predicts as the command does', async () => {
    const report = scratch();
    await tandemHere(['eval', out, data, ...ON_WASM, '--report', report]);
    const { page, button, choose } = await visit('backend=wasm', { hasWebGpu: false });
    await choose('Choose a folder', data);
    await choose('Open checkpoint', join(out, 'best.safetensors'));
    await button('Score the validation images').click();
    await page.locator('.confusion').waitFor();
    // Each mistake is shown with its probability, which a score without the mirror image would change.
    const rows = readFileSync(join(report, 'predictions.csv'), 'utf8')
      .trim()
      .split(/\r?\n/)
      .slice(1)
      .map((row) => row.split(','));
    const mistakes = rows.flatMap(([, truth, , , guess, , probability]) =>
      truth === guess ? [] : [`taken for ${guess}, ${percent(Number(probability))}`],
    );
    expect(mistakes.length).toBeGreaterThan(2);
    expect((await page.locator('#understand').getByText('taken for').allTextContents()).sort()).toEqual(
      mistakes.sort(),
    );
    await choose('Choose an image', image);
    const shown = page.getByRole('list', { name: 'Predictions' }).locator('span');
    await shown.first().waitFor();
    expect(await shown.allTextContents()).toEqual(
      predictions.flatMap(({ label, probability }) => [label, percent(probability)]),
    );
  });
});
