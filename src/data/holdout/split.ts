// How a run divides its data. It is stored, so resuming reads no image, and an image that is lost changes nothing.

import { z } from 'zod';
import { LATER_EXTENSIONS } from '../../augment/picture.ts';
import { hash, Random } from '../../util/random.ts';
import { countByClass, type Dataset } from '../dataset.ts';
import { locate } from '../ranges.ts';
import type { Samples } from '../samples.ts';
import { placesWhere } from './identity.ts';
import { decodeNumbers, encodeNumbers } from './numbers.ts';

/** Each text is a set of places in one of the data's own splits. */
export const splitSchema = z.object({
  /** Training images that are validated on, in place of a test split if there is one. */
  heldOut: z.string().optional(),
  /** Training images that share their bytes or their group with a validation image. */
  leftOut: z.string().optional(),
  /** Validation images that the initial weights were trained on. */
  unscored: z.string().optional(),
  /** With `valImages`: of the validation images that the others leave, those that are scored. */
  scored: z.string().optional(),
  /** With `probe`: of the images that the head is fitted on, those that the initial weights were trained on. */
  unfolded: z.string().optional(),
  /** With `probe`: pairs of near copies among those images. */
  alike: z.array(z.tuple([z.number().int().min(0), z.number().int().min(0)])).optional(),
  /** With `unlabelled`: of those images, the copies of validation images. */
  unused: z.string().optional(),
  isTest: z.boolean().optional(),
});

export type Split = z.infer<typeof splitSchema>;

function marked({ length }: Samples, texts: readonly (string | undefined)[]): Uint8Array {
  const marks = new Uint8Array(length);
  for (const text of texts) for (const place of decodeNumbers(text)) marks[place] = 1;
  return marks;
}

function without(samples: Samples, ...texts: (string | undefined)[]): Samples {
  const marks = marked(samples, texts);
  return texts.some(Boolean) ? samples.where((_, place) => !marks[place]) : samples;
}

export function applySplit(dataset: Dataset, split: Split): Dataset {
  const { heldOut, leftOut, unscored, scored, isTest } = split;
  const held = marked(dataset.train, [heldOut]);
  const own = without(dataset.val, unscored);
  // A validation split that the data has gained since must show in the fingerprint.
  const isHeldOut = heldOut !== undefined && (own.length === 0 || dataset.isTest);
  const all = isHeldOut ? dataset.train.where((_, at) => held[at] === 1) : own;
  const chosen = marked(all, [scored]);
  const val = scored === undefined ? all : all.where((_, at) => chosen[at] === 1);
  return { ...dataset, train: without(dataset.train, heldOut, leftOut), val, isTest, split };
}

const LATER_FORMAT = new RegExp(`\\.(${LATER_EXTENSIONS})$`, 'i');

/** For a run that stored none. Its scan took fewer formats, and its hold-out followed from each image's place in its class. */
export function migratedSplit(
  { classes, train, val, hasList }: Dataset,
  { holdOut, seed }: { readonly holdOut: number; readonly seed: number },
): Split {
  const passedOver = (samples: Samples): number[] =>
    placesWhere(hasList ? 0 : samples.length, (place) => {
      const { file } = samples.at(place);
      return LATER_FORMAT.test(locate(file)?.inner ?? file);
    });
  const [leftOut, unscored] = [new Set(passedOver(train)), passedOver(val)];
  const scanned = { leftOut: encodeNumbers([...leftOut]), unscored: encodeNumbers(unscored) };
  if (val.length > unscored.length || holdOut === 0) return scanned;
  const marks = countByClass(without(train, scanned.leftOut), classes.length).map((size, label) => {
    const count = Math.min(size - 1, Math.max(1, Math.round(holdOut * size)));
    return new Set(new Random(hash('hold-out', seed, classes[label]!)).permutation(size).subarray(0, count));
  });
  const seen = new Uint32Array(classes.length);
  const isHeld = (place: number): boolean =>
    !leftOut.has(place) && marks[train.labels[place]!]!.has(seen[train.labels[place]!]!++);
  return { ...scanned, heldOut: encodeNumbers(placesWhere(train.length, isHeld)) };
}
