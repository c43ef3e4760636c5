// A command's life as one rank of a job: joining, and ending together, well or not.

import { existsSync, readFileSync, readlinkSync } from 'node:fs';
import { availableParallelism, cpus, hostname } from 'node:os';
import { setTimeout } from 'node:timers/promises';
import { ALONE, type Ranks } from '../../../src/train/distributed/ranks.ts';
import { messageOf, USER_ERROR_STATUS, UserError } from '../../../src/util/errors.ts';
import { counted, shellWord } from '../../../src/util/format.ts';
import { terminal } from '../../cli/terminal/terminal.ts';
import { explainFileError } from '../system/files.ts';
import { type Launch, type Launcher, launchedAs, launcherSocket, SRUN_MPI_FIX, srunWarning } from './launch.ts';
import { type Mpi, type MpiWorld, startMpi } from './library.ts';
import { type Failure, MpiRanks, RanksFailed } from './ranks.ts';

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

/** In which rank 0 may end the job with the same failure, so that it is not told by every rank. */
const PRECEDENCE_MS = 3000;
const STATUS_FILE = '/proc/self/status';

export const NO_JOB: Job = { ranks: ALONE, members: [] };

function ownMember(): Member {
  const status = existsSync(STATUS_FILE) ? readFileSync(STATUS_FILE, 'utf8') : '';
  const binding = /^Cpus_allowed_list:\s*(.*)/m.exec(status)?.[1] ?? '';
  return { host: hostname(), pid: process.pid, binding, boundCores: availableParallelism(), hostCores: cpus().length };
}

function failureOf(thrown: unknown, rank: number): Failure {
  const error = explainFileError(thrown);
  const isUsers = error instanceof UserError;
  const message = !isUsers && error instanceof Error && error.stack ? error.stack : messageOf(error);
  return { rank, host: hostname(), message, isUsers };
}

/** Without it, MPICH fails in words that do not tell why. */
function checkLauncherSocket(): void {
  const socket = launcherSocket();
  const link = `/proc/self/fd/${socket}`;
  if (socket === undefined || !existsSync(STATUS_FILE)) return;
  if (existsSync(link) && readlinkSync(link).startsWith('socket:')) return;
  throw new UserError(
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

/** Said before MPI ends, since a launcher kills the other ranks as soon as one has left with an error. */
function tell({ message, isUsers }: RanksFailed): void {
  terminal.note(`error: ${message}`);
  process.exitCode = isUsers ? USER_ERROR_STATUS : 1;
}

/** Without ending MPI, which would wait for the others. The launcher then ends them, as for a rank that died. */
async function leaveAlone(failure: Failure): Promise<never> {
  if (failure.rank > 0) await setTimeout(PRECEDENCE_MS);
  terminal.isSilent = false;
  tell(new RanksFailed([failure]));
  return process.exit();
}

async function asRank(launch: Launch, work: (job: Job) => Promise<void>): Promise<void> {
  checkLauncherSocket();
  const warning = srunWarning();
  if (warning) terminal.warn(warning);
  const { size, leastSize, launcher } = launch;
  const mpi = mpiFor(launch);
  if (mpi.size < leastSize || mpi.size > (size ?? Infinity)) {
    mpi.finalize();
    throw new UserError(
      `The launcher started ${size ?? 'several'} ranks, but MPI sees ${counted(mpi.size, 'rank')}, so each would train alone. ` +
        `${SRUN_MPI_FIX} Otherwise name the launcher's own library in TANDEM_MPI_LIBRARY.`,
    );
  }
  const ranks = new MpiRanks(mpi);
  try {
    await work({ ranks, members: await ranks.gather(ownMember()), launcher, world: mpi.world });
    // Rank 0 may yet fail to save.
    await ranks.gather(null);
  } catch (error) {
    if (ranks.hasLeftStep) return leaveAlone(failureOf(error, ranks.rank));
    tell(error instanceof RanksFailed ? error : await ranks.fail(failureOf(error, ranks.rank)));
  }
  mpi.finalize();
}

/** For a command that ranks run together. Any other speaks on each, as `doctor` must on each host. */
export function leaveSpeakingToFirstRank(): void {
  terminal.isSilent = (launchedAs()?.rank ?? 0) > 0;
}

/** Runs `work` as a rank if a launcher started this process as one of several, and else alone. */
export function inJob(work: (job: Job) => Promise<void>): Promise<void> {
  const launch = launchedAs();
  if (launch) leaveSpeakingToFirstRank();
  return launch ? asRank(launch, work) : work(NO_JOB);
}
