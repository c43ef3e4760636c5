import { existsSync } from 'node:fs';
import { NonFiniteError } from '../../../src/backends/backend.ts';
import { DeviceError } from '../../../src/backends/webgpu/device.ts';
import { bestRow, epochsDone, isFinished, keptScores, type Progress } from '../../../src/checkpoint/progress.ts';
import type { Loader } from '../../../src/data/batches/batches.ts';
import { stepsPerEpoch } from '../../../src/data/batches/order.ts';
import type { Settings } from '../../../src/settings/settings.ts';
import type { Ranks } from '../../../src/train/distributed/ranks.ts';
import { DivergenceError, train } from '../../../src/train/loop.ts';
import type { Plan } from '../../../src/train/run/run.ts';
import { UserError } from '../../../src/util/errors.ts';
import { counted, percent, shellWord } from '../../../src/util/format.ts';
import { checkBackendFlags } from '../../host/backends/choose.ts';
import { withLoader } from '../../host/loader/threads.ts';
import { assist, brief, requireSameCommand, startTogether, type TeamFlags } from '../../host/mpi/distributed.ts';
import { inJob, type Job } from '../../host/mpi/job.ts';
import { beginInFolder } from '../../host/run/begin.ts';
import { claimDestination } from '../../host/run/destination.ts';
import { checkpointPath, type RunFolder } from '../../host/run/folder.ts';
import { type PreparedRun, prepareRun } from '../../host/run/prepare.ts';
import { closingAfter, type Recording, record, savingOptions } from '../../host/run/recording.ts';
import { Reports } from '../../host/run/reports.ts';
import { AUTO, resumeFlag } from '../../host/run/resumable.ts';
import { DiskFullError } from '../../host/system/files.ts';
import { withInterrupts } from '../terminal/interrupts.ts';
import { terminal } from '../terminal/terminal.ts';
import { epochHeader, TrainingProgress } from '../terminal/training-report.ts';
import { modelFlag } from './model-module.ts';

interface TrainFlags extends TeamFlags {
  readonly json?: boolean;
}

/** After these, the user wants to know what is left of the run. */
const CUTS_SHORT = [DivergenceError, NonFiniteError, DeviceError, DiskFullError];

function closingLines(out: string, progress: Progress, settings: Settings): string[] {
  const { step, log } = progress;
  const model = modelFlag(settings.model);
  if (!isFinished(progress, settings))
    return [`Saved and stopped at step ${step}. To continue: tandem train ${resumeFlag(out)}${model}`];
  const best = bestRow(log);
  if (!best) return ['Finished.'];
  const { top1, isAverage } = keptScores(best);
  const early =
    epochsDone(progress) < settings.epochs
      ? ` early, after ${counted(settings.patience!, 'epoch')} without a better score`
      : '';
  const whose = isAverage ? ", by the weights' average" : '';
  const score = top1 === null ? '' : ` The best validation top-1 was ${percent(top1)}, in epoch ${best.epoch}${whose}.`;
  const file = checkpointPath(out, 'best');
  if (!existsSync(file))
    return [`Finished${early}.${score}`, 'That was before this run took over, so it has no best.safetensors.'];
  return [`Finished${early}.${score}`, `To use it: tandem predict ${shellWord(file)} PICTURE${model}`];
}

/** Runs the loop, and passes its events to the terminal and the run's files. */
async function follow(
  recording: Recording,
  flags: TrainFlags,
  options: { loader: Loader; ranks: Ranks; sources: readonly string[]; signal: AbortSignal },
): Promise<void> {
  const { run, folder } = recording;
  const show = (text: string): void => (flags.json ? terminal.note(text) : terminal.result(text));
  const print = async (...lines: string[]): Promise<void> => {
    show(lines.join('\n'));
    for (const line of lines.filter(Boolean)) await folder.log(line);
  };
  const progress = new TrainingProgress(run);
  let unreadable = 0;
  await print(epochHeader(run));
  for await (const event of train(run, {
    ...options,
    ...savingOptions(recording),
    stopAfter: flags.stopAfter,
    halfExchange: flags.halfExchange,
  })) {
    progress.show(event);
    const line = await record(recording, event);
    if (event.type === 'unreadable') {
      unreadable++;
      terminal.warn(line!);
    } else if (event.type === 'epoch') {
      show(line!);
    } else if (event.type === 'end') {
      const skipped = unreadable > 0 ? [`Skipped as unreadable: ${counted(unreadable, 'picture')}.`] : [];
      await print('', ...skipped, ...closingLines(folder.path, event.progress, run.settings));
      if (flags.json) terminal.json(event.progress.log);
    }
  }
}

