// Sums are kept and divided once, so every sample counts the same whatever batch it fell in.

import type { Tensors } from '../backends/backend.ts';
import type { Batch } from '../data/batches.ts';
import { countOf } from './programs.ts';
import type { Totals } from './progress.ts';

export interface Metrics {
  readonly count: number;
  readonly loss: number;
  readonly top1: number;
  /** Null with five classes or fewer. */
  readonly top5: number | null;
}

export function addBatch(totals: Totals, batch: Pick<Batch, 'weights'>, outputs: Tensors): Totals {
  const sum = (name: 'loss' | 'top1' | 'top5'): number => totals[name] + outputs[name]![0]!;
  return { count: totals.count + countOf(batch), loss: sum('loss'), top1: sum('top1'), top5: sum('top5') };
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
  const classes = odds.map((odd, index) => ({ index, probability: odd / sum }));
  return classes.sort((a, b) => b.probability - a.probability).slice(0, count);
}
