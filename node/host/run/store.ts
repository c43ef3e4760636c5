// Runs as folders: the one to resume, and the one to write to.

import { existsSync, lstatSync } from 'node:fs';
import { dirname, join } from 'node:path';
import type { Checkpoint, Resumable } from '../../../src/checkpoint/checkpoint.ts';
import { epochsDone } from '../../../src/checkpoint/progress.ts';
import type { Output, RunStore } from '../../../src/session/host.ts';
import type { Request } from '../../../src/session/request.ts';
import { AUTO } from '../../../src/session/request.ts';
import type { Chosen } from '../../../src/settings/settings.ts';
import { asWeights } from '../../../src/train/run/epoch-weights.ts';
import { UserError } from '../../../src/util/errors.ts';
import { option, say } from '../../../src/util/wording.ts';
import type { Job } from '../mpi/job.ts';
import { isFolder } from '../system/files.ts';
import { readCheckpoint } from '../weights/files.ts';
import type { DestinationOptions } from './destination.ts';
import {
  destination,
  holdsRun,
  refuseAmongPictures,
  requireUsable,
  resumedDestination,
  usualDestination,
} from './destination.ts';
import { HISTORY } from './file-names.ts';
import { checkpointPath } from './folder.ts';
import { outputOptionsSchema } from './output-options.ts';
import { refuseOthersFiles } from './ownership.ts';
import type { PreviousRun } from './previous-run.ts';
import { previousRunIn } from './previous-run.ts';
import { openRecorder } from './recorder.ts';
import { findResumable } from './resumable.ts';

const WAYS_ON = [
  say`To go on from a kept epoch, give its file as ${option('resume')}, with ${option('setAside')}; `,
  say`to start again, give ${option('setAside')} without ${option('resume')}.`,
];

/** The checkpoint in `out`. One request both starts a run and goes on with it, as a requeued job needs. */
async function findInOut(out: string | undefined): Promise<Checkpoint | undefined> {
  const auto = option('resume', AUTO);
  if (!out) {
    const hint = existsSync(AUTO)
      ? say` For the run in the folder ${AUTO}, give ${option('resume', `./${AUTO}`)}.`
      : '';
    throw new UserError('invalid-option', say`${auto} looks for the run in ${option('out')}. Name that folder.${hint}`);
  }
  if (!(await isFolder(out))) return undefined;
  const file = checkpointPath(out, 'last');
  if (lstatSync(file, { throwIfNoEntry: false })) {
    return readCheckpoint(file).catch((error: unknown) => {
      throw error instanceof UserError
        ? error.and(say`${auto} never starts again over a checkpoint. ${WAYS_ON}`)
        : error;
    });
  }
  // The history is written after `last`, and so is never there without it.
  if (!existsSync(join(out, HISTORY))) return undefined;
  throw new UserError('cannot-resume', say`${out} holds a run that has lost ${file}. ${WAYS_ON}`);
}

export class FolderStore implements RunStore {
  /** Of the snapshot that the run goes on from. */
  chainerLog: PreviousRun['chainerLog'];

  constructor(
    private readonly request: Request & DestinationOptions,
    private readonly job: Job,
  ) {}

  async find(resume: string): Promise<Checkpoint | undefined> {
    return resume === AUTO ? findInOut(this.request.out) : readCheckpoint((await findResumable(resume)).file);
  }

  async forNew({ init }: Chosen): Promise<Output> {
    const { request } = this;
    const { out, data = '', val = data, resume } = request;
    await requireUsable(out);
    // A kill before the first `last` may leave a `best`. It is moved, since it may as well be all that is left of a long run.
    const setAside = request.setAside || (resume === AUTO && holdsRun(out!, request));
    const named = out === undefined ? undefined : destination(out, { ...request, setAside }, init ?? undefined);
    if (named) await refuseAmongPictures(named.out, [data, val]);
    const reports = outputOptionsSchema.parse(request);
    if (named) await refuseOthersFiles(named, reports, request.startEpoch ?? 0);
    return {
      validateEvery: reports.validateEvery,
      open: (plan, training, device) =>
        openRecorder(
          named ?? usualDestination(data, plan.settings.model),
          { reports, chainerLog: this.chainerLog },
          { plan, training, device, job: this.job },
        ),
    };
  }

  async forResumed({ source: file, training: { progress, settings } }: Resumable): Promise<Output> {
    const place = await resumedDestination(file, progress.log, this.request);
    const given = outputOptionsSchema.parse(this.request);
    const found = await previousRunIn(dirname(file), progress.log, given, place.existing !== 'continue');
    await refuseOthersFiles(place, found.reports, epochsDone(progress));
    const best =
      found.best && settings.ema !== null ? asWeights(found.best, `The best epoch in ${dirname(file)}`) : found.best;
    return {
      validateEvery: found.reports.validateEvery,
      open: (plan, training, device) =>
        openRecorder(place, { ...found, best }, { plan, training, device, job: this.job }),
    };
  }
}
