// The automatic plan on real images and weights, and what ordinary runs take from a glance at their images.

import { cpSync, existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { checkpointAt, jsonOf, refuses, succeeds } from '../support/command.ts';
import { runCommandsHere } from '../support/in-process.ts';
import { describeWith } from '../support/needs.ts';
import { DATA } from '../support/paths.ts';
import { scratch } from '../support/scratch.ts';

runCommandsHere();

const caseData = (name) => join(DATA, '../cases', name, 'data');
/** Only DINOv2-S is taken at this size, however fast the machine. */
const SMALL = ['--size', 112, '--time', '1h'];

describeWith(['tensorflow', 'data', 'weights'], 'the automatic plan', () => {
  test('gives a model whose score eval repeats, and whose probabilities hold on new images', async () => {
    const [out, data] = [scratch(), join(DATA, 'coffee-symptoms-mini')];
    const [row] = await jsonOf(['train', join(data, 'train'), ...SMALL, '--out', out]);
    expect(row).toMatchObject({ epoch: 0, isCrossValidated: true, valCount: 200 });
    const report = scratch();
    const own = await jsonOf(['eval', out, join(data, 'train'), '--report', report]);
    expect([own.count, own.top1]).toEqual([200, row.valTop1]);
    expect(own.loss).toBeCloseTo(row.valLoss, 3);
    expect(readFileSync(join(report, 'predictions.csv'), 'utf8').trim().split('\n')).toHaveLength(201);
    await refuses(['eval', out, join(data, 'train'), '--flip-average'], /--flip-average cannot change those/);
    const fresh = await jsonOf(['eval', out, join(data, 'test')]);
    expect(fresh.top1).toBeGreaterThan(0.8);
    expect(fresh.calibrationError).toBeLessThan(0.1);
  });

  test.each(['left-right-flip', 'wide-pictures'])('learns %s', async (name) => {
    const [row] = await jsonOf(['train', caseData(name), ...SMALL, '--out', scratch()]);
    expect(row.valTop1).toBeGreaterThan(0.9);
  });

  test("puts a fine-tuned epoch's temperature into its weights, and leaves the state as it is", {
    tags: ['thorough'],
  }, async () => {
    const out = scratch();
    const flags = ['--size', 28, '--time', '1h', '--epochs', 1, '--keep-weights', 'kept-{epoch}', '--out', out];
    const [, { temperature }] = await jsonOf(['train', caseData('class-imbalance'), ...flags]);
    const biasOf = (name) => checkpointAt(join(out, `${name}.safetensors`)).tensors.get('head.bias').values;
    expect(biasOf('kept-1')).toEqual(biasOf('last').map((value) => value / temperature));
  });

  test('in a dry run, writes nothing', async () => {
    const out = join(scratch(), 'run');
    const { stderr } = await succeeds(['train', caseData('class-imbalance'), '--dry-run', '--out', out]);
    expect([stderr, existsSync(out)]).toEqual([expect.stringMatching(/^Plan .*classes are uneven/ms), false]);
  });

  test('offline and with an empty cache, stops and names --no-pretrained', async () => {
    const env = { HF_HUB_OFFLINE: '1', HF_HUB_CACHE: scratch() };
    await refuses(['train', caseData('class-imbalance'), '--time', '20s'], /--no-pretrained/, { env, cwd: scratch() });
  });

  test('refuses a time without its unit', () => refuses(['train', 'photos', '--time', 10], /such as 90s, 10m/));
});

describeWith(['data'], 'an ordinary run', () => {
  const notesOn = async (data, ...flags) =>
    (await succeeds(['train', data, '--model', 'mobilenet0.25', '--dry-run', ...flags])).stderr;

  test('does not mirror where that swaps classes, whatever they are called', async () => {
    const data = scratch();
    for (const [from, to] of [
      ['left', 'a'],
      ['right', 'b'],
    ])
      cpSync(join(caseData('left-right-flip'), from), join(data, to), { recursive: true });
    expect(await notesOn(data)).toContain('none is trained on');
    expect(await notesOn(data, '--flip', 0.5)).not.toContain('mirror');
    expect(await notesOn(data, '--recipe', 'torchvision-v1')).not.toContain('mirror');
  });

  test('sees long images whole, unless its size is as long', async () => {
    expect(await notesOn(caseData('wide-pictures'))).toContain('sees them whole');
    expect(await notesOn(caseData('wide-pictures'), '--size', '32x192')).not.toContain('sees them whole');
  });

  test.each(['food-101-mini', 'neu-steel-mini', 'coffee-symptoms-mini', 'cifar-10-mini'])(
    'crops and mirrors %s as usual',
    async (name) => {
      expect(await notesOn(join(DATA, name))).not.toMatch(/mirror|whole/);
    },
  );
});
