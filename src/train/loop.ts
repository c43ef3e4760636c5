import { awaitsProbe, epochsDone, isFinished, type LogRow, type Progress } from '../checkpoint/progress.ts';
import type { Loader } from '../data/batches/batches.ts';
import { stepsPerEpoch } from '../data/batches/order.ts';
import { noticingOutages } from '../data/batches/outage.ts';
import { TooManyUnreadable, UnreadableTally } from '../data/batches/unreadable.ts';
import type { Problem } from '../data/dataset.ts';
import type { Samples } from '../data/samples.ts';
import { learningRate } from '../settings/schedules.ts';
import { secondsSince } from '../util/timing.ts';
import { ALONE, onAnyRank, type Ranks } from './distributed/ranks.ts';
import { addSums, type Sums } from './metrics.ts';
import { keepsAverage } from './programs/average.ts';
import { MOST_SKIPPED_STEPS } from './programs/loss-scale.ts';
import { probe, probedSamples } from './run/probe.ts';
import type { Run } from './run/run.ts';
import { exchangesOnHost } from './run/run-programs.ts';
import { closeEpoch, DivergenceError, saveLast } from './saving.ts';
import { Exchange } from './steps/all-reduce.ts';
import { dealBatches } from './steps/step-batches.ts';
import { runSteps } from './steps/steps.ts';
import type { Metrics } from './task/task.ts';
import { evaluatorOf, loggedScores, type Validated, validate } from './validation.ts';

export interface StepReport {
  readonly step: number;
  readonly loss: number;
  readonly count: number;
  /** Over the batch. */
  readonly sums: Sums;
  readonly seconds: number;
  /** The part of `seconds` spent waiting for the batch. */
  readonly waited: number;
  /** And the part spent waiting for the ranks' exchange. */
  readonly exchanged: number;
  /** The epoch's means so far. */
  readonly epoch: Metrics;
}

export type TrainEvent =
  | ({ type: 'step' } & StepReport)
  | { type: 'validation'; done: number; seconds: number }
  /** With `validateEvery`, in mid-epoch. */
  | { type: 'validated'; step: number; metrics: Validated | null }
  /** With `cacheFeatures` or `probe`, before the first step. It counts the images that lacked features. */
  | { type: 'features'; done: number; total: number; seconds: number }
  | { type: 'unreadable'; problem: Problem }
  /** `last` now holds the run at this step. */
  | { type: 'saved'; step: number }
  /** Its checkpoints are saved by now. */
  | { type: 'epoch'; log: readonly LogRow[]; isBest: boolean }
  | { type: 'end'; progress: Progress; isFinished: boolean };

export interface LoopOptions {
  readonly loader: Loader;
  /** Those of the run's division. All see the same events, and stop and save at the same step. */
  readonly ranks?: Ranks;
  /** Replaces a checkpoint whole, or not at all. Only rank 0 saves and keeps. */
  save(name: 'last' | 'best', bytes: Uint8Array): Promise<void>;
  /** Where the data came from, in the runtime's own terms. `last` keeps it. */
  readonly sources: readonly string[];
  /** For `probe`: numbers that are equal for copies. */
  identify?(samples: Samples): Promise<Float64Array>;
  onProgress?(activity: string, share: number): void;
  /** Saves and stops, within one batch. */
  readonly signal?: AbortSignal;
  /** Saves and stops when the run has done this many steps in all. */
  readonly stopAfter?: number;
  /** Saves `last` in mid-epoch too, once this long has passed since it was saved. It changes no result. */
  readonly saveEverySeconds?: number;
  /** Validates in mid-epoch too, at each multiple of this many steps. It changes no result. */
  readonly validateEvery?: number;
  /**
   * Called at each epoch's end, to keep its weights, or all that resuming needs, beside `best` and `last`.
   * The same content is the same array, here and in `save`.
   */
  keep?(epoch: number, encode: (content: 'weights' | 'state') => Uint8Array): Promise<void>;
}

