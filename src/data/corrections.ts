import type { Dataset } from './dataset.ts';
import { Samples } from './samples.ts';

/** By an image's file: the class that it is to have, or null to leave it out. */
export type Corrections = Readonly<Record<string, number | null>>;

export function corrected(dataset: Dataset, corrections: Corrections = {}): Dataset {
  if (Object.keys(corrections).length === 0) return dataset;
  const apply = (samples: Samples): Samples =>
    Samples.from(
      [...samples].flatMap(({ file, label: own }) => {
        const label = Object.hasOwn(corrections, file) ? corrections[file]! : own;
        return label === null ? [] : { file, label };
      }),
    );
  return { ...dataset, train: apply(dataset.train), val: apply(dataset.val) };
}
