// Ranks that sum within TensorFlow's graph, under real launchers. NCCL's route runs on the CPU, against a stand-in.

import { execFileSync } from 'node:child_process';
import { mkdirSync, symlinkSync } from 'node:fs';
import { basename, join } from 'node:path';
import { beforeAll, expect, test } from 'vitest';
import { compile } from '../../node/host/backends/tensorflow/install.ts';
import { bindingFolder, installedRuntime } from '../../node/host/backends/tensorflow/runtime.ts';
import { NCCL_FILE, ncclArguments, SUMS_FILE } from '../../node/host/backends/tensorflow/sums.ts';
import { succeeds, tandem } from '../support/command.ts';
import { HALF_SUMS, mpich, mpirun, NVIDIA } from '../support/mpi.ts';
import { describeWith } from '../support/needs.ts';
import { scratch } from '../support/scratch.ts';

const SUPPORT = join(import.meta.dirname, '../support');
const bin = join(SUPPORT, 'linked-ranks.js');

/** Of what the weights moved by. The order of float32 sums changes, or each term and sum is rounded to 8 bits. */
const TOLERANCES = { whole: 1e-4, half: 2 ** -6 };

/** By case, each rank's findings. */
async function onRanks(cases, { launcher, env }, { folder = bindingFolder(installedRuntime()), standIns } = {}) {
  const { stdout } = await succeeds([JSON.stringify({ folder, standIns, cases })], { launcher, env, bin });
  return JSON.parse(stdout);
}

function expectAsOneProcess(ranks, route, isHalf = false) {
  expect(ranks.map((each) => each.route)).toEqual(ranks.map(() => route));
  expect(new Set(ranks.map(({ digest }) => digest)).size).toBe(1);
  expect(ranks[0].error).toBeLessThan(TOLERANCES[isHalf ? 'half' : 'whole']);
  if (isHalf) expect(ranks[0].error).toBeGreaterThan(TOLERANCES.whole);
  // The statistics, and three buckets.
  expect(ranks[0].sumsInStep).toBe(4);
}

describeWith(['tensorflow', 'mpi'], 'three ranks that sum over MPI', () => {
  const WAYS = {
    "Tandem's kernels": {},
    "TensorFlow's kernels and two replicas": { options: { cpuKernels: 'tensorflow' }, replicas: 2 },
    'XLA and accumulation': { options: { xla: true }, accumulate: 2 },
    '16 bits and accumulation': { isHalf: true, accumulate: 3 },
  };
  // Enough for every rank to have a block to add up.
  const rounded = Array(5).fill(HALF_SUMS).flat();
  let found = {};
  beforeAll(async () => {
    const terms = [0, 1, 2].map((rank) => rounded.map(([each]) => String(each[rank])));
    const others = { again: {}, rounded: { isHalf: true, terms }, short: { terms: [[1], [2], [4]] } };
    found = await onRanks({ ...WAYS, ...others, unbuilt: { triesNccl: true } }, { launcher: mpirun(3) });
  });

  test.each(Object.entries(WAYS))('equal one process, with %s', (name, { isHalf }) => {
    expectAsOneProcess(found[name], 'MPI', isHalf);
  });

  test('repeat a run bit for bit', () => {
    expect(found.again[0].digest).toBe(found["Tandem's kernels"][0].digest);
  });

  test('round 16-bit sums to the nearest even, add them in 32, and keep what is not finite', () => {
    expect(found.rounded).toEqual(Array(3).fill({ sums: rounded.map(([, sum]) => String(sum)) }));
  });

  test('sum fewer numbers than there are ranks', () => {
    expect(found.short).toEqual(Array(3).fill({ sums: ['7'] }));
  });

  test("say so where NCCL's route was not built", () => {
    expectAsOneProcess(found.unbuilt, 'MPI');
    expect(found.unbuilt[0].warnings).toEqual([expect.stringMatching(/^NCCL cannot join.*setup --cuda.*MPI instead/)]);
  });

  describeWith(['mpich'], 'under MPICH', () => {
    test('equal one process', async () => {
      expectAsOneProcess((await onRanks({ half: { isHalf: true } }, mpich(3))).half, 'MPI', true);
    });
  });
});

