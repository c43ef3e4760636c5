// Sums are kept and divided once, so every sample counts the same whatever batch it fell in.

import type { Tensors } from '../backends/backend.ts';
import { NO_TOTALS, type Totals } from '../checkpoint/progress.ts';
import type { Batch } from '../data/batches/batches.ts';
import type { Problem } from '../data/dataset.ts';
import { mapValues } from '../util/records.ts';
import type { Ranks } from './distributed/ranks.ts';
import { countOf } from './programs/programs.ts';

export interface Metrics {
  readonly count: number;
  readonly loss: number;
  readonly top1: number;
  /** Null with five classes or fewer. */
  readonly top5: number | null;
}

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

/** What all ranks made of one round of evaluation. */
export async function gatherScores(
  ranks: Ranks,
  batch: Pick<Batch, 'weights' | 'unreadable'>,
  outputs: Tensors,
): Promise<{ totals: Totals; unreadable: Problem[] }> {
  const all = await ranks.gather({ totals: addBatch(NO_TOTALS, batch, outputs), unreadable: batch.unreadable });
  return { totals: all.map(({ totals }) => totals).reduce(addSums), unreadable: all.flatMap((own) => own.unreadable) };
}

export function metricsOf({ count, loss, top1, top5 }: Totals, classes: number): Metrics {
  const mean = (sum: number): number => sum / Math.max(1, count);
  return { count, loss: mean(loss), top1: mean(top1), top5: classes > 5 ? mean(top5) : null };
}

/** The most probable classes, best first. */
export function topClasses(logits: Float32Array, count: number): { index: number; probability: number }[] {
  const greatest = logits.reduce((a, b) => Math.max(a, b));
  const odds = Array.from(logits, (logit) => Math.exp(logit - greatest));
  const sum = odds.reduce((a, b) => a + b);
  // Sorting numbers is far quicker than sorting a thousand objects for each picture.
  const least = Float64Array.from(odds).sort().at(-count) ?? 0;
  const classes = odds.flatMap((odd, index) => (odd < least ? [] : { index, probability: odd / sum }));
  return classes.sort((a, b) => b.probability - a.probability).slice(0, count);
}
