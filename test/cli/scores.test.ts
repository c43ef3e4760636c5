// What "train", "eval" and "data" make of copies, hold-outs and uneven classes.

import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, test } from 'vitest';
import { jsonOf, refuses, succeeds } from '../support/command.ts';
import { runCommandsHere } from '../support/in-process.ts';
import { describeWith } from '../support/needs.ts';
import { DATA } from '../support/paths.ts';
import { scratch, shapeFiles } from '../support/scratch.ts';

runCommandsHere();

const CASES = join(DATA, '../cases');
const SMALL = '--model mobilenet0.25 --size 32 --batch-size 4 --epochs 1 --lr 0.0001 --workers 0'.split(' ');

describeWith(['tensorflow'], "eval on a run's own data", async () => {
  const data = scratch({ ...(await shapeFiles('', 20, ['disc'])), ...(await shapeFiles('', 5, ['ring'])) });
  const out = join(scratch(), 'run');
  const trained = {};
  beforeAll(async () => {
    Object.assign(trained, await succeeds(['train', data, ...SMALL, '--out', out]));
  });

  test("scores the hold-out, says so, and gives the run's figures", async () => {
    const { stdout, stderr } = await succeeds(['eval', out, data, '--json']);
    expect(stderr).toMatch(/Scoring the 5 images held out .* not the 20 that it was trained on/);
    const [row] = JSON.parse(readFileSync(join(out, 'log.json')));
    const { recalls, ...scores } = JSON.parse(stdout);
    expect(scores).toMatchObject({ count: 5, top1: row.valTop1, balanced: row.valBalanced });
    expect(recalls.reduce((right, { count, recall }) => right + count * recall, 0)).toBeCloseTo(5 * row.valTop1);
    expect(trained.stdout).toMatch(/On 5 images, that has a 95% interval .* balanced accuracy was/);
  });

  test('scores everything, or a list of names, on request', async () => {
    expect((await succeeds(['eval', out, data, '--all'])).stdout).toMatch(
      /^ *25 .*95% interval.*balanced.* 5 .* ring/ms,
    );
    expect(await jsonOf(['eval', out, data, '--only', join(out, 'holdout.txt')])).toMatchObject({ count: 5 });
  });

  test('refuses when the weights saw all of it', async () => {
    const whole = join(scratch(), 'run');
    await succeeds(['train', data, ...SMALL, '--init', out, '--hold-out', 0, '--out', whole]);
    await refuses(['eval', whole, data], /was trained on all of .* --all/);
  });
});

describeWith(['tensorflow', 'data'], 'data as people have it', () => {
  test('copies across splits are named, and not trained on', async () => {
    const data = join(CASES, 'duplicates-across-splits/data');
    const { train, problems } = await jsonOf(['data', data]);
    const copies = problems.filter(({ problem }) => problem.includes('copy of the validation image'));
    expect(copies.map(({ file }) => file.slice(data.length))).toContain('/train/apple_pie/1.jpg');
    const { stderr } = await succeeds(['train', data, ...SMALL, '--stop-after', 1, '--out', join(scratch(), 'run')]);
    expect(stderr).toContain(`${train - copies.length} training images`);
  });

  test("all of an image's rows stay on one side", async () => {
    const [list, out] = [join(CASES, 'repeated-rows-holdout/data/list.csv'), join(scratch(), 'run')];
    await succeeds(['train', list, ...SMALL, '--stop-after', 1, '--out', out]);
    const rows = readFileSync(list, 'utf8')
      .split('\n')
      .map((row) => row.split(',')[0]);
    const held = readFileSync(join(out, 'holdout.txt'), 'utf8').trim().split('\n');
    expect(held.toSorted()).toEqual(rows.filter((row) => held.includes(row)).sort());
    expect(new Set(held).size).toBe(3);
  });

  test('"data" takes --val', async () => {
    const [train, val] = ['train.txt', 'val.txt'].map((name) => join(CASES, 'data-val-flag', name));
    const lines = (file) => readFileSync(file, 'utf8').trim().split('\n').length;
    expect(await jsonOf(['data', train, '--val', val])).toMatchObject({ train: lines(train), val: lines(val) });
  });
});
