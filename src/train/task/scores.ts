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

/** An image's class, whether the model named it, and the probability of the class that it named. */
export type Answer = readonly [label: number, isRight: boolean, probability: number];

export class AnswerTally {
  /** By bin, the probabilities less the hits. */
  private readonly excess = new Float64Array(BINS);
  private count = 0;
  private readonly classes = new Map<number, { count: number; right: number }>();

  add(answers: Iterable<Answer>): this {
    for (const [label, isRight, probability] of answers) {
      this.excess[Math.max(0, Math.ceil(probability * BINS) - 1)]! += probability - Number(isRight);
      this.count++;
      const { count = 0, right = 0 } = this.classes.get(label) ?? {};
      this.classes.set(label, { count: count + 1, right: right + Number(isRight) });
    }
    return this;
  }

  /** Of the classes that have images, weakest first. */
  recalls(): { label: number; count: number; recall: number }[] {
    return Array.from(this.classes, ([label, { count, right }]) => ({ label, count, recall: right / count })).sort(
      (a, b) => a.recall - b.recall || a.label - b.label,
    );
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
