import { existsSync } from 'node:fs';
import { dirname, relative } from 'node:path';
import { NonFiniteError } from '../../src/backends/backend.ts';
import { DeviceError } from '../../src/backends/webgpu/device.ts';
import type { Loader } from '../../src/data/batches.ts';
import { UserError } from '../../src/errors.ts';
import { counted, grouped, percent, shellWord } from '../../src/report/format.ts';
import { DivergenceError, train } from '../../src/train/loop.ts';
import { bestRow, epochsDone, type Progress } from '../../src/train/progress.ts';
import { type Run, startRun } from '../../src/train/run.ts';
import { type BackendFlags, checkBackendFlags, type OpenBackend, openBackend, showCompiling } from '../backends.ts';
import { warnOfSkipped } from '../datasets.ts';
import { isFolder, toJson } from '../files.ts';
import { withLoader } from '../loader/threads.ts';
import { PACKAGE } from '../package.ts';
import { makeRoom } from '../run/destination.ts';
import { checkpointPath, RunFolder } from '../run/folder.ts';
import { withInterrupts } from '../run/interrupts.ts';
import { type PreparedRun, prepareRun, type RunFlags } from '../run/prepare.ts';
import { Reports } from '../run/reports.ts';
import { terminal } from '../terminal/terminal.ts';
import { describePlan, EPOCH_HEADER, epochLine, TrainingProgress } from '../terminal/training-report.ts';

interface TrainFlags extends RunFlags, BackendFlags {
  readonly stopAfter?: number;
  readonly json?: boolean;
}

/** Records what the run is, and shows it. */
async function announce(
  folder: RunFolder,
  prepared: Omit<PreparedRun, 'state'>,
  { description: device, reason, workers }: OpenBackend,
): Promise<void> {
  const { plan, sources, isHeldOut, origin, heritage } = prepared;
  const { root, val, options } = plan.dataset;
  const run = { data: sources[0], val: sources[1] ?? null, ...options, device, workers, version: PACKAGE.version };
  await folder.write('args.json', toJson({ ...plan.settings, run: { ...run, reports: heritage.reports } }));
  if (isHeldOut) {
    const from = options?.root ?? ((await isFolder(root)) ? root : dirname(root));
    await folder.write('holdout.txt', val.map(({ file }) => `${relative(from, file)}\n`).join(''));
  }

  const validation =
    val.length === 0
      ? 'none for validation'
      : `${grouped(val.length)} ${isHeldOut ? 'held out for' : 'for'} validation`;
  const lines = [
    ...describePlan(plan, { validation, weights: origin }),
    `Device   ${device}`,
    ...(reason ? [`Because  ${reason}`] : []),
    `Loader   ${counted(workers, 'thread')}`,
    `Folder   ${folder.path}`,
  ];
  terminal.note(`${lines.join('\n')}\n`);
  for (const line of lines) await folder.log(line);
}

function closingLines(out: string, { step, log }: Progress, isFinished: boolean): string[] {
  if (!isFinished) return [`Saved and stopped at step ${step}. To continue: tandem train --resume ${shellWord(out)}`];
  const best = bestRow(log);
  if (!best) return ['Finished.'];
  const score =
    best.valTop1 === null ? '' : ` The best validation top-1 was ${percent(best.valTop1)}, in epoch ${best.epoch}.`;
  const file = checkpointPath(out, 'best');
  if (!existsSync(file))
    return [`Finished.${score}`, 'That was before this run took over, so it has no best.safetensors.'];
  return [`Finished.${score}`, `To use it: tandem predict ${shellWord(file)} PICTURE`];
}

/** Runs the loop, and passes its events to the terminal and the run's files. */
async function follow(
  run: Run,
  folder: RunFolder,
  reports: Reports,
  flags: TrainFlags,
  options: { loader: Loader; sources: readonly string[]; signal: AbortSignal },
): Promise<void> {
  const print = async (...lines: string[]): Promise<void> => {
    if (flags.json) terminal.note(lines.join('\n'));
    else terminal.result(...lines);
    for (const line of lines.filter(Boolean)) await folder.log(line);
  };
  const progress = new TrainingProgress(run);
  await print(EPOCH_HEADER);
  for await (const event of train(run, {
    ...options,
    ...reports.loopOptions,
    stopAfter: flags.stopAfter,
    save: folder.saveCheckpoint.bind(folder),
  })) {
    progress.show(event);
    await reports.note(event);
    if (event.type === 'unreadable') {
      await folder.log(warnOfSkipped(event.problem));
    } else if (event.type === 'epoch') {
      await print(epochLine(event.log.at(-1)!, event.isBest && run.dataset.val.length > 0));
    } else if (event.type === 'end') {
      if (event.progress.log.length === 0) await reports.writeHistory([]);
      await print('', ...closingLines(folder.path, event.progress, event.isFinished));
      if (flags.json) terminal.json(event.progress.log);
    }
  }
}

/** In a function of its own, so that the host's copy of the weights is freed once they are on the device. */
async function begin(
  data: string | undefined,
  flags: TrainFlags,
): Promise<{
  run: Run;
  folder: RunFolder;
  reports: Reports;
  sources: readonly string[];
  workers: number;
}> {
  checkBackendFlags(flags);
  const { state, ...prepared } = await prepareRun(data, flags);
  const { step } = prepared.plan.progress;
  if (flags.stopAfter !== undefined && flags.stopAfter <= step) {
    throw new UserError(`--stop-after counts from the run's start, and the run is at step ${step}. Give a later step.`);
  }
  const opened = await openBackend(flags, prepared.plan.settings.precision);
  const run = await startRun(opened.backend, prepared.plan, state, showCompiling);
  const folder = await RunFolder.claim(prepared.out);
  const { plan, heritage } = prepared;
  await makeRoom(folder, prepared, heritage.reports, epochsDone(plan.progress));
  if (heritage.best) await folder.saveCheckpoint('best', heritage.best);
  const reports = new Reports(folder, plan, heritage);
  await announce(folder, prepared, opened);
  await reports.begin();
  return { run, folder, reports, sources: prepared.sources, workers: opened.workers };
}

export async function run(data: string | undefined, flags: TrainFlags): Promise<void> {
  const { run: started, folder, reports, sources, workers } = await begin(data, flags);
  try {
    await withInterrupts((signal) =>
      withLoader(workers, (loader) => follow(started, folder, reports, flags, { loader, sources, signal })),
    );
  } catch (error) {
    if (error instanceof DivergenceError || error instanceof NonFiniteError || error instanceof DeviceError) {
      const last = checkpointPath(folder.path, 'last');
      error.message += existsSync(last)
        ? ` The last good checkpoint is ${last}.`
        : ' No checkpoint had been saved yet.';
    }
    if (error instanceof DivergenceError) error.message += ' With --mode eager, the layer that fails is named.';
    // A full disk must not hide the first error.
    await folder.log(String(error)).catch(() => {});
    throw error;
  } finally {
    started.compiled.dispose();
    await folder.close();
  }
}
