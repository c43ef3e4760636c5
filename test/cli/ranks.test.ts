// The built command under real launchers.

import { spawnSync } from 'node:child_process';
import { cpSync, existsSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, expect, test } from 'vitest';
import { checkpointAt, jsonOf, refuses, succeeds, tandem } from '../support/command.ts';
import { newFolder, readJson } from '../support/folders.ts';
import { runCommandsHere } from '../support/in-process.ts';
import { mpich, mpirun } from '../support/mpi.ts';
import { describeWith } from '../support/needs.ts';
import { DATA, LAUNCHER } from '../support/paths.ts';
import { expectSameTensors, greatestDifference } from '../support/runs.ts';
import { scratch, shapeFiles } from '../support/scratch.ts';
import { WITHOUT_NORMS } from '../support/tiny-models.ts';

runCommandsHere();

// An epoch is 4 steps of 12, and 10 images validate.
const PLAIN = '--batch-size 12 --optimizer sgd --lr 0.01 --epochs 999 --warmup-epochs 0 --workers 0';
const FLAGS = [...WITHOUT_NORMS, ...PLAIN.split(' ')];
const CPU = ['--device', 'cpu'];

const lastOf = (out) => checkpointAt(join(out, 'last.safetensors'));
const logOf = (out) => readJson(out, 'log.json');
const pidOf = (out, rank) =>
  Number(readFileSync(join(out, 'training.log'), 'utf8').match(`Rank ${rank} is process (\\d+)`)[1]);

/** One that has ended stays listed until it is waited for. */
const isRunning = (pid) => /^[^Z]/.test(spawnSync('ps', ['-o', 'stat=', '-p', pid], { encoding: 'utf8' }).stdout);

/** Calls `act` once, when the run has printed a step of this epoch. */
function inEpoch(epoch, act) {
  let hasActed = false;
  return (child, { stderr }) => {
    if (hasActed || !stderr.includes(`epoch ${epoch}  step`)) return;
    hasActed = true;
    act(child);
  };
}

