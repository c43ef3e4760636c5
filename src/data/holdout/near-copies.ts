// Finds images that are one photograph resized, recompressed or mirrored. It goes by pixels: a network's features would
// also call two views of one texture the same.

import type { Picture } from '../../augment/picture.ts';
import { squashedTo, transformed } from '../../augment/transform.ts';
import { hash, Random } from '../../util/random.ts';
import { DisjointSets } from './groups.ts';

export const THUMBNAIL_SIDE = 24;
const PIXELS = THUMBNAIL_SIDE ** 2;
/** The least correlation of two copies' details, and the most that their levels differ on average. */
const ALIKE = { correlation: 0.97, levels: 6 };
/** In levels. An image with less detail than this could be a copy of any other. */
const LEAST_DETAIL = 0.5;
/** Copies agree in all bits of one of the bands, with a chance above 0.99 even where they are least alike. */
const HASH = { bands: 24, bits: 18, length: 1024 };
/** Of the earlier images that share a band. It keeps the search linear. */
const MOST_RIVALS = 32;

export function thumbnailOf(picture: Picture): Uint8Array {
  return transformed(picture, squashedTo([THUMBNAIL_SIDE, THUMBNAIL_SIDE])).data;
}

function mirrored(rgb: Uint8Array): Uint8Array {
  const result = new Uint8Array(rgb.length);
  for (let at = 0; at < PIXELS; at++) {
    const from = at + THUMBNAIL_SIDE - 1 - 2 * (at % THUMBNAIL_SIDE);
    for (let channel = 0; channel < 3; channel++) result[3 * at + channel] = rgb[3 * from + channel]!;
  }
  return result;
}

/** Each grey less the mean of its four neighbours, which takes out the lighting that many images share. */
function detailOf(rgb: Uint8Array, detail: Float32Array): number {
  const grey = (at: number): number => (rgb[3 * at]! + rgb[3 * at + 1]! + rgb[3 * at + 2]!) / 3;
  let squares = 0;
  detail.fill(0);
  for (let row = 1; row < THUMBNAIL_SIDE - 1; row++) {
    for (let at = row * THUMBNAIL_SIDE + 1; at < (row + 1) * THUMBNAIL_SIDE - 1; at++) {
      detail[at] = grey(at) - (grey(at - 1) + grey(at + 1) + grey(at - THUMBNAIL_SIDE) + grey(at + THUMBNAIL_SIDE)) / 4;
      squares += detail[at]! ** 2;
    }
  }
  return Math.sqrt(squares);
}

const [FIRST, SECOND] = [new Float32Array(HASH.length), new Float32Array(HASH.length)];

function areAlike(a: Uint8Array, b: Uint8Array): boolean {
  let distance = 0;
  for (let at = 0; at < a.length; at++) {
    distance += Math.abs(a[at]! - b[at]!);
    if (distance > ALIKE.levels * a.length) return false;
  }
  let product = 0;
  const lengths = detailOf(a, FIRST) * detailOf(b, SECOND);
  for (let at = 0; at < PIXELS; at++) product += FIRST[at]! * SECOND[at]!;
  return product >= ALIKE.correlation * lengths;
}

/** The signs of random projections of the detail, by a Walsh-Hadamard transform. Undefined for a blank image. */
function bandsOf(rgb: Uint8Array, signs: Float32Array): number[] | undefined {
  if (detailOf(rgb, FIRST) < LEAST_DETAIL * THUMBNAIL_SIDE) return undefined;
  for (let at = 0; at < PIXELS; at++) FIRST[at]! *= signs[at]!;
  for (let span = 1; span < HASH.length; span *= 2) {
    for (let start = 0; start < HASH.length; start += 2 * span) {
      for (let at = start; at < start + span; at++) {
        const a = FIRST[at]!;
        FIRST[at] = a + FIRST[at + span]!;
        FIRST[at + span] = a - FIRST[at + span]!;
      }
    }
  }
  return Array.from({ length: HASH.bands }, (_, band) => {
    let key = band;
    // Far apart, since neighbouring projections of a short signal are alike.
    for (let bit = 0; bit < HASH.bits; bit++)
      key = 2 * key + Number(FIRST[((band * HASH.bits + bit) * 397) % HASH.length]! > 0);
    return key;
  });
}

/** For each thumbnail, the place of one that stands for all its near copies. One that is undefined has none. */
export function nearCopies(thumbnails: readonly (Uint8Array | undefined)[]): Uint32Array {
  const random = new Random(hash('near copies'));
  const signs = new Float32Array(PIXELS).map(() => (random.uniform() < 0.5 ? -1 : 1));
  const sets = new DisjointSets(thumbnails.length);
  // Each band's latest image, and from each image the one before it there. 0 is none, and a place counts from 1.
  const [latest, earlier] = [
    new Int32Array(HASH.bands * 2 ** HASH.bits),
    new Int32Array(HASH.bands * thumbnails.length),
  ];
  for (const [place, own] of thumbnails.entries()) {
    const keys = own && bandsOf(own, signs);
    if (!keys) continue;
    const mirror = mirrored(own);
    for (const [form, bands] of [
      [own, keys],
      [mirror, bandsOf(mirror, signs) ?? []],
    ] as const) {
      const tried = new Set<number>();
      for (const [band, key] of bands.entries()) {
        for (
          let other = latest[key]! - 1, rivals = 0;
          other >= 0 && rivals < MOST_RIVALS;
          other = earlier[other * HASH.bands + band]! - 1, rivals++
        ) {
          if (tried.has(other) || sets.rootOf(other) === sets.rootOf(place)) continue;
          tried.add(other);
          if (areAlike(form, thumbnails[other]!)) sets.join(place, other);
        }
      }
    }
    for (const [band, key] of keys.entries())
      [earlier[place * HASH.bands + band], latest[key]] = [latest[key]!, place + 1];
  }
  return sets.roots();
}

/** Whether it is nearly one colour. */
export function isBlank(thumbnail: Uint8Array): boolean {
  return thumbnail.every((level, at) => Math.abs(level - thumbnail[at % 3]!) <= ALIKE.levels);
}
