// A run's scores on its validation split.

import type { Tensors } from '../backends/backend.ts';
import type { LogRow } from '../checkpoint/progress.ts';
import { keptScores, NO_TOTALS } from '../checkpoint/progress.ts';
import type { Loader } from '../data/batches/batches.ts';
import { evaluationRequests } from '../data/batches/order.ts';
import type { UnreadableTally } from '../data/batches/unreadable.ts';
import type { Problem } from '../data/dataset.ts';
import { preprocessingOf } from '../settings/recipes.ts';
import { secondsSince } from '../util/timing.ts';
import { callSize } from './distributed/division.ts';
import type { Ranks } from './distributed/ranks.ts';
import { ALONE, onAnyRank } from './distributed/ranks.ts';
import { type Evaluator, evaluateBatches } from './evaluate.ts';
import type { LoopOptions, TrainEvent } from './loop.ts';
import type { Scores } from './metrics.ts';
import { addSums, gatherScores, logitsIn, scoreLogits, scoresOf } from './metrics.ts';
import { balancesClasses } from './programs/class-weights.ts';
import { batchInputs, type StepBatch } from './programs/programs.ts';
import type { Run } from './run/run.ts';
import type { HeldOut } from './task/calibration.ts';
import { dividedBy, fitTemperature } from './task/calibration.ts';
import { AnswerTally } from './task/scores.ts';
import type { Task } from './task/task.ts';

interface Calibrated extends Scores {
  /** Where one was fitted. The calibration error is then that of the logits divided by it. */
  readonly temperature?: number;
}

export interface Validated extends Calibrated {
  /** Those of the average of the weights, where the run keeps one. */
  readonly average?: Calibrated;
}

/** That a temperature is fitted on. It is one number, and needs no more. */
const MOST_LOGITS = 2 ** 22;

/** One set of weights' scores so far. */
class Scorer {
  totals = NO_TOTALS;
  private readonly tally = new AnswerTally();
  private readonly kept: HeldOut[] = [];

  /** It keeps every `stride`th image's logits for a temperature, and none without a stride. */
  constructor(
    private readonly task: Task,
    private readonly ranks: Ranks,
    private readonly stride?: number,
  ) {}

  /** Gives the images that could not be read. */
  async add(batch: StepBatch, outputs: Tensors): Promise<Problem[]> {
    const { task, ranks, stride } = this;
    const round = await gatherScores(task, ranks, batch, outputs);
    if (stride) {
      const own = logitsIn(batch, outputs.logits!).filter(({ place }) => (this.totals.count + place) % stride === 0);
      this.kept.push(
        ...(await ranks.gather(own.map(({ label, logits }) => ({ label, logits: logits.slice() })))).flat(),
      );
    }
    this.totals = addSums(this.totals, round.totals);
    this.tally.add(round.answers);
    return round.unreadable;
  }

  scores(): Calibrated {
    const { task, kept } = this;
    const scores = scoresOf(task, this.totals, this.tally);
    if (kept.length === 0) return scores;
    const temperature = fitTemperature(kept);
    const calibrated = kept.map(({ label, logits }) => ({ label, logits: dividedBy(logits, temperature) }));
    return { ...scores, temperature, calibrationError: scoreLogits(task, calibrated).calibrationError };
  }
}

/** The part of an epoch's row that validation gives. */
export function loggedScores(
  val: Validated | null,
  { dataset, settings }: Run,
): Pick<LogRow, 'valLoss' | 'valTop1' | 'valTop5'> {
  if (!val) return { valLoss: null, valTop1: null, valTop5: null };
  const { loss, top1, top5, count, balanced, average } = val;
  const row = {
    valLoss: loss,
    valTop1: top1,
    valTop5: top5,
    valCount: count,
    ...(balanced !== undefined && { valBalanced: balanced }),
    ...(balanced !== undefined && settings.probe && balancesClasses(settings) && { choosesBalanced: true }),
    ...(dataset.isTest && { isTest: true }),
    ...(average && { emaLoss: average.loss, emaTop1: average.top1, emaTop5: average.top5 }),
    ...(average?.balanced !== undefined && { emaBalanced: average.balanced }),
  };
  const { temperature, calibrationError } = keptScores(row).isAverage ? average! : val;
  return { ...row, ...(settings.probe && { calibrationError }), ...(temperature !== undefined && { temperature }) };
}

export function evaluatorOf({ compiled, settings, division }: Run): Evaluator {
  return { compiled, preprocessing: preprocessingOf(settings), batchSize: callSize(division, settings) };
}

async function* validationBatches(run: Run, loader: Loader): AsyncGenerator<{ batch: StepBatch; outputs: Tensors }> {
  const { compiled, features, dataset, division } = run;
  const evaluator = evaluatorOf(run);
  if (!features) return yield* evaluateBatches(evaluator, loader, dataset.val, division);
  const requests = evaluationRequests(dataset.val, evaluator.preprocessing, evaluator.batchSize, division);
  for (const batch of features.batches(requests)) {
    yield { batch, outputs: await compiled.run('evaluateHead', batchInputs(batch)) };
  }
}

/** Scores the validation split. Null if there is none, and undefined if the signal cuts it short. */
export async function* validate(
  run: Run,
  { loader, signal, ranks = ALONE }: LoopOptions,
  unreadable: UnreadableTally,
  calibrates = false,
): AsyncGenerator<TrainEvent, Validated | null | undefined> {
  const start = performance.now();
  const { settings, spec, dataset } = run;
  const stride = calibrates ? Math.ceil((dataset.val.length * dataset.classes.length) / MOST_LOGITS) : undefined;
  const own = new Scorer(spec.task, ranks, stride);
  const ofAverage = settings.ema === null ? undefined : new Scorer(spec.task, ranks, stride);
  for await (const { batch, outputs } of validationBatches(run, loader)) {
    if (await onAnyRank(ranks, signal?.aborted)) return undefined;
    for (const problem of unreadable.add(await own.add(batch, outputs))) yield { type: 'unreadable', problem };
    await ofAverage?.add(batch, await run.compiled.run('evaluateAverage', batchInputs(batch)));
    yield { type: 'validation', done: own.totals.count, seconds: secondsSince(start) };
  }
  return own.totals.count === 0 ? null : { ...own.scores(), ...(ofAverage && { average: ofAverage.scores() }) };
}
