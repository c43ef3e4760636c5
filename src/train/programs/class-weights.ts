import { countByClass, type Dataset } from '../../data/dataset.ts';
import type { Settings } from '../../settings/settings.ts';
import { UserError } from '../../util/errors.ts';
import { option, say } from '../../util/wording.ts';

/**
 * `balanced` is scikit-learn's: every class counts the same in all, and the average image counts as 1. In multi-label data,
 * the images that have a class count as much in all as those that lack it.
 */
export function lossWeightsOf({ classWeights }: Settings, { classes, train }: Dataset): readonly number[] | undefined {
  if (classWeights === 'balanced') {
    const counts = countByClass(train, classes.length);
    if (train.multi)
      return counts.map((count) => (count > 0 && count < train.length ? (train.length - count) / count : 1));
    const each = train.length / counts.filter(Boolean).length;
    return Array.from(counts, (count) => (count > 0 ? each / count : 1));
  }
  if (classWeights === null || classWeights.length === classes.length) return classWeights ?? undefined;
  throw new UserError('invalid-option', [
    say`${option('classWeights')} has ${classWeights.length} numbers, and there are ${classes.length} classes. `,
    'Give one for each, in the order that "tandem data" lists them, or give balanced.',
  ]);
}

export function balancesClasses({ classWeights, sampling }: Settings): boolean {
  return (classWeights ?? sampling) === 'balanced';
}