describeWith(['tensorflow', 'mpi', 'nvidia'], "two ranks that sum over NCCL's route", () => {
  const WAYS = {
    'a card each, XLA and mixed precision': { options: { xla: true }, precision: 'mixed' },
    'two cards each and accumulation': { replicas: 2, accumulate: 3 },
    '16 bits': { isHalf: true, options: { cpuKernels: 'tensorflow' } },
  };
  const FAULTS = {
    refuses: 'on rank 1, ncclCommInitRankConfig: Duplicate GPU detected',
    absent: 'did not join in time',
    silent: 'did not answer in time',
    wrong: 'on rank 1, a test sum gave 1 instead of 2',
  };
  const built = {};
  const job = { launcher: mpirun(2) };
  let found = {};

  // As "tandem setup --cuda" builds it: against NVIDIA's own headers and libraries, which must have every function.
  beforeAll(async () => {
    const [runtime, folder] = [installedRuntime(), scratch()];
    mkdirSync(join(folder, 'tensorflow'));
    symlinkSync(NVIDIA, join(folder, 'nvidia'));
    symlinkSync(join(bindingFolder(runtime), SUMS_FILE), join(folder, SUMS_FILE));
    const beside = { libraries: [join(folder, 'tensorflow', basename(runtime.libraries[0]))] };
    await compile(runtime, join(folder, NCCL_FILE), ncclArguments(beside));

    const headers = ['nccl', 'cuda_runtime', 'cuda_nvcc'].map((wheel) => `-I${join(NVIDIA, wheel, 'include')}`);
    const sources = { 'libcudart.so.12': join(SUPPORT, 'nccl-stand-in.cc'), 'libnccl.so.2': '/dev/null' };
    const standIns = Object.entries(sources).map(([name, source]) => {
      const linking = [
        '-shared',
        '-fPIC',
        `-Wl,-soname,${name},--default-symver,-z,nodelete`,
        '-o',
        join(folder, name),
      ];
      execFileSync('g++', ['-std=c++17', '-O1', ...headers, ...linking, '-x', 'c++', source]);
      return join(folder, name);
    });
    Object.assign(built, { folder, standIns });
    job.env = { STAND_IN_FOLDER: folder };

    // The two that only a wait can find get a short one.
    const faults = Object.keys(FAULTS).map((fault) => [
      fault,
      { fault, patienceSeconds: fault === 'wrong' ? 60 : 1.5 },
    ]);
    const cases = [...faults, ...Object.entries(WAYS)].map(([name, each]) => [name, { ...each, triesNccl: true }]);
    found = await onRanks(Object.fromEntries(cases), job, built);
  });

  test.each(Object.entries(WAYS))('equal one process, with %s, and sum once for each update', (name, way) => {
    expectAsOneProcess(found[name], 'NCCL', way.isHalf);
    // The statistics are never rounded.
    const counts = { sums: 4, halfSums: way.isHalf ? 3 : 0, living: way.replicas ?? 1, warnings: [] };
    expect(found[name]).toMatchObject([counts, counts]);
  });

  test.each(Object.entries(FAULTS))('all say so and take MPI where one NCCL is %s', (fault, reason) => {
    expectAsOneProcess(found[fault], 'MPI');
    const told = { warnings: [expect.stringContaining(reason)], sums: 0, living: 0 };
    expect(found[fault]).toMatchObject([told, told]);
  });

  test('take MPI where the real NCCL finds no GPU', async () => {
    const env = { CUDA_VISIBLE_DEVICES: '-1', NCCL_SOCKET_IFNAME: 'lo' };
    const { real } = await onRanks({ real: { triesNccl: true } }, { ...job, env }, { folder: built.folder });
    expectAsOneProcess(real, 'MPI');
    expect(real[0].warnings).toEqual([
      expect.stringMatching(/^NCCL cannot join the ranks: on rank 0, (cuda|nccl)\w+: /),
    ]);
  });

  test('end the job when one fails in a step that the other still waits in, and tell why once', async () => {
    const cases = { cut: { triesNccl: true, laterFault: 'cut' } };
    const { status, stderr } = await tandem([JSON.stringify({ ...built, cases })], { ...job, bin });
    expect(status).not.toBe(0);
    expect(stderr.match(/^error: .*/gm)).toEqual([expect.stringMatching(/^error: Rank 1 on .*Connection closed/)]);
  });
});
