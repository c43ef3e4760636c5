import { expect, test } from 'vitest';
import { sumInHalves } from '../../node/host/mpi/half-sum.ts';
import { launchedAs, srunWarning } from '../../node/host/mpi/launch.ts';
import { bindingWarning, placeOf } from '../../node/host/mpi/placement.ts';
import { HALF_SUMS } from '../support/mpi.ts';

const OPEN_MPI = { OMPI_COMM_WORLD_RANK: '2', OMPI_COMM_WORLD_SIZE: '8' };
const SRUN = { SLURM_PROCID: '2', SLURM_STEP_NUM_TASKS: '8' };
const PMI = { PMI_RANK: '2', PMI_SIZE: '8' };
/** What the daemon of another launcher has from srun. */
const DAEMON = { SLURM_PROCID: '0', SLURM_STEP_NUM_TASKS: '2' };

test.each([
  ['mpirun', 'Open MPI', { ...DAEMON, ...OPEN_MPI }],
  ['mpiexec', 'MPICH', { ...DAEMON, ...PMI, MPI_LOCALRANKID: '2' }],
  ['srun', 'Open MPI', { ...SRUN, PMIX_RANK: '2' }],
  ['srun', 'MPICH', { ...SRUN, ...PMI }],
  ['srun', 'MPICH', { ...SRUN, ...PMI, PALS_RANKID: '2' }],
  ['mpiexec', 'MPICH', { ...PMI, PALS_RANKID: '2' }],
])('%s is known by its environment, with %s', (name, family, env) => {
  expect(launchedAs(env)).toMatchObject({ rank: 2, size: 8, family });
  expect(launchedAs(env).launcher.unbinding).toMatch(new RegExp(`^${name} `));
});

test.each([
  {},
  { SLURM_PROCID: '0', SLURM_NTASKS: '8' },
  { PALS_RANKID: '0', PMI_RANK: '0', PMI_SIZE: '1' },
  { ...SRUN, OMPI_COMM_WORLD_RANK: '0', OMPI_COMM_WORLD_SIZE: '1' },
])('a process with %o is alone', (env) => expect(launchedAs(env)).toBeUndefined());

test("Cray's PALS is known though it does not tell how many ranks there are", () => {
  const launch = launchedAs({ PALS_RANKID: '2', PALS_LOCAL_SIZE: '4', PMIX_RANK: '2' });
  expect(launch).toMatchObject({ rank: 2, size: undefined, leastSize: 4, family: 'MPICH' });
  expect(launch.launcher.unbinding).toBe('mpiexec --cpu-bind none');
});

test('srun is told what it lacks', () => {
  expect(srunWarning(SRUN)).toMatch(/--mpi=pmix/);
  expect(srunWarning({ ...SRUN, ...PMI })).toMatch(/SLURM_KILL_BAD_EXIT=1/);
  const complete = [{ PMIX_RANK: '2' }, { ...PMI, SLURM_KILL_BAD_EXIT: '1' }, OPEN_MPI];
  expect(complete.map((env) => srunWarning({ ...SRUN, ...env }))).toEqual([undefined, undefined, undefined]);
});

function jobOf(hosts, bindings, boundCores) {
  const members = [...hosts].map((host, rank) => ({ host, binding: bindings[rank], boundCores, hostCores: 64 }));
  return { members, launcher: launchedAs(OPEN_MPI).launcher };
}

test("a rank's place counts its own host, and divides the cores that it shares", () => {
  expect(placeOf(jobOf('abab', 'xxxx', 64), 3)).toEqual({ rankOnHost: 1, ranksOnHost: 2, cores: 32 });
  expect(placeOf(jobOf('aaaa', 'xyxy', 32), 2)).toEqual({ rankOnHost: 2, ranksOnHost: 4, cores: 16 });
});

test('a binding is warned of only where it wastes cores that the loader needs', () => {
  expect(bindingWarning(jobOf('ab', 'xx', 2), 8)).toMatch(/bound to 2 cores of the 64 on a.*--bind-to none/);
  expect(bindingWarning(jobOf('aa', 'xy', 1), 0)).toMatch(/bound to 1 core/);
  expect(bindingWarning(jobOf('aa', 'xy', 16), 1)).toBeUndefined();
  expect(bindingWarning(jobOf('aaaaaaaa', 'xxxxxxxx', 64), 1)).toBeUndefined();
});

/** Runs the ranks one after another, thrice: each pass finds what the pass before sent. */
function halfSums(arrays) {
  const size = arrays.length;
  const posted = { toAll: [], gathered: [] };
  const post = (kind, rank, sent, received, blockOf) => {
    posted[kind][rank] = sent.slice();
    const block = sent.length / size;
    for (const [from, each] of posted[kind].entries())
      received.set(each.subarray(blockOf(from) * block, (blockOf(from) + 1) * block), from * block);
  };
  const pass = () =>
    arrays.map((array, rank) => {
      const values = Float32Array.from(array);
      const allToAll = (sent, received) => post('toAll', rank, sent, received, () => rank);
      const allGather = (all) => post('gathered', rank, all, all, (from) => from);
      sumInHalves({ rank, size, allToAll, allGather }, values);
      return [...values];
    });
  return [pass(), pass(), pass()][2];
}

test('a sum in 16 bits rounds to the nearest even, adds in 32, and keeps what is not finite', () => {
  // Enough for every rank to have a block to add up.
  const all = Array(5).fill(HALF_SUMS).flat();
  const sums = halfSums([0, 1, 2].map((rank) => all.map(([terms]) => terms[rank])));
  expect(sums).toEqual([0, 1, 2].map(() => all.map(([, sum]) => sum)));
});
