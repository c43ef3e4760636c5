// From a run that is on its device to a folder that is ready for its first step.

import { epochsDone } from '../../../src/checkpoint/progress.ts';
import { HOLD_OUT_FILE } from '../../../src/data/holdout/name-list.ts';
import { describePlan, epochHeader } from '../../../src/report/run-summary.ts';
import type { Device, Recorder } from '../../../src/session/host.ts';
import type { Plan } from '../../../src/session/plan.ts';
import type { TrainingPlan } from '../../../src/train/run/run.ts';
import { textOf } from '../../../src/util/errors.ts';
import { counted } from '../../../src/util/format.ts';
import { say, separated } from '../../../src/util/wording.ts';
import { validationList } from '../data/datasets.ts';
import type { Job } from '../mpi/job.ts';
import { hostCount } from '../mpi/placement.ts';
import { toJson } from '../system/files.ts';
import { PACKAGE } from '../system/package.ts';
import { report } from '../system/report.ts';
import type { Destination } from './destination.ts';
import { claimDestination } from './destination.ts';
import type { RunFolder } from './folder.ts';
import { RunLogs } from './logs.ts';
import { USUAL_SAVE_MINUTES } from './output-options.ts';
import { refuseOthersFiles } from './ownership.ts';
import type { PreviousRun } from './previous-run.ts';

interface Opening {
  readonly plan: Plan;
  readonly training: TrainingPlan;
  readonly device?: Device;
  readonly job: Job;
}

/** Records what the run is, and shows it. */
async function announce(
  folder: RunFolder,
  files: object,
  { plan, training, job }: Opening,
  device: Device,
): Promise<void> {
  const {
    sources: [data, val = null],
    root,
    index,
    isHeldOut,
  } = plan.data;
  const { description, reason, workers } = device;
  const hardware = { device: description, workers, ranks: job.ranks.size };
  const run = { data, val, root, index, ...hardware, version: PACKAGE.version, ...files, origins: plan.origins };
  await folder.write('args.json', toJson({ ...plan.settings, run }));
  if (isHeldOut) await folder.write(HOLD_OUT_FILE, await validationList(training.dataset));

  const lines = [
    ...describePlan(training, { isHeldOut, weights: plan.weights }),
    ...(job.launcher
      ? [`Ranks    ${job.ranks.size} on ${counted(hostCount(job), 'host')}; rank 0 has what follows`]
      : []),
    `Device   ${description}`,
    ...(reason ? [say`Because  ${reason}`] : []),
    `Loader   ${counted(workers, 'thread')}`,
    `Folder   ${folder.path}`,
  ];
  report.note(separated(lines, '\n'));
  // Some launchers name a process that died by its id alone.
  const members = job.members.map(({ host, pid }, rank) => `Rank ${rank} is process ${pid} on ${host}`);
  for (const line of [...lines, ...members, epochHeader(training)]) await folder.log(line);
}

export async function openRecorder(place: Destination, previous: PreviousRun, opening: Opening): Promise<Recorder> {
  const { training, device } = opening;
  const { reports, best } = previous;
  // Reading the data and compiling have taken time since the store looked.
  await refuseOthersFiles(place, reports, epochsDone(training.progress));
  const folder = await claimDestination(place, reports, epochsDone(training.progress));
  const close = async (failure?: unknown): Promise<void> => {
    // A full disk must not hide the first error.
    if (failure) await folder.log(['error: ', textOf(failure)]).catch(() => {});
    await folder.close();
  };
  try {
    if (best) await folder.saveCheckpoint('best', best);
    const logs = new RunLogs(folder, training, previous);
    if (device) await announce(folder, { reports, keptSince: logs.kept.since }, opening, device);
    await logs.begin();
    const { saveEvery = 60 * USUAL_SAVE_MINUTES } = reports;
    return {
      folder: folder.path,
      save: folder.saveCheckpoint.bind(folder),
      keep: logs.kept.keep.bind(logs.kept),
      saveEverySeconds: saveEvery || Infinity,
      note: logs.note.bind(logs),
      close,
    };
  } catch (error) {
    await close();
    throw error;
  }
}
