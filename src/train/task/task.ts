// What a model's logits mean: the loss, the metrics, and the step to probabilities.

import type { TaskDescription } from '../../checkpoint/checkpoint.ts';
import type { Totals } from '../../checkpoint/progress.ts';
import type { ProgramBuilder } from '../../graph/builder.ts';
import type { Value } from '../../graph/program.ts';
import { sigmoid } from './calibration.ts';
import { scoreHeads } from './loss.ts';
import { USUAL_THRESHOLD } from './multi-label.ts';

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
  /** Multi-label: whether the probability reaches the class's threshold. */
  readonly isPresent?: boolean;
}

export interface Task {
  /** As a checkpoint keeps it. */
  readonly description: TaskDescription;
  /** One for each class if the task is multi-label, and else none. */
  readonly thresholds?: readonly number[];
  /** Adds the inputs that `score` takes to a program: the truth about each image, and its weight. */
  truthFor(builder: ProgramBuilder, logits: Value): [Value, Value];
  /** Adds the loss and the hits to a program. */
  readonly score: typeof scoreHeads;
  metrics(totals: Totals): Metrics;
  probabilities(logits: Float32Array): number[];
  /** The most probable classes of one image, best first. By default five, or as many as it takes to have all that are present. */
  topClasses(logits: Float32Array, count?: number): Guess[];
}

/** Each gives the step from one of these logits to its probability. */
const ACTIVATIONS: Record<TaskDescription['activation'], (logits: Float32Array) => (logit: number) => number> = {
  softmax(logits) {
    let [most, sum] = [-Infinity, 0];
    for (let at = 0; at < logits.length; at++) most = Math.max(most, logits[at]!);
    for (let at = 0; at < logits.length; at++) sum += Math.exp(logits[at]! - most);
    return (logit) => Math.exp(logit - most) / sum;
  },
  sigmoid: () => sigmoid,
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

export const USUAL_TOP = 5;

export function createTask(description: TaskDescription, classes: number): Task {
  const thresholds =
    description.kind === 'multi-label'
      ? (description.thresholds ?? new Array(classes).fill(USUAL_THRESHOLD))
      : undefined;
  return {
    description,
    thresholds,
    truthFor: (builder, { shape }) => [
      thresholds ? builder.input('targets', shape) : builder.input('labels', [shape[0]!], 'int32'),
      builder.input('weights', [shape[0]!]),
    ],
    score: scoreHeads,
    metrics({ count, loss, top1, top5 }) {
      const mean = (sum: number): number => sum / Math.max(1, count);
      return { count, loss: mean(loss), top1: mean(top1), top5: classes > 5 ? mean(top5) : null };
    },
    probabilities: (logits) => Array.from(logits, ACTIVATIONS[description.activation](logits)),
    topClasses(logits, count) {
      const probabilityOf = ACTIVATIONS[description.activation](logits);
      const guessOf = (index: number): Guess => ({ index, probability: probabilityOf(logits[index]!) });
      if (!thresholds) return greatest(logits, count ?? USUAL_TOP).map(guessOf);
      const guesses = greatest(logits, count ?? classes)
        .map(guessOf)
        .map((guess) => ({ ...guess, isPresent: guess.probability >= thresholds[guess.index] }));
      return guesses.slice(0, count ?? Math.max(USUAL_TOP, guesses.findLastIndex(({ isPresent }) => isPresent) + 1));
    },
  };
}
