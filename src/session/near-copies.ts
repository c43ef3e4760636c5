// Near copies in a run's data.

import type { Dimensions, Needed } from '../augment/picture.ts';
import { neededBox, squashedTo } from '../augment/transform.ts';
import { problemOf } from '../data/batches/unreadable.ts';
import type { Dataset } from '../data/dataset.ts';
import { copiesByClass, nearCopies, THUMBNAIL_SIDE, thumbnailOf } from '../data/holdout/near-copies.ts';
import type { Samples } from '../data/samples.ts';
import { grouped } from '../util/format.ts';
import type { Host } from './host.ts';

/** By file, a number that an image shares with its near copies in the same class. Most images have none. */
export type Likeness = ReadonlyMap<string, number>;

/** Reduced no further than keeps the colours of a thumbnail true. */
const VIEW = { ...squashedTo([4 * THUMBNAIL_SIDE, 4 * THUMBNAIL_SIDE]), reducedDecode: true };

export async function likenessIn(
  { train, val }: Dataset,
  { readPicture, report }: Pick<Host, 'readPicture' | 'report'>,
): Promise<Likeness> {
  const [samples, thumbnails] = [[...train, ...val], [] as (Uint8Array | undefined)[]];
  const needed = (size: Dimensions): Needed => neededBox(size, VIEW, 0);
  for (const { file } of samples) {
    // The loader names what cannot be read.
    const picture = await readPicture(file, needed).catch((error: unknown) => void problemOf(error));
    if (thumbnails.push(picture && thumbnailOf(picture)) % 64 === 0)
      report.progress('looking for near copies', thumbnails.length / samples.length);
  }
  const { copies, scenes } = copiesByClass(
    nearCopies(thumbnails),
    samples.map(({ label }) => label),
  );
  if (scenes.length > 0) {
    report.warn(
      `${grouped(scenes.flat().length)} images, such as ${samples[scenes[0]![0]!]!.file}, look nearly like many others of their class. ` +
        'They are too many to keep on one side of a split, so the score says little about other scenes.',
    );
  }
  return new Map(copies.flatMap((places, group) => places.map((place) => [samples[place]!.file, group] as const)));
}

/** For `tiedBy`. */
export function pairsAmong(samples: Samples, likeness: Likeness): [number, number][] {
  const [first, pairs] = [new Map<number, number>(), [] as [number, number][]];
  for (let place = 0; likeness.size > 0 && place < samples.length; place++) {
    const group = likeness.get(samples.at(place).file);
    if (group === undefined) continue;
    if (first.has(group)) pairs.push([place, first.get(group)!]);
    else first.set(group, place);
  }
  return pairs;
}
