// Which samples an epoch draws, and in what order.

import type { Random } from '../../util/random.ts';
import type { Samples } from '../samples.ts';

/**
 * As many draws as there are samples, of each class equally many. Classes take turns, and each goes through all of its
 * images before any comes again, which wastes fewer of a large class than drawing with replacement does.
 */
export function balancedOrder({ labels, length }: Samples, random: Random): Int32Array {
  const byClass = new Map<number, number[]>();
  for (const index of random.permutation(length)) {
    const label = labels[index]!;
    if (!byClass.has(label)) byClass.set(label, []);
    byClass.get(label)!.push(index);
  }
  const classes = [...byClass.values()];
  return random.permutation(length).map((turn) => {
    const members = classes[turn % classes.length]!;
    return members[Math.floor(turn / classes.length) % members.length]!;
  });
}
