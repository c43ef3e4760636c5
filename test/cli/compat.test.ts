// A typical command line of each script, on the shared data, at a small size.

import { existsSync, readdirSync, readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { checkpointAt, refuses, succeeds } from '../support/command.ts';
import { readJson } from '../support/folders.ts';
import { npzOf, readFixture, snapshotMembers } from '../support/foreign.ts';
import { runCommandsHere } from '../support/in-process.ts';
import { describeWith } from '../support/needs.ts';
import { drawn } from '../support/oracle.ts';
import { DATA } from '../support/paths.ts';
import { scratch } from '../support/scratch.ts';

runCommandsHere();

const FOOD = join(DATA, 'food-101-mini');
const compat = (cwd, line, ...more) => succeeds(['compat', ...line.split(' '), ...more, '--workers', 0], { cwd });

/** A list as Chainer and Paddle have them, of every so many of a split's images. */
function foodList(split, every, prefix, extension) {
  const lines = (name) =>
    readFileSync(join(FOOD, 'meta', `${name}.txt`), 'utf8')
      .trim()
      .split('\n');
  const classes = lines('classes');
  const kept = lines(split).filter((_, index) => index % every === 0);
  return kept.map((line) => `${prefix}${line}.${extension} ${classes.indexOf(line.split('/')[0])}\n`).join('');
}

test('--dry-run prints the command alone, and needs neither data nor a device', async () => {
  const cwd = scratch();
  const { stdout } = await succeeds(['compat', 'chainermn', 'my list.txt', 'val.txt', '--dry-run'], { cwd });
  expect(stdout).toMatch(/^tandem train 'my list.txt' --val val.txt .* --graph cg.dot --set-aside\n$/);
  expect(readdirSync(cwd)).toEqual([]);
});

describeWith(['tensorflow', 'data'], 'tandem compat', () => {
  test("gluon goes on from the script's .params at the dropped rate, and then from its own epoch", async () => {
    const cifar = (name) => join(DATA, 'cifar-10-mini', name);
    const cwd = scratch({
      'imagenet-mobilenet0.25-30.params': readFixture('mobilenet0.25-counter.params.gz'),
      'few.idx': readFileSync(cifar('test.idx'), 'utf8').split('\n').slice(0, 40).join('\n'),
      'more.idx': readFileSync(cifar('test.idx'), 'utf8').split('\n').slice(40, 80).join('\n'),
    });
    for (const name of ['few.rec', 'more.rec']) symlinkSync(cifar('test.rec'), join(cwd, name));
    const data = ['--train-rec', 'few.rec', '--train-idx', 'few.idx', '--val-rec', 'more.rec'];
    const line = 'gluon --model mobilenet0.25 --mode hybrid --batch-size 10 --log-interval 2 --size 32';
    const { stdout, stderr } = await compat(cwd, `${line} --resume 30 --epochs 31`, ...data);
    expect(stdout).toMatch(/^tandem train .* --start-epoch 30 .*--init imagenet-mobilenet0.25-30.params/);
    expect(stderr.match(/^epoch 31 {2}step [24]\/4 {2}loss .* top-5 .* images\/s$/gm)).toHaveLength(2);
    expect(checkpointAt(join(cwd, 'imagenet-mobilenet0.25-31.safetensors')).training).toBeUndefined();

    await compat(cwd, `${line} --resume 31 --epochs 32`, ...data);
    const rows = [31, 32].map((epoch) => ({ epoch, step: 4 * epoch, lr: expect.closeTo(0.01, 10) }));
    expect(readJson(cwd, 'log.json')).toMatchObject(rows);
    expect(existsSync(join(cwd, 'imagenet-mobilenet0.25-32.safetensors'))).toBe(true);
  });

  test("chainermn writes Chainer's log, every ten iterations with --test, and the graph", async () => {
    const cwd = scratch({ 'train.txt': foodList('train', 30, '', 'jpg'), 'val.txt': foodList('test', 50, '', 'jpg') });
    const more = ['-R', join(FOOD, 'images'), '-m', join(DATA, 'real-files/chainer/mean.npy'), '--size', 80];
    await compat(cwd, 'chainermn train.txt val.txt -a googlenet -B 3 -E 2 --test --stop-after 10', ...more);
    const [row, ...others] = readJson(cwd, 'result/log');
    expect(others).toEqual([]);
    expect(row).toMatchObject({ epoch: 1, iteration: 10, lr: 0.01 });
    expect(Object.keys(row).sort()).toEqual([
      ...['elapsed_time', 'epoch', 'iteration', 'lr', 'main/accuracy', 'main/loss', 'main/loss1', 'main/loss2'],
      ...['main/loss3', 'validation/main/accuracy', 'validation/main/loss'],
    ]);
    expect(row['main/loss']).toBeCloseTo(row['main/loss3'] + 0.3 * (row['main/loss1'] + row['main/loss2']), 4);
    expect(readFileSync(join(cwd, 'result/cg.dot'), 'utf8')).toMatch(/^digraph "googlenet" \{/);
    expect(checkpointAt(join(cwd, 'result/best.safetensors')).meanImage.shape).toEqual([3, 256, 256]);
  });

  test('paddle finds the images that its lists misname, and keeps each epoch from 0', async () => {
    const lists = [foodList('train', 30, 'images/', 'jpeg'), foodList('test', 50, 'images/', 'jpeg')];
    const pictures = lists.join('').match(/^\S+(?=\.jpeg)/gm);
    const cwd = scratch({
      'data/train_list.txt': lists[0],
      'data/test_list.txt': lists[1],
      ...Object.fromEntries(pictures.map((name) => [`data/${name}.JPEG`, readFileSync(join(FOOD, `${name}.jpg`))])),
    });
    await refuses(['compat', 'paddle'], 'Name its folder with --data_dir', { cwd });
    await compat(cwd, 'paddle --data_dir data --model mobilenet0.25 --batch_size 10 --epochs 1 --size 32');
    const { training, classes } = checkpointAt(join(cwd, 'model/mobilenet0.25/0.safetensors'));
    expect(training).toMatchObject({ data: { train: 20, val: 5 }, progress: { step: 2 }, settings: { lr: 0.1 } });
    expect(classes).toHaveLength(10);
  });

  test("food101 goes on from the script's snapshot, with its velocities, iteration and log", {
    tags: ['thorough'],
  }, async () => {
    const scores = { 'main/loss': 2, 'main/accuracy': 0.2, 'validation/main/loss': 3, 'validation/main/accuracy': 0 };
    const log = [1, 2].map((epoch) => ({ ...scores, epoch, iteration: 3 * epoch, elapsed_time: 100 * epoch }));
    const members = snapshotMembers('mobilenetv2_food101', { iteration: 6, epoch: 2, epochLength: 600, log });
    const cwd = scratch({
      'trained/snapshot_epoch_2.npz': await npzOf(members),
      'trained/log.json': JSON.stringify(log),
    });
    const line = 'food101 --model mv2 --device -1 --height 32 --width 32 -b 256 -e 3';
    const last = () => checkpointAt(join(cwd, 'trained/last.safetensors'));

    // At a rate of next to nothing, one step leaves the velocity that came in, times the momentum.
    await compat(cwd, `${line} --resume trained/snapshot_epoch_2.npz --lr 1e-12 --stop-after 5`, '--dataset', FOOD);
    const key = 'updater/optimizer:main/predictor/conv2d_begin/conv/W/v';
    const before = drawn(key, [32, 3, 3, 3], -1e-3, 1e-3);
    const after = last().tensors.get('optimizer/velocity/conv_stem.weight').values;
    expect([...after]).toEqual([...before].map((value) => expect.closeTo(0.9 * value, 8)));

    expect(readJson(cwd, 'trained/earlier/log.json')).toEqual(log);

    // Plain "train" keeps what the script's files need.
    await succeeds(['train', '--resume', 'trained', '--workers', 0], { cwd });
    const rows = readJson(cwd, 'trained/log.json');
    expect(rows).toMatchObject([...log, { epoch: 3, iteration: 8, step: 6 }]);
    expect(rows[2]['main/loss']).toBeCloseTo(rows[2].loss, 5);
    expect(rows[2].elapsed_time).toBeGreaterThan(200);
    expect(existsSync(join(cwd, 'trained/model_epoch_3.safetensors'))).toBe(true);

    const { stderr } = await compat(cwd, `${line} --resume trained/snapshot_epoch_3.npz`, '--dataset', FOOD);
    expect(stderr).toMatch('trained/snapshot_epoch_3.safetensors, resumed at step 6');
  });
});
