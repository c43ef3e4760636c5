// Real launchers, on this machine.

import { spawnSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { delimiter, dirname, join } from 'node:path';

/** The folder `nvidia` of NVIDIA's wheels for NCCL, CUDA's runtime and its compiler, as pip installs them. */
export const NVIDIA = process.env.TANDEM_TEST_NVIDIA ?? '';

const ULP = 2 ** -7;
/** Three ranks' terms, and their sum when it travels in 16 bits. */
export const HALF_SUMS = [
  [[1 + ULP / 2, 0, 0], 1],
  [[1 + 1.5 * ULP, 0, 0], 1 + 2 * ULP],
  [[-1 - 0.6 * ULP, 0, 0], -1 - ULP],
  [[1, ULP / 2, ULP / 2], 1 + ULP],
  [[2 ** -100, 2 ** -100, 0], 2 ** -99],
  [[1, Infinity, 1], Infinity],
  [[1, 1, Number.NaN], Number.NaN],
];

const succeeds = (command, ...args) => spawnSync(command, args).status === 0;

/** Open MPI's, with more ranks than cores and as any user. */
export function mpirun(ranks, ...options) {
  return ['mpirun', '--allow-run-as-root', '--oversubscribe', ...options, '-n', ranks];
}

/** MPICH's mpiexec, which cannot share a PATH with Open MPI's. */
export function mpich(ranks) {
  const launcher = process.env.TANDEM_TEST_MPICH;
  return { launcher: [launcher, '-n', ranks], env: { PATH: dirname(launcher) + delimiter + process.env.PATH } };
}

/** Why each of these needs cannot be met, if so. */
export function missingForMpi() {
  const version = spawnSync('mpirun', ['--version'], { encoding: 'utf8' }).stdout ?? '';
  const hasNamespaces = succeeds('unshare', '--net', '--mount', '--uts', 'ip', 'link', 'add', 'type', 'veth');
  return {
    ...(!version.includes('Open MPI') && { mpi: "no Open MPI's mpirun on PATH" }),
    ...(!existsSync(process.env.TANDEM_TEST_MPICH ?? '') && { mpich: "TANDEM_TEST_MPICH names no MPICH's mpiexec" }),
    ...(!(NVIDIA && existsSync(join(NVIDIA, 'nccl/include/nccl.h'))) && {
      nvidia: "TANDEM_TEST_NVIDIA names no NCCL wheel's folder",
    }),
    ...(!hasNamespaces && { namespaces: 'network namespaces need root and iproute2' }),
  };
}
