// A run's scores on its validation split.

import type { Tensors } from '../backends/backend.ts';
import type { LogRow } from '../checkpoint/progress.ts';
import { NO_TOTALS } from '../checkpoint/progress.ts';
import type { Loader } from '../data/batches/batches.ts';
import { evaluationRequests } from '../data/batches/order.ts';
import type { UnreadableTally } from '../data/batches/unreadable.ts';
import { preprocessingOf } from '../settings/recipes.ts';
import { secondsSince } from '../util/timing.ts';
import { callSize } from './distributed/division.ts';
import { ALONE, onAnyRank } from './distributed/ranks.ts';
import { type Evaluator, evaluateBatches } from './evaluate.ts';
import type { LoopOptions, TrainEvent } from './loop.ts';
import { addSums, gatherScores } from './metrics.ts';
import { batchInputs, type StepBatch } from './programs/programs.ts';
import type { Run } from './run/run.ts';
import { RecallTally } from './task/scores.ts';
import type { Metrics } from './task/task.ts';

interface Scores extends Metrics {
  readonly balanced?: number;
}

export interface Validated extends Scores {
  /** Those of the average of the weights, where the run keeps one. */
  readonly average?: Scores;
}

/** The part of an epoch's row that validation gives. */
export function loggedScores(val: Validated | null, { dataset }: Run): Pick<LogRow, 'valLoss' | 'valTop1' | 'valTop5'> {
  if (!val) return { valLoss: null, valTop1: null, valTop5: null };
  const { loss, top1, top5, count, balanced, average } = val;
  const row = { valLoss: loss, valTop1: top1, valTop5: top5, valCount: count };
  return {
    ...row,
    ...(balanced !== undefined && { valBalanced: balanced }),
    ...(dataset.isTest && { isTest: true }),
    ...(average && { emaLoss: average.loss, emaTop1: average.top1, emaTop5: average.top5 }),
    ...(average?.balanced !== undefined && { emaBalanced: average.balanced }),
  };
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
): AsyncGenerator<TrainEvent, Validated | null | undefined> {
  const start = performance.now();
  const hasAverage = run.settings.ema !== null;
  let [totals, ofAverage] = [NO_TOTALS, NO_TOTALS];
  const [recalls, recallsOfAverage] = [new RecallTally(), new RecallTally()];
  for await (const { batch, outputs } of validationBatches(run, loader)) {
    if (await onAnyRank(ranks, signal?.aborted)) return undefined;
    const round = await gatherScores(ranks, batch, outputs);
    for (const problem of unreadable.add(round.unreadable)) yield { type: 'unreadable', problem };
    totals = addSums(totals, round.totals);
    recalls.add(round.answers);
    if (hasAverage) {
      const averaged = await run.compiled.run('evaluateAverage', batchInputs(batch));
      const second = await gatherScores(ranks, batch, averaged);
      ofAverage = addSums(ofAverage, second.totals);
      recallsOfAverage.add(second.answers);
    }
    yield { type: 'validation', done: totals.count, seconds: secondsSince(start) };
  }
  if (totals.count === 0) return null;
  const { metrics } = run.spec.task;
  const average = hasAverage && { ...metrics(ofAverage), balanced: recallsOfAverage.balancedAccuracy() };
  return { ...metrics(totals), balanced: recalls.balancedAccuracy(), ...(average && { average }) };
}