describeWith(['tensorflow', 'mpi'], 'ranks', () => {
  let data = '';
  let alone = '';
  const trainArgs = (out, ...flags) => ['train', data, ...FLAGS, '--out', out, ...flags];

  async function trained(flags, options) {
    const out = newFolder();
    return { out, ...(await succeeds(trainArgs(out, '--stop-after', 10, ...flags), options)) };
  }

  function expectAsAlone(out, single = alone) {
    expect(greatestDifference(lastOf(out), lastOf(single))).toBeLessThan(1e-5);
    for (const [index, row] of logOf(single).entries()) {
      for (const name of ['loss', 'valLoss', 'top1', 'valTop1'])
        expect(logOf(out)[index][name]).toBeCloseTo(row[name], 5);
    }
  }

  beforeAll(async () => {
    data = scratch({
      ...(await shapeFiles('train/', 24, ['cross', 'disc'])),
      ...(await shapeFiles('val/', 5, ['cross', 'disc'])),
    });
    alone = (await trained(CPU)).out;
  });

  test.each([
    ['two replicas', ['--device', 'cpu,cpu']],
    ['two accumulated parts', [...CPU, '--accumulate', 2]],
  ])('%s reach the weights of one process', async (_, flags) => {
    expectAsAlone((await trained(flags)).out);
  });

  test('two ranks of two replicas do too, and only the first prints', async () => {
    const { out, stdout, stderr } = await trained(['--device', 'cpu,cpu', '--json'], { launcher: mpirun(2) });
    expectAsAlone(out);
    expect(JSON.parse(stdout).map(({ exchangeSeconds }) => exchangeSeconds > 0)).toEqual([true, true]);
    expect(stderr).toMatch(/^Device .*ranks joined by MPI$/m);
    expect(stderr.match(/^Ranks +2 on 1 host/gm)).toHaveLength(1);
    expect(stderr.match(/^ +1 .* exchange \d+ ms/gm)).toHaveLength(1);
  });

  test('two ranks that accumulate do too, and resume bit for bit', { tags: ['thorough'] }, async () => {
    const [flags, job] = [[...CPU, '--accumulate', 2], { launcher: mpirun(2) }];
    const { out } = await trained(flags, job);
    expectAsAlone(out);
    const stopped = (await trained([...flags, '--stop-after', 6], job)).out;
    await succeeds(['train', '--resume', stopped, ...WITHOUT_NORMS, ...CPU, '--workers', 0, '--stop-after', 10], job);
    expectSameTensors(lastOf(stopped), lastOf(out));
  });

  test('two ranks on WebAssembly do too, through the host', async () => {
    const { out, stderr } = await trained(['--backend', 'wasm'], { launcher: mpirun(2) });
    expect(stderr).not.toMatch('ranks joined');
    expectAsAlone(out);
  });

  test('three ranks do too; SIGTERM to one stops all at one step, from which one process goes on', async () => {
    const out = newFolder();
    const { stdout } = await tandem(trainArgs(out, ...CPU, '--log-interval', 1), {
      launcher: mpirun(3),
      onOutput: inEpoch(2, () => process.kill(pidOf(out, 1), 'SIGTERM')),
    });
    const { step } = lastOf(out).training.progress;
    expect(stdout).toContain(`Saved and stopped at step ${step}.`);

    const further = newFolder();
    cpSync(alone, further, { recursive: true });
    const flags = [...WITHOUT_NORMS, ...CPU, '--workers', 0, '--stop-after', Math.max(11, step + 1)];
    for (const folder of [out, further]) await succeeds(['train', '--resume', folder, ...flags]);
    expectAsAlone(out, further);
    // The bound is far below what a step moves.
    expect(greatestDifference(lastOf(further), lastOf(alone))).toBeGreaterThan(1e-4);
  });

  test('ranks count 10 images once each, though one has none of the last batch', async () => {
    const args = ['eval', join(alone, 'best.safetensors'), data, ...WITHOUT_NORMS, ...CPU, '--batch-size', 8];
    const scores = await jsonOf(args, { launcher: mpirun(2) });
    const best = logOf(alone).toSorted((a, b) => b.valTop1 - a.valTop1 || a.valLoss - b.valLoss)[0];
    expect(scores).toMatchObject({ count: 10, loss: expect.closeTo(best.valLoss, 5), top1: best.valTop1, top5: null });
  });

  test('a rank that is killed is named, and the job ends within 10 s', async () => {
    const out = newFolder();
    let killedAt = 0;
    const { status, stderr } = await tandem(trainArgs(out, ...CPU, '--log-interval', 1), {
      launcher: mpirun(2),
      onOutput: inEpoch(1, () => {
        process.kill(pidOf(out, 1), 'SIGKILL');
        killedAt = performance.now();
      }),
    });
    await expect.poll(() => isRunning(pidOf(out, 0)), { timeout: 10_000 }).toBe(false);
    expect(performance.now() - killedAt).toBeLessThan(10_000);
    expect(status).not.toBe(0);
    expect(stderr).toMatch(/rank 1 .* signal 9/);
  });

  /** Rank 1 has a command of its own. */
  async function refusesPair(second, message) {
    const out = newFolder();
    const args = [...trainArgs(out, ...CPU), ':', '-n', 1, process.execPath, LAUNCHER, 'train', ...second];
    const { stderr } = await refuses(args, message, { launcher: mpirun(1) });
    expect(stderr.match(/error: /g)).toHaveLength(1);
    expect(existsSync(out)).toBe(false);
  }

  test('ranks with other settings are refused', () =>
    refusesPair([data, ...FLAGS, ...CPU, '--lr', 0.5], /ranks differ in --lr: it is 0.01 on rank 0 .* 0.5 on rank 1/));

  test('ranks with other data are refused', () => {
    const copy = scratch();
    cpSync(data, copy, { recursive: true });
    rmSync(join(copy, 'train/disc/3.png'));
    writeFileSync(join(copy, 'train/cross/new.png'), readFileSync(join(data, 'train/disc/3.png')));
    return refusesPair([copy, ...FLAGS, ...CPU], /ranks differ in the fingerprint .* same data/);
  });

  test("another rank's mistake is told once, with its rank", () =>
    refusesPair([join(data, 'nowhere'), ...FLAGS, ...CPU], /error: Rank 1 on \S+: .*nowhere/));

  test('a launcher that MPI does not know of is refused', () =>
    refuses(trainArgs(newFolder()), /started 2 ranks, but MPI sees 1 rank.*--mpi=pmix/, {
      env: { PMI_RANK: '0', PMI_SIZE: '2', TANDEM_MPI_LIBRARY: 'libmpi.so.40' },
    }));

  describeWith(['mpich'], 'under MPICH', () => {
    test('two ranks reach the weights of one process', async () => {
      expectAsAlone((await trained(CPU, mpich(2))).out);
    });
  });

  describeWith(['data', 'namespaces'], 'on two hosts', () => {
    test('CIFAR-10 is learned, with gradients in 16 bits', { tags: ['thorough'] }, async () => {
      const out = newFolder();
      const launcher = [
        'unshare',
        '--net',
        '--mount',
        '--uts',
        'sh',
        join(import.meta.dirname, '../support/two-hosts.sh'),
      ];
      const flags = [...WITHOUT_NORMS, '--epochs', 1, '--batch-size', 50, '--crop-area', '1,1', '--workers', 0];
      const args = ['train', join(DATA, 'cifar-10-mini'), ...flags, '--half-exchange', ...CPU, '--out', out];
      const { stderr } = await succeeds(args, { launcher, env: { TF_NUM_INTRAOP_THREADS: '1' } });
      expect(stderr).toMatch(/Ranks +2 on 2 hosts/);
      const [{ step, top1 }] = logOf(out);
      // Chance is a tenth.
      expect(top1).toBeGreaterThan(0.15);
      const parameters = Number(/([\d,]+) parameters/.exec(stderr)[1].replaceAll(',', ''));
      const bytesEach = Number(/bytes received: (\d+)/.exec(stderr)[1]) / (step * parameters);
      expect(bytesEach).toBeGreaterThan(2);
      expect(bytesEach).toBeLessThan(3);
    });
  });
});