/** Epoch 0. It is not logged if it is stopped, and `last` then keeps the features so far. */
async function* probeEpoch(
  run: Run,
  options: LoopOptions,
  progress: Progress,
  unreadableVal: UnreadableTally,
): AsyncGenerator<TrainEvent, void> {
  const { signal, ranks = ALONE, saveEverySeconds = Infinity } = options;
  const [samples, start] = [probedSamples(run), performance.now()];
  // The settings may have come from the clock, and a run that is killed must not be planned anew.
  if (!run.storedFeatures) yield* saveLast(run, options, progress);
  let [savedAt, imagesPerSecond] = [performance.now(), 0];
  const splits = [{ samples, unreadable: new UnreadableTally(samples.length) }];
  for await (const event of run.headInputs!.fill(evaluatorOf(run), options, splits)) {
    yield event;
    if (event.type !== 'features') continue;
    imagesPerSecond = event.seconds > 0 ? event.done / event.seconds : 0;
    if (!(await onAnyRank(ranks, secondsSince(savedAt) >= saveEverySeconds))) continue;
    yield* saveLast(run, options, progress);
    savedAt = performance.now();
  }
  const probed = (await onAnyRank(ranks, signal?.aborted)) ? undefined : await probe(run, samples, options);
  const val = probed && (yield* validate(run, options, unreadableVal, probed.findings));
  if (!probed || val === undefined) return yield* saveLast(run, options, progress);
  const { scores, findings, ...fit } = probed;
  const isCrossValidated = run.dataset.val.length === 0 && scores !== null;
  const row = {
    ...{ epoch: 0, step: 0, lr: 0, ...fit },
    ...loggedScores(isCrossValidated ? scores : val, run),
    ...(isCrossValidated && { isCrossValidated }),
    ...{ imagesPerSecond, seconds: secondsSince(start) },
  };
  yield* closeEpoch(run, options, progress, row, { ...findings, ...(!isCrossValidated && { outOfFold: undefined }) });
}

