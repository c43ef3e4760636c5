// Sums are kept and divided once, so every sample counts the same whatever batch it fell in.

import type { Tensors } from '../backends/backend.ts';
import { NO_TOTALS, type Totals } from '../checkpoint/progress.ts';
import type { Batch } from '../data/batches/batches.ts';
import type { Problem } from '../data/dataset.ts';
import { mapValues } from '../util/records.ts';
import type { Ranks } from './distributed/ranks.ts';
import { countOf } from './programs/programs.ts';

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
