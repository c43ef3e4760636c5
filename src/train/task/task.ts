// What a model's logits mean: the loss, the metrics, and the step to probabilities.

import type { TaskDescription } from '../../checkpoint/checkpoint.ts';
import type { Totals } from '../../checkpoint/progress.ts';
import { scoreHeads } from './loss.ts';

export interface Metrics {
  readonly count: number;
  readonly loss: number;
  readonly top1: number;
  /** Null with five classes or fewer. */
  readonly top5: number | null;
}

export interface Guess {
  readonly index: number;
  readonly probability: number;
}

export interface Task {
  /** As a checkpoint keeps it. */
  readonly description: TaskDescription;
  /** Adds the loss and the hits to a program. */
  readonly score: typeof scoreHeads;
  metrics(totals: Totals): Metrics;
  /** The most probable classes of one image, best first. */
  topClasses(logits: Float32Array, count: number): Guess[];
}

/** Each gives the step from one of these logits to its probability. */
const ACTIVATIONS: Record<TaskDescription['activation'], (logits: Float32Array) => (logit: number) => number> = {
  softmax(logits) {
    let [most, sum] = [-Infinity, 0];
    for (let at = 0; at < logits.length; at++) most = Math.max(most, logits[at]!);
    for (let at = 0; at < logits.length; at++) sum += Math.exp(logits[at]! - most);
    return (logit) => Math.exp(logit - most) / sum;
  },
  sigmoid: () => (logit) => 1 / (1 + Math.exp(-logit)),
};

/** The places of the `count` greatest values, greatest first, and the earlier of equals. Only candidates are sorted. */
function greatest(values: Float32Array, count: number): number[] {
  const places: number[] = [];
  const prune = (): unknown => places.sort((a, b) => values[b]! - values[a]!).splice(count);
  let least: number | undefined;
  for (let at = 0; at < values.length; at++) {
    if ((least !== undefined && values[at]! <= least) || places.push(at) < 2 * count) continue;
    prune();
    least = values[places.at(-1)!];
  }
  prune();
  return places;
}

export function createTask(description: TaskDescription, classes: number): Task {
  return {
    description,
    score: scoreHeads,
    metrics({ count, loss, top1, top5 }) {
      const mean = (sum: number): number => sum / Math.max(1, count);
      return { count, loss: mean(loss), top1: mean(top1), top5: classes > 5 ? mean(top5) : null };
    },
    topClasses(logits, count) {
      const probabilityOf = ACTIVATIONS[description.activation](logits);
      return greatest(logits, count).map((index) => ({ index, probability: probabilityOf(logits[index]!) }));
    },
  };
}
