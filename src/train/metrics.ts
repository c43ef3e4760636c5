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
import { type LabelScores, labelScores, type Tagged } from './task/multi-label.ts';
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

type Truth = Pick<Batch, 'weights' | 'labels' | 'targets'>;

/** One image's part of a batch's values. */
export function rowAt(values: Float32Array, place: number, { weights }: Pick<Batch, 'weights'>): Float32Array {
  const width = values.length / weights.length;
  return values.subarray(place * width, (place + 1) * width);
}

/** The images of a batch that could be read. */
export function logitsIn(batch: Truth, logits: Float32Array): (HeldOut & { readonly place: number })[] {
  const { weights, labels, targets } = batch;
  return placesWhere(weights.length, (place) => weights[place]! > 0).map((place) => {
    const marks = targets && rowAt(targets, place, batch);
    return {
      place,
      label: labels[place]!,
      ...(marks && { labels: placesWhere(marks.length, (label) => marks[label] === 1) }),
      logits: rowAt(logits, place, batch),
    };
  });
}

function answerTo({ topClasses }: Task, { logits, label }: HeldOut): Answer {
  const [top] = topClasses(logits, 1);
  return [label, top!.index, top!.probability];
}

export const tagged = ({ probabilities }: Task, { labels, logits }: HeldOut): Tagged => ({
  labels: labels!,
  probabilities: probabilities(logits),
});

/** What the task's `score` would give. */
function totalsOfLogits({ topClasses }: Task, images: readonly HeldOut[]): Totals {
  return images.reduce((totals, image) => {
    const { logits, label, labels = [label] } = image;
    const top = topClasses(logits, 5);
    const rank =
      labels.length === 0 && logits[top[0]!.index]! <= 0 ? 0 : top.findIndex(({ index }) => labels.includes(index));
    return addSums(totals, {
      count: 1,
      loss: scaledLoss(image, 1)[0],
      top1: Number(rank === 0),
      top5: Number(rank >= 0),
    });
  }, NO_TOTALS);
}

export interface Scores extends Metrics, Partial<LabelScores> {
  readonly balanced?: number;
  readonly calibrationError: number;
}

/** What a rank made of a batch. A multi-label model's scores need every image's probabilities. */
interface Round {
  readonly totals: Totals;
  readonly answers?: readonly Answer[];
  readonly tags?: readonly Tagged[];
}

/** Scores as they add up, from logits that are already known and then from batches. */
export class Scoring {
  readonly tally = new AnswerTally();
  readonly tags: Tagged[] = [];
  private totals = NO_TOTALS;

  constructor(
    readonly task: Task,
    known: readonly HeldOut[] = [],
  ) {
    this.take(this.roundOf(known));
  }

  get metrics(): Metrics {
    return this.task.metrics(this.totals);
  }

  scores(thresholds = this.task.thresholds): Scores {
    const { metrics, tally, tags } = this;
    return thresholds
      ? { ...metrics, ...labelScores(tags, thresholds) }
      : { ...metrics, balanced: tally.balancedAccuracy(), calibrationError: tally.calibrationError() };
  }

  /** Gives the images that no rank could read. */
  async add(ranks: Ranks, batch: Truth & Pick<Batch, 'unreadable'>, outputs: Tensors): Promise<Problem[]> {
    const ofDevice = outputs.loss && addSums(NO_TOTALS, { ...sumsOf(outputs), count: countOf(batch) });
    const own = this.roundOf(logitsIn(batch, outputs.logits!), ofDevice);
    const all = await ranks.gather({ ...own, unreadable: batch.unreadable });
    for (const round of all) this.take(round);
    return all.flatMap(({ unreadable }) => unreadable);
  }

  private roundOf(images: readonly HeldOut[], totals = totalsOfLogits(this.task, images)): Round {
    const { task } = this;
    return task.thresholds
      ? { totals, tags: images.map((image) => tagged(task, image)) }
      : { totals, answers: images.map((image) => answerTo(task, image)) };
  }

  private take({ totals, answers = [], tags = [] }: Round): void {
    this.totals = addSums(this.totals, totals);
    this.tally.add(answers);
    for (const each of tags) this.tags.push(each);
  }
}
