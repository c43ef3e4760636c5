// What an audit finds, from each image's held-out probabilities and features.

import type { Task } from '../train/task/task.ts';
import { addScaled, dot } from '../util/vectors.ts';

export interface Doubt {
  readonly place: number;
  readonly suggested: number;
  /** 1 less the probability of its label. */
  readonly score: number;
  /** The probability of the suggested class. */
  readonly confidence: number;
}

/** In standard deviations, as the median absolute deviation gives them. */
const OUTLYING = 4;
const DEVIATIONS_PER_MAD = 1.4826;

/** Undefined where the model agrees. */
export function doubtAbout(
  { topClasses }: Task,
  place: number,
  label: number,
  logits: Float32Array,
): Doubt | undefined {
  const guesses = topClasses(logits, logits.length);
  const score = 1 - guesses.find(({ index }) => index === label)!.probability;
  const other = guesses.find(({ index }) => index !== label)!;
  return other === guesses[0] ? { place, suggested: other.index, score, confidence: other.probability } : undefined;
}

const median = (values: ArrayLike<number>): number => Float64Array.from(values).sort()[values.length >> 1] ?? 0;

/**
 * The images that lie unusually far from their class's mean, by the cosine. One with a wrong label is measured from the class
 * that it seems to be of, if that is nearer.
 */
export function outliersAmong(
  features: Float32Array,
  labels: Int32Array,
  doubts: readonly Doubt[],
): { place: number; score: number }[] {
  const width = features.length / labels.length;
  const rowAt = (place: number): Float32Array => features.subarray(place * width, (place + 1) * width);
  const sums: Float32Array[] = [];
  labels.forEach((label, place) => {
    sums[label] = addScaled(sums[label] ?? new Float32Array(width), 1, rowAt(place));
  });
  const distance = (place: number, mean?: Float32Array): number =>
    mean ? 1 - dot(rowAt(place), mean) / (Math.sqrt(dot(rowAt(place), rowAt(place)) * dot(mean, mean)) || 1) : 1;
  const scores = Float64Array.from(labels, (label, place) => distance(place, sums[label]));
  for (const { place, suggested } of doubts) scores[place] = Math.min(scores[place]!, distance(place, sums[suggested]));
  const middle = median(scores);
  const least = middle + OUTLYING * DEVIATIONS_PER_MAD * median(scores.map((score) => Math.abs(score - middle)));
  return [...scores].flatMap((score, place) => (score > least ? { place, score: Math.min(1, score) } : []));
}
