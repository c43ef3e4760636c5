// What a bare top-1 hides: how few images it rests on, and a rare class.

import { percent } from '../../util/format.ts';

const Z_95 = 1.959963984540054;
/** Classes count as uneven from this ratio of the largest to the smallest. */
const UNEVEN = 2;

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

/** An image's class, and whether the model named it. */
export type Answer = readonly [label: number, isRight: boolean];

export class RecallTally {
  private readonly classes = new Map<number, { count: number; right: number }>();

  add(answers: Iterable<Answer>): this {
    for (const [label, isRight] of answers) {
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
    const counts = all.map(({ count }) => count).sort((a, b) => a - b);
    if (!(counts.at(-1)! >= UNEVEN * counts[0]!)) return undefined;
    return all.reduce((sum, { recall }) => sum + recall, 0) / all.length;
  }
}
