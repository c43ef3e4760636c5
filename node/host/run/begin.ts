// From a run that is on its device to a folder that is ready for its first step.

import { epochsDone } from '../../../src/checkpoint/progress.ts';
import type { Run } from '../../../src/train/run/run.ts';
import { counted, grouped } from '../../../src/util/format.ts';
import { terminal } from '../../cli/terminal/terminal.ts';
import { describePlan } from '../../cli/terminal/training-report.ts';
import type { OpenBackend } from '../backends/choose.ts';
import { validationList } from '../data/datasets.ts';
import type { Job } from '../mpi/job.ts';
import { hostCount } from '../mpi/placement.ts';
import { toJson } from '../system/files.ts';
import { PACKAGE } from '../system/package.ts';
import { claimDestination } from './destination.ts';
import type { RunFolder } from './folder.ts';
import type { PreparedRun } from './prepare.ts';
import { Reports } from './reports.ts';

/** Records what the run is, and shows it. */
async function announce(
  job: Job,
  folder: RunFolder,
  reports: Reports,
  prepared: Omit<PreparedRun, 'state'>,
  { description: device, reason, workers }: OpenBackend,
): Promise<void> {
  const { plan, sources, isHeldOut, origin, heritage } = prepared;
  const { val, options } = plan.dataset;
  const hardware = { device, workers, ranks: job.ranks.size };
  const run = { data: sources[0], val: sources[1] ?? null, ...options, ...hardware, version: PACKAGE.version };
  const files = { reports: heritage.reports, keptSince: reports.kept.since };
  await folder.write('args.json', toJson({ ...plan.settings, run: { ...run, ...files } }));
  if (isHeldOut) await folder.write('holdout.txt', await validationList(plan.dataset));

  const validation =
    val.length === 0
      ? 'none for validation'
      : `${grouped(val.length)} ${isHeldOut ? 'held out for' : 'for'} validation`;
  const lines = [
    ...describePlan(plan, { validation, weights: origin }),
    ...(job.launcher
      ? [`Ranks    ${job.ranks.size} on ${counted(hostCount(job), 'host')}; rank 0 has what follows`]
      : []),
    `Device   ${device}`,
    ...(reason ? [`Because  ${reason}`] : []),
    `Loader   ${counted(workers, 'thread')}`,
    `Folder   ${folder.path}`,
  ];
  terminal.note(`${lines.join('\n')}\n`);
  // Some launchers name a process that died by its id alone.
  const members = job.members.map(({ host, pid }, rank) => `Rank ${rank} is process ${pid} on ${host}`);
  for (const line of [...lines, ...members]) await folder.log(line);
}

/** A failure frees the folder and the device. */
export async function beginInFolder(
  job: Job,
  prepared: Omit<PreparedRun, 'state'>,
  { run, opened }: { run: Run; opened: OpenBackend },
): Promise<{ folder: RunFolder; reports: Reports }> {
  const { plan, heritage } = prepared;
  let folder: RunFolder | undefined;
  try {
    folder = await claimDestination(prepared, heritage.reports, epochsDone(plan.progress));
    if (heritage.best) await folder.saveCheckpoint('best', heritage.best);
    const reports = new Reports(folder, plan, heritage);
    await announce(job, folder, reports, { ...prepared, plan: run }, opened);
    await reports.begin();
    return { folder, reports };
  } catch (error) {
    run.compiled.dispose();
    await folder?.close();
    throw error;
  }
}
