import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, readdirSync, readFileSync, rmSync, watch } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { openTensorFlow } from '../../node/host/backends/tensorflow/open.ts';
import { installedRuntime } from '../../node/host/backends/tensorflow/runtime.ts';
import { openDataset } from '../../node/host/data/datasets.ts';
import { checkpointAt, jsonOf, refuses, succeeds } from '../support/command.ts';
import { runCommandsHere } from '../support/in-process.ts';
import { describeWith } from '../support/needs.ts';
import { LAUNCHER } from '../support/paths.ts';
import { expectSameTensors, trainUntil, withHoldOut } from '../support/runs.ts';
import { scratch, shapeFiles } from '../support/scratch.ts';
import { STORED_PACK } from '../support/tars.ts';

runCommandsHere();

const source = scratch(await shapeFiles('', 12));

test('threads that are killed and started again write the bytes that one does', async () => {
  const [whole, out] = [scratch(), scratch({ '.receipts/': '' })];
  const command = (folder, workers) => [
    'pack',
    source,
    '--out',
    folder,
    '--short-side=20',
    '--shard-size=1',
    `--workers=${workers}`,
  ];
  await succeeds(command(whole, 1));
  // Writing this receipt blocks, so the kill cannot come too late.
  const pipe = join(out, '.receipts/train-000030.tar.json.partial');
  execFileSync('mkfifo', [pipe]);
  const child = spawn(process.execPath, [LAUNCHER, ...command(out, 2)]);
  const watcher = watch(out, () => existsSync(join(out, 'train-000004.tar')) && child.kill('SIGKILL'));
  await once(child, 'exit');
  watcher.close();
  rmSync(pipe);
  await refuses(['data', out], /is a pack that is not finished/);
  expect((await jsonOf(command(out, 2))).kept).toBeGreaterThan(0);
  const contents = (folder) =>
    readdirSync(folder)
      .slice(1)
      .map((name) => [name, readFileSync(join(folder, name), 'hex')]);
  expect(contents(out)).toEqual(contents(whole));
});

// The hint reads the process's own arguments, and an environment gives the command a process.
test('a pattern that the shell expanded gets the fix', () =>
  refuses(['data', 'a-0.tar', 'a-1.tar'], /too many arguments.*\n.*a pattern in quotes/, { env: {} }));

describeWith(['tensorflow'], 'training from a pack', () => {
  test('gives the weights that its source does', async () => {
    const packed = scratch();
    await succeeds(['pack', source, '--out', packed, '--shard-size', 10, '--workers', 1]);
    const backend = await openTensorFlow(installedRuntime(), 'cpu');
    const settings = { model: 'squeezenet1.1', seed: 3, holdOut: 0.25 };
    const trainedOn = async (data) => trainUntil(backend, withHoldOut(await openDataset(data), settings), settings, 2);
    const [fromPack, fromSource] = [await trainedOn(packed), await trainedOn(source)];
    expect(fromPack.losses).toHaveLength(2);
    expectSameTensors(fromPack.last, fromSource.last);
  });

  test('on shards named by a pattern can be resumed', async () => {
    const [out, data] = [scratch(), join(STORED_PACK, 'train-{000000..000001}.tar')];
    const settings = ['--model=squeezenet1.1', '--size=32', '--batch-size=2', '--workers=0'];
    await succeeds(['train', data, '--out', out, ...settings, '--stop-after', 1]);
    await succeeds(['train', '--resume', out, '--workers=0', '--stop-after', 2]);
    expect(checkpointAt(join(out, 'last.safetensors')).training.progress.step).toBe(2);
  });
});
