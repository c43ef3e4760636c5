import type { Tensors } from '../backends/backend.ts';
import { bestRow, epochsDone, isFinished, type LogRow, NO_TOTALS, type Progress } from '../checkpoint/progress.ts';
import type { Loader } from '../data/batches/batches.ts';
import { stepsPerEpoch } from '../data/batches/order.ts';
import { noticingOutages } from '../data/batches/outage.ts';
import { TooManyUnreadable, UnreadableTally } from '../data/batches/unreadable.ts';
import type { Problem } from '../data/dataset.ts';
import { learningRate } from '../settings/schedules.ts';
import type { Settings } from '../settings/settings.ts';
import { UserError } from '../util/errors.ts';
import { secondsSince } from '../util/timing.ts';
import { option, say } from '../util/wording.ts';
import { ALONE, onAnyRank, type Ranks } from './distributed/ranks.ts';
import { addSums, type Sums } from './metrics.ts';
import { asAveraged, keepsAverage } from './programs/average.ts';
import { MOST_SKIPPED_STEPS } from './programs/loss-scale.ts';
import { checkpointOf, lastingState, type Run } from './run/run.ts';
import { exchangesOnHost } from './run/run-programs.ts';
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
  /** With `cacheFeatures`, before the first step. It counts the images of both splits that lacked features. */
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

export class DivergenceError extends UserError {
  constructor(what: string, step: number, { lr }: Settings) {
    super(
      'not-finite',
      say`${what} no longer finite at step ${step}, so the run stopped. Train again with a lower ${option('lr')} than ${lr}.`,
    );
  }
}

/** A step can spoil the weights while its own loss is still finite, and they must not replace a good checkpoint. */
async function readFiniteState(run: Run, step: number): Promise<Tensors> {
  const state = await run.compiled.readState(Object.keys(lastingState(run)));
  for (const [name, values] of Object.entries(state)) {
    let sum = 0;
    for (let i = 0; i < values.length; i++) sum += values[i]!;
    if (!Number.isFinite(sum)) throw new DivergenceError(`The values of ${name} are`, step, run.settings);
  }
  return state;
}

async function* saveLast(
  run: Run,
  { save, sources }: LoopOptions,
  progress: Progress,
  bytes?: Uint8Array,
): AsyncGenerator<TrainEvent, void> {
  if (run.division.rank === 0) {
    await save('last', bytes ?? checkpointOf(run, await readFiniteState(run, progress.step), { progress, sources }));
  }
  yield { type: 'saved', step: progress.step };
}

/** `last` comes last: a crash before it then repeats this epoch, rather than losing its other files. */
async function* saveEpoch(
  run: Run,
  options: LoopOptions,
  progress: Progress,
  isBest: boolean,
): AsyncGenerator<TrainEvent, void> {
  if (run.division.rank > 0) return yield* saveLast(run, options, progress);
  const state = await readFiniteState(run, progress.step);
  const encoded: { weights?: Uint8Array; state?: Uint8Array } = {};
  const encode = (content: 'weights' | 'state'): Uint8Array => {
    encoded[content] ??=
      content === 'state'
        ? checkpointOf(run, state, { progress, sources: options.sources })
        : checkpointOf(run, keepsAverage(progress.log.at(-1)!) ? asAveraged(state) : state);
    return encoded[content];
  };
  if (isBest) await options.save('best', encode('weights'));
  await options.keep?.(epochsDone(progress), encode);
  yield* saveLast(run, options, progress, encode('state'));
}

/** `progress` is kept up to date with the state, so that the two can be saved together however the loop ends. */
async function* runEpochs(run: Run, options: LoopOptions, progress: Progress): AsyncGenerator<TrainEvent, void> {
  const { settings, dataset, features } = run;
  const { loader, signal, ranks = ALONE, stopAfter = Infinity } = options;
  const { saveEverySeconds = Infinity, validateEvery = Infinity } = options;
  const steps = stepsPerEpoch(dataset.train.length, settings);
  const unreadable = { train: new UnreadableTally(dataset.train.length), val: new UnreadableTally(dataset.val.length) };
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
    const val = yield* validate(run, options, unreadable.val);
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
    Object.assign(progress, { log: [...progress.log, row], totals: NO_TOTALS, seconds: 0 });

    const isBest = bestRow(progress.log) === row;
    yield* saveEpoch(run, options, progress, isBest);
    savedAt = performance.now();
    yield { type: 'epoch', log: progress.log, isBest };
  }
}

/** Trains to the end or until told to stop, and leaves `last` at the step reached. */
export async function* train(run: Run, options: LoopOptions): AsyncGenerator<TrainEvent, void> {
  const progress = { ...run.progress };
  let savedStep: number | undefined;
  try {
    for await (const event of runEpochs(run, { ...options, loader: noticingOutages(options.loader) }, progress)) {
      if (event.type === 'saved') savedStep = event.step;
      yield event;
    }
  } catch (error) {
    // The weights are sound, and the images can be mended.
    if (error instanceof TooManyUnreadable && progress.step > 0 && savedStep !== progress.step) {
      yield* saveLast(run, options, progress);
    }
    throw error;
  }
  if (savedStep !== progress.step) yield* saveLast(run, options, progress);
  // No rank leaves, and so becomes open to signals, while rank 0 is saving.
  await options.ranks?.gather(null);
  yield { type: 'end', progress, isFinished: isFinished(progress, run.settings) };
}
