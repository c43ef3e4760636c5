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
    const greatest = logits.reduce((a, b) => Math.max(a, b));
    const sum = logits.reduce((total, logit) => total + Math.exp(logit - greatest), 0);
    return (logit) => Math.exp(logit - greatest) / sum;
  },
  sigmoid: () => (logit) => 1 / (1 + Math.exp(-logit)),
};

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
      // Sorting numbers is far quicker than sorting a thousand objects for each image.
      const least = logits.toSorted().at(-count) ?? -Infinity;
      return [...logits.keys()]
        .filter((index) => logits[index]! >= least)
        .sort((a, b) => logits[b]! - logits[a]!)
        .slice(0, count)
        .map((index) => ({ index, probability: probabilityOf(logits[index]!) }));
    },
  };
}
