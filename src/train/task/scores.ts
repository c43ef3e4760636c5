// What a bare top-1 hides: how few images it rests on, a rare class, and probabilities that mislead.

import { percent } from '../../util/format.ts';

const Z_95 = 1.959963984540054;
/** Classes count as uneven from this ratio of the largest to the smallest. */
const UNEVEN = 2;
/** Of probability, as in Guo et al. */
const BINS = 15;

/** Wilson's 95% interval. */
export function intervalOf(accuracy: number, count: number): [number, number] {
  const spread = Z_95 ** 2 / count;
  const reach = Math.sqrt(spread * accuracy * (1 - accuracy) + spread ** 2 / 4);
  const [low, high] = [-reach, reach].map((side) => (accuracy + spread / 2 + side) / (1 + spread));
  return [Math.max(0, low!), Math.min(1, high!)];
}

export function intervalInWords(accuracy: number, count: number): string {
  return `95% interval ${intervalOf(accuracy, count).map(percent).join(' to ')}`;
}

export function areUneven(counts: readonly number[]): boolean {
  const sorted = counts.filter(Boolean).sort((a, b) => a - b);
  return sorted.at(-1)! >= UNEVEN * sorted[0]!;
}

/** An image's class, the one that the model named, and the probability of that. */
export type Answer = readonly [label: number, predicted: number, probability: number];

export class AnswerTally {
  /** By bin, the probabilities less the hits. */
  private readonly excess = new Float64Array(BINS);
  private count = 0;
  /** Counts, by the true class and then the predicted one. */
  private readonly confusion = new Map<number, Map<number, number>>();

  add(answers: Iterable<Answer>): this {
    for (const [label, predicted, probability] of answers) {
      const [isRight, row] = [label === predicted, this.confusion.get(label) ?? new Map<number, number>()];
      this.confusion.set(label, row.set(predicted, (row.get(predicted) ?? 0) + 1));
      this.excess[Math.max(0, Math.ceil(probability * BINS) - 1)]! += probability - Number(isRight);
      this.count++;
    }
    return this;
  }

  /** Of the classes that have images, weakest first. */
  recalls(): { label: number; count: number; recall: number }[] {
    return Array.from(this.confusion, ([label, row]) => {
      const count = [...row.values()].reduce((sum, each) => sum + each);
      return { label, count, recall: (row.get(label) ?? 0) / count };
    }).sort((a, b) => a.recall - b.recall || a.label - b.label);
  }

  /** Those of the confusion matrix that hold images, row by row. */
  cells(): { label: number; predicted: number; count: number }[] {
    return [...this.confusion]
      .flatMap(([label, row]) => Array.from(row, ([predicted, count]) => ({ label, predicted, count })))
      .sort((a, b) => a.label - b.label || a.predicted - b.predicted);
  }

  /** The mean over the classes that have images or were predicted, as scikit-learn's macro F1 is. */
  f1(): number {
    const totals = new Map<number, number>();
    for (const { label, predicted, count } of this.cells())
      for (const each of [label, predicted]) totals.set(each, (totals.get(each) ?? 0) + count);
    const sum = [...totals].reduce(
      (all, [label, total]) => all + (2 * (this.confusion.get(label)?.get(label) ?? 0)) / total,
      0,
    );
    return sum / Math.max(1, totals.size);
  }

  /** The mean of the recalls. Undefined unless the classes are uneven. */
  balancedAccuracy(): number | undefined {
    const all = this.recalls();
    if (!areUneven(all.map(({ count }) => count))) return undefined;
    return all.reduce((sum, { recall }) => sum + recall, 0) / all.length;
  }

  /** The expected calibration error: how far the top class's probability is from its chance of being right. */
  calibrationError(): number {
    return this.excess.reduce((sum, excess) => sum + Math.abs(excess), 0) / Math.max(1, this.count);
  }
}
