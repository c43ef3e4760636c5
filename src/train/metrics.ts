// Sums are kept and divided once, so every sample counts the same whatever batch it fell in.

import type { Tensors } from '../backends/backend.ts';
import { NO_TOTALS, type Totals } from '../checkpoint/progress.ts';
import type { Batch } from '../data/batches/batches.ts';
import type { Problem } from '../data/dataset.ts';
import { placesWhere } from '../data/holdout/identity.ts';
import { mapValues } from '../util/records.ts';
import type { Ranks } from './distributed/ranks.ts';
import { countOf } from './programs/programs.ts';
import type { HeldOut } from './task/calibration.ts';
import { scaledLoss } from './task/calibration.ts';
import type { Answer } from './task/scores.ts';
import { AnswerTally } from './task/scores.ts';
import type { Metrics, Task } from './task/task.ts';

/** `loss`, `top1`, `top5` and, with auxiliary heads, each head's loss as `loss1`, `loss2`… */
export type Sums = Readonly<Record<string, number>>;

export function sumsOf(scalars: Tensors): Sums {
  return mapValues(scalars, ([sum]) => sum!);
}

/** Adds to each of `a` its namesake in `b`. */
export function addSums<Each extends Sums>(a: Each, b: Sums): Each {
  return mapValues(a, (sum, name) => sum + b[name]!) as Each;
}

function addBatch(totals: Totals, batch: Pick<Batch, 'weights'>, outputs: Tensors): Totals {
  return addSums(totals, { ...sumsOf(outputs), count: countOf(batch) });
}

/** The images of a batch that could be read. */
export function logitsIn(
  { weights, labels }: Pick<Batch, 'weights' | 'labels'>,
  logits: Float32Array,
): (HeldOut & { readonly place: number })[] {
  const classes = logits.length / weights.length;
  return placesWhere(weights.length, (place) => weights[place]! > 0).map((place) => ({
    place,
    label: labels[place]!,
    logits: logits.subarray(place * classes, (place + 1) * classes),
  }));
}

export function answerTo({ topClasses }: Task, { logits, label }: HeldOut): Answer {
  const [top] = topClasses(logits, 1);
  return [label, top!.index, top!.probability];
}

/** What `evaluate` would give, for logits that did not come from it. */
export function totalsOfLogits({ topClasses }: Task, images: readonly HeldOut[]): Totals {
  return images.reduce((totals, image) => {
    const rank = topClasses(image.logits, 5).findIndex(({ index }) => index === image.label);
    return addSums(totals, {
      count: 1,
      loss: scaledLoss(image, 1)[0],
      top1: Number(rank === 0),
      top5: Number(rank >= 0),
    });
  }, NO_TOTALS);
}

export interface Scores extends Metrics {
  readonly balanced?: number;
  readonly calibrationError: number;
}

export function scoresOf(task: Task, totals: Totals, tally: AnswerTally): Scores {
  return { ...task.metrics(totals), balanced: tally.balancedAccuracy(), calibrationError: tally.calibrationError() };
}

export function scoreLogits(task: Task, images: readonly HeldOut[]): Scores {
  const tally = new AnswerTally().add(images.map((image) => answerTo(task, image)));
  return scoresOf(task, totalsOfLogits(task, images), tally);
}

/** What all ranks made of one round of evaluation. */
export async function gatherScores(
  task: Task,
  ranks: Ranks,
  batch: Pick<Batch, 'weights' | 'labels' | 'unreadable'>,
  outputs: Tensors,
): Promise<{ totals: Totals; answers: Answer[]; unreadable: Problem[] }> {
  const totals = addBatch(NO_TOTALS, batch, outputs);
  const answers = logitsIn(batch, outputs.logits!).map((image) => answerTo(task, image));
  const all = await ranks.gather({ totals, answers, unreadable: batch.unreadable });
  return {
    totals: all.map((own) => own.totals).reduce(addSums),
    answers: all.flatMap((own) => own.answers),
    unreadable: all.flatMap((own) => own.unreadable),
  };
}

/** Scores as they add up, from logits that are already known and then from batches. */
export class Scoring {
  readonly tally: AnswerTally;
  private totals: Totals;

  constructor(
    private readonly task: Task,
    known: readonly HeldOut[],
  ) {
    this.tally = new AnswerTally().add(known.map((image) => answerTo(task, image)));
    this.totals = totalsOfLogits(task, known);
  }

  get metrics(): Metrics {
    return this.task.metrics(this.totals);
  }

  /** Gives the images that no rank could read. */
  async add(ranks: Ranks, batch: Batch, outputs: Tensors): Promise<Problem[]> {
    const { totals, answers, unreadable } = await gatherScores(this.task, ranks, batch, outputs);
    this.totals = addSums(this.totals, totals);
    this.tally.add(answers);
    return unreadable;
  }
}
