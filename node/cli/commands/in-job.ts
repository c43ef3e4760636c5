// A command's life as one rank of a job: it speaks on the first, and all end together, well or not.

import { hostname } from 'node:os';
import { setTimeout } from 'node:timers/promises';
import { errorInWords, messageOf, USER_ERROR_STATUS, UserError } from '../../../src/util/errors.ts';
import { AS_FLAGS } from '../../../src/util/wording.ts';
import type { Job } from '../../host/mpi/job.ts';
import { joinJob, NO_JOB, ownMember } from '../../host/mpi/job.ts';
import type { Launch } from '../../host/mpi/launch.ts';
import { launchedAs } from '../../host/mpi/launch.ts';
import type { Failure } from '../../host/mpi/ranks.ts';
import { MpiRanks, RanksFailed } from '../../host/mpi/ranks.ts';
import { explainFileError } from '../../host/system/files.ts';
import { terminal } from '../terminal/terminal.ts';

/** In which rank 0 may end the job with the same failure, so that it is not told by every rank. */
const PRECEDENCE_MS = 3000;

function failureOf(thrown: unknown, rank: number): Failure {
  const error = explainFileError(thrown);
  const isUsers = error instanceof UserError;
  const message = isUsers
    ? errorInWords(error.text, AS_FLAGS)
    : (error instanceof Error && error.stack) || messageOf(error);
  return { rank, host: hostname(), message, isUsers };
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
  const mpi = joinJob(launch);
  const ranks = new MpiRanks(mpi);
  try {
    await work({ ranks, members: await ranks.gather(ownMember()), launcher: launch.launcher, world: mpi.world });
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
