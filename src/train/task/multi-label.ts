// The scores and the thresholds of a model that gives an image any number of classes.

import { AnswerTally } from './scores.ts';

export interface Tagged {
  readonly labels: readonly number[];
  /** Of each class. */
  readonly probabilities: readonly number[];
}

export interface LabelScore {
  /** The images that have it. */
  readonly count: number;
  /** These two are null without such images. */
  readonly averagePrecision: number | null;
  readonly recall: number | null;
  /** Null if it was never predicted. */
  readonly precision: number | null;
  readonly f1: number | null;
  readonly threshold: number;
}

export interface LabelScores {
  /** The mean of the average precisions. */
  readonly map: number;
  /** The mean over the classes that have images or were predicted. */
  readonly f1: number;
  readonly calibrationError: number;
  readonly byClass: readonly LabelScore[];
}

export const USUAL_THRESHOLD = 0.5;
/** With fewer images of a class, the best threshold for them is mostly chance. */
const LEAST_TO_CHOOSE = 5;

interface Cut {
  readonly probability: number;
  /** The images with at least that probability, and those of them that have the class. */
  readonly taken: number;
  readonly hits: number;
}

/** A class's precision-recall curve: a cut at each different probability, the highest first. */
function cutsOf(images: readonly Tagged[], label: number): Cut[] {
  const sorted = images.toSorted((a, b) => b.probabilities[label]! - a.probabilities[label]!);
  let hits = 0;
  return sorted.flatMap(({ labels, probabilities }, at) => {
    const probability = probabilities[label]!;
    if (labels.includes(label)) hits++;
    return probability === sorted[at + 1]?.probabilities[label] ? [] : { probability, taken: at + 1, hits };
  });
}

/** For each class, the one with the best F1 on these images: midway between the last that it takes and the next. */
export function chooseThresholds(images: readonly Tagged[], classes: number): number[] {
  return Array.from({ length: classes }, (_, label) => {
    const cuts = cutsOf(images, label);
    const count = cuts.at(-1)?.hits ?? 0;
    if (count < LEAST_TO_CHOOSE) return USUAL_THRESHOLD;
    const f1s = cuts.map(({ taken, hits }) => hits / (taken + count));
    const best = f1s.indexOf(f1s.reduce((a, b) => Math.max(a, b)));
    return (cuts[best]!.probability + (cuts[best + 1]?.probability ?? 0)) / 2;
  });
}

/** The average precision is scikit-learn's, without interpolation. */
function scoreOf(cuts: readonly Cut[], threshold: number): LabelScore {
  const count = cuts.at(-1)?.hits ?? 0;
  const area = cuts.reduce((sum, { taken, hits }, at) => sum + ((hits - (cuts[at - 1]?.hits ?? 0)) * hits) / taken, 0);
  const { taken = 0, hits = 0 } = cuts.findLast(({ probability }) => probability >= threshold) ?? {};
  const ratio = (part: number, whole: number): number | null => (whole > 0 ? part / whole : null);
  return {
    count,
    averagePrecision: ratio(area, count),
    precision: ratio(hits, taken),
    recall: ratio(hits, count),
    f1: ratio(2 * hits, taken + count),
    threshold,
  };
}

export function labelScores(images: readonly Tagged[], thresholds: readonly number[]): LabelScores {
  const byClass = thresholds.map((threshold, label) => scoreOf(cutsOf(images, label), threshold));
  const meanOf = (name: 'averagePrecision' | 'f1'): number => {
    const known = byClass.flatMap((each) => each[name] ?? []);
    return known.reduce((sum, each) => sum + each, 0) / Math.max(1, known.length);
  };
  // Each probability is a guess of "yes".
  const tally = new AnswerTally();
  for (const { labels, probabilities } of images)
    tally.add(probabilities.map((probability, label) => [Number(labels.includes(label)), 1, probability]));
  return { map: meanOf('averagePrecision'), f1: meanOf('f1'), calibrationError: tally.calibrationError(), byClass };
}
