import { join } from 'node:path';
import { expect, test } from 'vitest';
import { decodeWeights } from '../../src/checkpoint/open.ts';
import { checkpointAt, refuses, succeeds } from '../support/command.ts';
import { readFixture } from '../support/foreign.ts';
import { runCommandsHere } from '../support/in-process.ts';
import { expectClose } from '../support/oracle.ts';
import { scratch, shapePng } from '../support/scratch.ts';

runCommandsHere();

const PARAMS = readFixture('mobilenet0.25-symbolic.params.gz');
const model = 'mobilenet0.25';

test("Gluon's weights are scored on, and go on training with, data that has as many classes", async () => {
  const classes = [...'abcdefghij'];
  const files = { 'zoo weights': PARAMS };
  for (const [at, name] of [...classes, ...classes].entries())
    files[`data/${name}/${at}.png`] = await shapePng('disc', at);
  const root = scratch(files);
  const [weights, data, out] = ['zoo weights', 'data', 'run'].map((name) => join(root, name));
  const flags = ['--model', model, '--size', 32, '--backend', 'wasm'];

  const scored = await succeeds(['eval', weights, data, ...flags, '--json']);
  expect(JSON.parse(scored.stdout).count).toBe(20);
  expect(scored.stderr).toContain("holds Gluon's weights for mobilenet0.25. Assuming the data's 10 classes");

  await succeeds(['train', data, '--init', weights, ...flags, '--lr', 1e-9, '--epochs', 1, '--out', out]);
  const trained = checkpointAt(join(out, 'last.safetensors'));
  const first = await decodeWeights(PARAMS, 'f', { model });
  expect(trained).toMatchObject({
    classes,
    preprocessing: { ...first.preprocessing, size: [32, 32], reducedDecode: true },
  });
  const [after, before] = [trained, first].map(({ tensors }) => tensors.get('classifier.weight').values);
  expectClose(after, before, { absolute: 1e-6 });
});

test("a file without --model is told its own, and Paddle's folder is not imported", async () => {
  const root = scratch({ 'zoo.params': PARAMS, '0/conv2d_0.w_0': '', '0/batch_norm_0.b_0': '' });
  await refuses(['predict', join(root, 'zoo.params'), 'a.png'], /It fits mobilenet0\.25: use --model mobilenet0\.25/);
  await refuses(['predict', join(root, '0'), 'a.png'], /holds Paddle's weights, and those are not imported/);
});
