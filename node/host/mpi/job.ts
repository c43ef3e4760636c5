// The job that a process is one rank of.

import { existsSync, readFileSync, readlinkSync } from 'node:fs';
import { availableParallelism, cpus, hostname } from 'node:os';
import { ALONE, type Ranks } from '../../../src/train/distributed/ranks.ts';
import { UserError } from '../../../src/util/errors.ts';
import { counted, shellWord } from '../../../src/util/format.ts';
import type { MpiWorld } from '../backends/tensorflow/sums.ts';
import { report } from '../system/report.ts';
import { type Launch, type Launcher, launchedAs, launcherSocket, SRUN_MPI_FIX, srunWarning } from './launch.ts';
import { type Mpi, startMpi } from './library.ts';

interface Member {
  readonly host: string;
  readonly pid: number;
  /** The cores that it may use, in the system's words, and how many those are. */
  readonly binding: string;
  readonly boundCores: number;
  readonly hostCores: number;
}

export interface Job {
  readonly ranks: Ranks;
  /** By rank. Empty, and without a launcher, for a process that is alone. */
  readonly members: readonly Member[];
  readonly launcher?: Launcher;
  readonly world?: MpiWorld;
}

const STATUS_FILE = '/proc/self/status';

export const NO_JOB: Job = { ranks: ALONE, members: [] };

export function ownMember(): Member {
  const status = existsSync(STATUS_FILE) ? readFileSync(STATUS_FILE, 'utf8') : '';
  const binding = /^Cpus_allowed_list:\s*(.*)/m.exec(status)?.[1] ?? '';
  return { host: hostname(), pid: process.pid, binding, boundCores: availableParallelism(), hostCores: cpus().length };
}

/** Without it, MPICH fails in words that do not tell why. */
function checkLauncherSocket(): void {
  const socket = launcherSocket();
  const link = `/proc/self/fd/${socket}`;
  if (socket === undefined || !existsSync(STATUS_FILE)) return;
  if (existsSync(link) && readlinkSync(link).startsWith('socket:')) return;
  throw new UserError(
    'distributed',
    "The program that started Tandem, such as npx or npm, did not hand on the launcher's connection. " +
      `Give the launcher Tandem itself: node ${shellWord(process.argv[1]!)}`,
  );
}

let started: Mpi | undefined;

function mpiFor({ family }: Launch): Mpi {
  started ??= startMpi(family);
  return started;
}

/** Where the launcher does not tell, this starts MPI, so the job must follow. */
export function rankCount(): number {
  const launch = launchedAs();
  return launch ? (launch.size ?? mpiFor(launch).size) : 1;
}

export function joinJob(launch: Launch): Mpi {
  checkLauncherSocket();
  const warning = srunWarning();
  if (warning) report.warn(warning);
  const { size, leastSize } = launch;
  const mpi = mpiFor(launch);
  if (mpi.size < leastSize || mpi.size > (size ?? Infinity)) {
    mpi.finalize();
    throw new UserError(
      'distributed',
      `The launcher started ${size ?? 'several'} ranks, but MPI sees ${counted(mpi.size, 'rank')}, so each would train alone. ` +
        `${SRUN_MPI_FIX} Otherwise name the launcher's own library in TANDEM_MPI_LIBRARY.`,
    );
  }
  return mpi;
}