/** Why a job that is run again has no step left to take, if so. */
function whyIdle({ settings, dataset, progress }: Plan, { stopAfter = Infinity }: TrainFlags): string | undefined {
  const epochs = epochsDone(progress);
  if (isFinished(progress, settings)) return `has finished its ${counted(epochs, 'epoch')}`;
  const awaitsValidation = progress.step === (epochs + 1) * stepsPerEpoch(dataset.train.length, settings);
  return progress.step >= stopAfter && !awaitsValidation ? `has reached --stop-after ${stopAfter}` : undefined;
}

/** Touches no device. The run may have been killed between its last checkpoint and its other files. */
async function leaveAsDone(prepared: Omit<PreparedRun, 'state'>, why: string, flags: TrainFlags): Promise<void> {
  const { plan, heritage, out } = prepared;
  const folder = await claimDestination(prepared, heritage.reports, epochsDone(plan.progress));
  try {
    await new Reports(folder, plan, heritage).begin();
  } finally {
    await folder.close();
  }
  const line = `The run in ${out} ${why}. There is nothing to do.`;
  if (!flags.json) return terminal.result(line);
  terminal.note(line);
  terminal.json(plan.progress.log);
}

/** In a function of its own, so that the host's copy of the weights is freed once they are on the device. */
async function begin(
  job: Job,
  data: string | undefined,
  flags: TrainFlags,
): Promise<(Recording & { sources: readonly string[]; workers: number }) | undefined> {
  const { state, ...prepared } = await prepareRun(data, flags);
  const { step } = prepared.plan.progress;
  const idle = flags.resume === AUTO && whyIdle(prepared.plan, flags);
  if (idle) {
    await brief(job);
    await leaveAsDone(prepared, idle, flags);
    return undefined;
  }
  if (flags.resume !== AUTO && flags.stopAfter !== undefined && flags.stopAfter <= step) {
    throw new UserError(`--stop-after counts from the run's start, and the run is at step ${step}. Give a later step.`);
  }
  const { plan, heritage } = prepared;
  const { stopAfter, halfExchange } = flags;
  await brief(job, prepared, { stopAfter, halfExchange, validateEvery: heritage.reports.validateEvery });
  const started = await startTogether(job, flags, plan, state);
  const { folder, reports } = await beginInFolder(job, prepared, started);
  return { run: started.run, folder, reports, sources: prepared.sources, workers: started.opened.workers };
}

function withWhatIsLeft(error: unknown, folder: RunFolder): unknown {
  if (error instanceof Error && CUTS_SHORT.some((kind) => error instanceof kind)) {
    const last = checkpointPath(folder.path, 'last');
    error.message += existsSync(last) ? ` The last good checkpoint is ${last}.` : ' No checkpoint had been saved yet.';
  }
  if (error instanceof DivergenceError) error.message += ' With --mode eager, the layer that fails is named.';
  return error;
}

/** All that rank 0 does, or a process that is alone. */
async function lead(job: Job, data: string | undefined, flags: TrainFlags): Promise<void> {
  const { ranks } = job;
  const begun = await begin(job, data, flags);
  if (!begun) return;
  const { folder, sources, workers } = begun;
  await closingAfter(begun, () =>
    withInterrupts((signal) =>
      withLoader(workers, (loader) => follow(begun, flags, { loader, ranks, sources, signal })),
    ).catch((error: unknown) => Promise.reject(withWhatIsLeft(error, folder))),
  );
}

export function run(data: string | undefined, flags: TrainFlags): Promise<void> {
  return inJob(async (job) => {
    checkBackendFlags(flags);
    await requireSameCommand(job, flags);
    if (flags.halfExchange && !job.launcher) terminal.warn('--half-exchange has no effect without several ranks.');
    await (job.ranks.rank === 0 ? lead : assist)(job, data, flags);
  });
}
