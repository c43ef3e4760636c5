// Awkward data, folders and typing, as a user meets them. How each layout is read is in test/node/.

import { chmodSync, cpSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import { decodeSafetensors, encodeSafetensors } from '../../src/checkpoint/safetensors.ts';
import { jsonOf, refuses, succeeds } from '../support/command.ts';
import { newFolder, readJson } from '../support/folders.ts';
import { runCommandsHere, tandemHere } from '../support/in-process.ts';
import { describeWith } from '../support/needs.ts';
import { scratch, shapeFiles, shapePng } from '../support/scratch.ts';
import { TINY } from '../support/tiny-models.ts';

runCommandsHere();

const SMALL = [...TINY, '--workers', 0];
const [NFC, NFD] = ['cr\u00e8me b', 'cre\u0300me b'];

test.each([
  ['trian photos', 'Did you mean train?'],
  ['train photos --modle resnet18', /Did you mean .*--model/],
  ['train photos --learning_rate=0.1', "'--learning_rate=0.1'\n(Did you mean --lr?)\n"],
  ['train photos -lr 0.1', 'Did you mean --lr?'],
  ['train photos --amp', 'Did you mean --precision mixed?'],
  ['train my photos', 'a path with spaces needs quotes'],
  ['train photos --model resnet-18', 'Did you mean "resnet18"'],
  ['train photos --pretrained resnt50', 'Did you mean "resnet50"'],
  ['train photos --recipe fintune', 'Did you mean "finetune"'],
  ['train food101', 'Did you mean "food-101"'],
  ['compat paddle --model mobilnet', 'Did you mean "mobilenet"'],
])('"%s" gets a hint, before any data is looked for', async (line, hint) => {
  const cwd = scratch();
  await refuses(line.split(' '), hint, { cwd });
  expect(readdirSync(cwd)).toEqual([]);
});

test('classes are listed last, so that no script shifts the columns', async () => {
  const { stdout } = await succeeds(['data', scratch({ 'cat/1.jpg': '', '寿司/1.jpg': '' }), '--quick']);
  expect(stdout).toContain('train  val  class\n    1    0  cat\n    1    0  寿司\n    2    0  all\n');
});

describe.runIf(process.geteuid)('a user who may not write', () => {
  // Root obeys permissions only once it has given up its capabilities.
  const isRoot = process.geteuid?.() === 0;
  const launcher = isRoot ? ['setpriv', '--securebits=+noroot', '--bounding-set=-all', '--inh-caps=-all'] : [];

  test.each([
    [['train', 'photos', '--out', 'closed/run'], /closed cannot be written: permission denied.*--out/],
    [['data', 'generated-shapes'], /closed cannot be written: permission denied.*TANDEM_CACHE/],
  ])('is told which folder and what to change, by %j', async (args, message) => {
    const cwd = scratch({ 'closed/': '' });
    chmodSync(join(cwd, 'closed'), 0o555);
    await refuses(args, message, { cwd, launcher, env: { TANDEM_CACHE: 'closed' } });
  });
});

describeWith(['tensorflow'], 'a run', () => {
  const [begun, names] = [newFolder(), [NFC, '寿司']];
  let data = '';
  function copyOf(folder) {
    const copy = newFolder();
    cpSync(folder, copy, { recursive: true });
    return copy;
  }

  beforeAll(async () => {
    const paths = [NFD, '寿司'].flatMap((name) => [1, 2, 3, 4, 5].map((at) => `${name}/${NFD} ${at}.png`));
    const files = [...paths, '寿司/last.png'].map(async (path, at) => [path, await shapePng('disc', at)]);
    data = scratch(Object.fromEntries(await Promise.all(files)));
    const flags = ['--batch-size', 4, '--keep-short-batch', '--epochs', 2, '--stop-after', 2];
    await succeeds(['train', data, ...SMALL, ...flags, '--out', begun]);
  });

  test('of two classes has no top-5, and drops a last batch of one', () => {
    // 9 images train.
    expect(readJson(begun, 'log.json')).toMatchObject([{ epoch: 1, step: 2, valTop5: null }]);
  });

  test('on one image of each class has no validation', async () => {
    const args = ['train', scratch(await shapeFiles('', 1)), ...SMALL, '--epochs', 1, '--out', newFolder()];
    expect(await jsonOf(args)).toMatchObject([{ step: 1, valLoss: null }]);
  });

  test('keeps the head of weights whose classes are in the other Unicode form', async () => {
    const file = join(scratch(), 'decomposed.safetensors');
    const { tensors, metadata } = decodeSafetensors(readFileSync(join(begun, 'best.safetensors')), 'best');
    expect(JSON.parse(metadata.tandem).classes).toEqual(names);
    writeFileSync(file, encodeSafetensors({ tensors, metadata: { tandem: metadata.tandem.normalize('NFD') } }));
    const args = ['train', data, ...SMALL, '--init', file, '--out', newFolder()];
    expect((await succeeds([...args, '--stop-after', 1])).stderr).not.toContain('new head');
    await refuses([...args, '--freeze', 'blok2', '--overwrite'], 'Did you mean "block2"');
  });

  test.each([
    ["it has 1 image more than the run's 11", (at) => writeFileSync(at('寿司/new.png'), '')],
    ["it lacks 1 of the run's 11 images", (at) => rmSync(at('寿司/last.png'))],
    ['it has as many images, but some have another name', (at) => renameSync(at('寿司/last.png'), at('寿司/z.png'))],
    ['its classes now include new.', (at) => cpSync(at('寿司'), at('new'), { recursive: true })],
    ['its classes now include sushi, and lack 寿司.', (at) => renameSync(at('寿司'), at('sushi'))],
  ])('is not resumed where %s', async (message, change) => {
    const copy = copyOf(data);
    change((path) => join(copy, path));
    await refuses(['train', copy, ...SMALL, '--resume', begun], message);
  });

  test('resumes on a copy in the other Unicode form, where an empty file stands in for a lost image', async () => {
    const copy = copyOf(data);
    renameSync(join(copy, NFD), join(copy, NFC));
    writeFileSync(join(copy, '寿司/last.png'), '');
    expect(await jsonOf(['train', copy, ...SMALL, '--resume', copyOf(begun)])).toHaveLength(2);
  });

  test('on a list beside its images resumes from another working folder', async () => {
    const cwd = scratch({ 'a.png': await shapePng(), 'b.png': await shapePng(), 'all.txt': 'a.png 0\nb.png 1' });
    await succeeds(['train', 'all.txt', ...SMALL, '--epochs', 2, '--stop-after', 1, '--out', 'run'], { cwd });
    expect(await jsonOf(['train', ...SMALL, '--resume', join(cwd, 'run')])).toHaveLength(2);
  });

  test('goes on without an image that is deleted meanwhile, and names it once', async () => {
    const copy = copyOf(data);
    const args = ['train', copy, ...SMALL, '--epochs', 2, '--batch-size', 11, '--hold-out', 0, '--out', newFolder()];
    const { both } = await tandemHere(args, (text) => text.startsWith('Data') && rmSync(join(copy, '寿司/last.png')));
    expect(both.match(/last.png does not exist, so it is skipped/g)).toHaveLength(1);
    expect(both).toContain('Skipped as unreadable: 1 image.\nFinished.');
  });

  test('has predict name some of the images that it cannot read, and count the rest', async () => {
    const missing = Array.from({ length: 25 }, (_, at) => `gone-${at}.jpg`);
    await refuses(['predict', begun, ...missing, ...SMALL], /gone-19.jpg does not exist.\n +5 more problems/);
  });
});