/** `progress` is kept up to date with the state, so that the two can be saved together however the loop ends. */
async function* runEpochs(run: Run, options: LoopOptions, progress: Progress): AsyncGenerator<TrainEvent, void> {
  const { settings, dataset, features } = run;
  const { loader, signal, ranks = ALONE, stopAfter = Infinity } = options;
  const { saveEverySeconds = Infinity, validateEvery = Infinity } = options;
  const steps = stepsPerEpoch(dataset.train.length, settings);
  const unreadable = { train: new UnreadableTally(dataset.train.length), val: new UnreadableTally(dataset.val.length) };
  if (awaitsProbe(progress, settings)) yield* probeEpoch(run, options, progress, unreadable.val);
  if (awaitsProbe(progress, settings) || settings.epochs === 0) return;
  if (features && !isFinished(progress, settings)) {
    const splits = (['train', 'val'] as const).map((name) => ({
      samples: dataset[name],
      unreadable: unreadable[name],
    }));
    yield* features.fill(evaluatorOf(run), options, splits);
    if (await onAnyRank(ranks, signal?.aborted)) return;
  }
  const nextBatch = dealBatches(run, { loader, ranks }, unreadable.train, progress.step);
  const exchange = exchangesOnHost(run.division) ? new Exchange(run, ranks, run.division.isHalf) : undefined;
  const exchanges = { count: 0, seconds: 0 };
  let skipped = 0;
  let savedAt = performance.now();

  /** When it ends no step is left in the queue, so the state is that of `progress.step`. */
  async function* trainWhile(mayStart: (step: number) => Promise<boolean>): AsyncGenerator<TrainEvent, void> {
    let stepStart = performance.now();
    for await (const done of runSteps(run, { nextBatch, ranks, exchange }, progress.step, mayStart)) {
      const { count, sums, waited, exchanged } = done;
      for (const problem of done.problems) yield { type: 'unreadable', problem };
      const step = ++progress.step;
      const loss = sums.loss! / Math.max(1, count);
      if (!Number.isFinite(loss)) throw new DivergenceError('The loss is', step, settings);
      skipped = done.overflowed ? skipped + 1 : 0;
      if (skipped >= MOST_SKIPPED_STEPS) throw new DivergenceError('The gradients are', step, settings);

      const seconds = secondsSince(stepStart);
      stepStart += 1000 * seconds;
      progress.seconds += seconds;
      progress.totals = addSums(progress.totals, { ...sums, count });
      Object.assign(exchanges, addSums(exchanges, { count: 1, seconds: exchanged }));
      const soFar = run.spec.task.metrics(progress.totals);
      yield { type: 'step', step, loss, count, sums, seconds, waited, exchanged, epoch: soFar };
    }
  }

  const isSaveDue = (): boolean => secondsSince(savedAt) >= saveEverySeconds;
  for (let epoch = epochsDone(progress) + 1; !isFinished(progress, settings); epoch++) {
    const mayStart = async (step: number, pauses = false): Promise<boolean> =>
      step < Math.min(epoch * steps, stopAfter) && !(await onAnyRank(ranks, signal?.aborted || pauses));
    while (await mayStart(progress.step)) {
      const first = progress.step;
      yield* trainWhile((step) => mayStart(step, step > first && (step % validateEvery === 0 || isSaveDue())));
      if (progress.step > first && progress.step % validateEvery === 0 && progress.step < epoch * steps) {
        const metrics = yield* validate(run, options, unreadable.val);
        if (metrics !== undefined) yield { type: 'validated', step: progress.step, metrics };
      }
      if (!(await mayStart(progress.step)) || !(await onAnyRank(ranks, isSaveDue()))) continue;
      yield* saveLast(run, options, progress);
      savedAt = performance.now();
    }
    if (progress.step < epoch * steps) return;

    const { step, totals, seconds } = progress;
    const start = performance.now();
    const val = yield* validate(run, options, unreadable.val, { decides: !dataset.isTest });
    if (val === undefined || (await onAnyRank(ranks, signal?.aborted))) return;
    if (val && !Number.isFinite(val.loss + (val.average?.loss ?? 0)))
      throw new DivergenceError('The validation loss is', step, settings);
    const { loss, top1 } = run.spec.task.metrics(totals);
    const row = {
      epoch,
      step,
      lr: learningRate(settings, steps, step - 1),
      loss,
      top1,
      ...loggedScores(val, run),
      imagesPerSecond: totals.count / seconds,
      seconds: seconds + secondsSince(start),
      ...(exchanges.seconds > 0 && { exchangeSeconds: exchanges.seconds / exchanges.count }),
    };
    Object.assign(exchanges, { count: 0, seconds: 0 });
    yield* closeEpoch(run, options, progress, row, (keepsAverage(row) ? val?.average : val)?.findings);
    savedAt = performance.now();
  }
}

/** Trains to the end or until told to stop, and leaves `last` at the step reached. */
export async function* train(run: Run, options: LoopOptions): AsyncGenerator<TrainEvent, void> {
  const progress = { ...run.progress };
  // A head that is fitted has been saved, with predictions that the run no longer has.
  let savedStep = run.settings.epochs === 0 && isFinished(progress, run.settings) ? 0 : undefined;
  try {
    for await (const event of runEpochs(run, { ...options, loader: noticingOutages(options.loader) }, progress)) {
      if (event.type === 'saved') savedStep = event.step;
      yield event;
    }
  } catch (error) {
    // The weights are sound, and the images can be mended.
    const hasWork = awaitsProbe(progress, run.settings) || (progress.step > 0 && savedStep !== progress.step);
    if (error instanceof TooManyUnreadable && hasWork) yield* saveLast(run, options, progress);
    throw error;
  }
  if (savedStep !== progress.step) yield* saveLast(run, options, progress);
  // No rank leaves, and so becomes open to signals, while rank 0 is saving.
  await options.ranks?.gather(null);
  yield { type: 'end', progress, isFinished: isFinished(progress, run.settings) };
}
