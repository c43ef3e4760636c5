// Sums are kept and divided once, so every sample counts the same whatever batch it fell in.

import type { Tensors } from '../backends/backend.ts';
import { NO_TOTALS, type Totals } from '../checkpoint/progress.ts';
import type { Batch } from '../data/batches/batches.ts';
import type { Problem } from '../data/dataset.ts';
import { placesWhere } from '../data/holdout/identity.ts';
import { mapValues } from '../util/records.ts';
import type { Ranks } from './distributed/ranks.ts';
import { countOf } from './programs/programs.ts';
import type { Answer } from './task/scores.ts';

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

function answersIn({ weights, labels }: Pick<Batch, 'weights' | 'labels'>, logits: Float32Array): Answer[] {
  const classes = logits.length / weights.length;
  return placesWhere(weights.length, (place) => weights[place]! > 0).map((place) => {
    const own = logits.subarray(place * classes, (place + 1) * classes);
    return [labels[place]!, own.indexOf(own.reduce((a, b) => Math.max(a, b))) === labels[place]];
  });
}

/** What all ranks made of one round of evaluation. */
export async function gatherScores(
  ranks: Ranks,
  batch: Pick<Batch, 'weights' | 'labels' | 'unreadable'>,
  outputs: Tensors,
): Promise<{ totals: Totals; answers: Answer[]; unreadable: Problem[] }> {
  const totals = addBatch(NO_TOTALS, batch, outputs);
  const all = await ranks.gather({ totals, answers: answersIn(batch, outputs.logits!), unreadable: batch.unreadable });
  return {
    totals: all.map((own) => own.totals).reduce(addSums),
    answers: all.flatMap((own) => own.answers),
    unreadable: all.flatMap((own) => own.unreadable),
  };
}
