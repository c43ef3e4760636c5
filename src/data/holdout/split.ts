// How a run divides its data. It is stored, so resuming reads no image, and an image that is lost changes nothing.

import { z } from 'zod';
import { hash, Random } from '../../util/random.ts';
import { countByClass, type Dataset } from '../dataset.ts';
import type { Samples } from '../samples.ts';
import { placesWhere } from './identity.ts';
import { decodeNumbers, encodeNumbers } from './numbers.ts';

/** Each text is a set of places in one of the data's own splits. */
export const splitSchema = z.object({
  /** Training images that are validated on, in place of any others. */
  heldOut: z.string().optional(),
  /** Training images that share their bytes or their group with a validation image. */
  leftOut: z.string().optional(),
  /** Validation images that the initial weights were trained on. */
  unscored: z.string().optional(),
  isTest: z.boolean().optional(),
});

export type Split = z.infer<typeof splitSchema>;

function without(samples: Samples, ...texts: (string | undefined)[]): Samples {
  const places = new Set(texts.flatMap((text) => decodeNumbers(text)));
  return places.size === 0 ? samples : samples.where((_, place) => !places.has(place));
}

export function applySplit(dataset: Dataset, split: Split): Dataset {
  const { heldOut, leftOut, unscored, isTest } = split;
  const held = new Set(decodeNumbers(heldOut));
  const val = heldOut === undefined ? without(dataset.val, unscored) : dataset.train.where((_, at) => held.has(at));
  return { ...dataset, train: without(dataset.train, heldOut, leftOut), val, isTest, split };
}

/** For a run that stored none: its hold-out followed from each image's place in its class. */
export function migratedSplit(
  { classes, train, val }: Dataset,
  { holdOut, seed }: { readonly holdOut: number; readonly seed: number },
): Split {
  if (val.length > 0 || holdOut === 0) return {};
  const marks = countByClass(train, classes.length).map((size, label) => {
    const count = Math.min(size - 1, Math.max(1, Math.round(holdOut * size)));
    return new Set(new Random(hash('hold-out', seed, classes[label]!)).permutation(size).subarray(0, count));
  });
  const seen = new Uint32Array(classes.length);
  const isHeld = (place: number): boolean => marks[train.labels[place]!]!.has(seen[train.labels[place]!]!++);
  return { heldOut: encodeNumbers(placesWhere(train.length, isHeld)) };
}
