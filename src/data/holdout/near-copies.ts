// Finds images that are one photograph resized, recompressed or mirrored. It goes by pixels: a network's features would
// also call two views of one texture the same.

import type { Picture } from '../../augment/picture.ts';
import { squashedTo, transformed } from '../../augment/transform.ts';
import { hash, Random } from '../../util/random.ts';
import { DisjointSets } from './groups.ts';

export const THUMBNAIL_SIDE = 24;
const PIXELS = THUMBNAIL_SIDE ** 2;
/**
 * The least correlation of two copies' details, and the most that their levels differ: as a root mean square, and at any
 * one place, where two photographs from a fixed camera would.
 */
const ALIKE = { correlation: 0.8, levels: 8, anywhere: 32 };
/** More alike images than this, and than this fraction of their class, are views of one scene and not copies. */
const MOST_COPIES = { count: 4, fraction: 0.1 };
/** In levels. An image with less detail than this could be a copy of any other. */
const LEAST_DETAIL = 0.5;
/**
 * Only images that agree in all bits of some band are compared. More images get more bits: with the most, copies whose
 * correlation is 0.9 still meet with a chance of 0.98.
 */
const HASH = { bands: 48, leastBits: 8, mostBits: 16, length: 1024 };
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
      squares += detail[at]! * detail[at]!;
    }
  }
  return Math.sqrt(squares);
}

const [FIRST, SECOND] = [new Float32Array(HASH.length), new Float32Array(HASH.length)];

function areAlike(a: Uint8Array, b: Uint8Array): boolean {
  let distance = 0;
  for (let at = 0; at < a.length; at++) {
    const difference = Math.abs(a[at]! - b[at]!);
    distance += difference * difference;
    if (difference > ALIKE.anywhere || distance > ALIKE.levels * ALIKE.levels * a.length) return false;
  }
  let product = 0;
  const lengths = detailOf(a, FIRST) * detailOf(b, SECOND);
  for (let at = 0; at < PIXELS; at++) product += FIRST[at]! * SECOND[at]!;
  return product >= ALIKE.correlation * lengths;
}

/** The signs of random projections of the detail, by a Walsh-Hadamard transform. False for a blank image. */
function writeSignature(rgb: Uint8Array, signs: Float32Array, signature: Uint16Array): boolean {
  const values = FIRST;
  if (detailOf(rgb, values) < LEAST_DETAIL * THUMBNAIL_SIDE) return false;
  for (let at = 0; at < PIXELS; at++) values[at]! *= signs[at]!;
  for (let span = 1; span < values.length; span *= 2) {
    for (let start = 0; start < values.length; start += 2 * span) {
      for (let at = start; at < start + span; at++) {
        const a = values[at]!;
        values[at] = a + values[at + span]!;
        values[at + span] = a - values[at + span]!;
      }
    }
  }
  for (let band = 0, bit = 0; band < signature.length; band++) {
    let key = 0;
    // Far apart, since neighbouring projections of a short signal are alike.
    for (const end = bit + HASH.mostBits; bit < end; bit++)
      key = 2 * key + (values[(bit * 397) & (values.length - 1)]! > 0 ? 1 : 0);
    signature[band] = key;
  }
  return true;
}

const BITS_SET = new Uint8Array(2 ** HASH.mostBits);
for (let key = 1; key < BITS_SET.length; key++) BITS_SET[key] = BITS_SET[key >> 1]! + (key & 1);

/** Far quicker than a look at the pixels. The least alike copies differ in a fifth of their bits, and strangers in half. */
function mayBeAlike(signature: Uint16Array, all: Uint16Array, other: number): boolean {
  const bands = HASH.bands / 2;
  let differing = 0;
  for (let band = 0, at = other * HASH.bands; band < bands; band++)
    differing += BITS_SET[signature[band]! ^ all[at++]!]!;
  return differing < 0.3 * bands * HASH.mostBits;
}

/** For each thumbnail, the place of one that stands for all its near copies. One that is undefined has none. */
export function nearCopies(thumbnails: readonly (Uint8Array | undefined)[]): Uint32Array {
  const [{ length: count }, { bands }, random] = [thumbnails, HASH, new Random(hash('near copies'))];
  const signs = new Float32Array(PIXELS).map(() => (random.uniform() < 0.5 ? -1 : 1));
  const bits = Math.max(HASH.leastBits, Math.min(HASH.mostBits, Math.floor(Math.log2(count))));
  const bucketOf = (signature: Uint16Array, band: number): number =>
    (band << bits) | (signature[band]! >> (HASH.mostBits - bits));
  const [sets, signatures, ofMirror] = [
    new DisjointSets(count),
    new Uint16Array(bands * count),
    new Uint16Array(bands),
  ];
  // Each bucket's latest image, and from each image the one before it there.
  const [latest, earlier] = [new Int32Array(bands << bits).fill(-1), new Int32Array(bands * count)];
  const triedIn = new Int32Array(count);
  let search = 0;

  function joinCopies(place: number, form: Uint8Array, signature: Uint16Array): void {
    search++;
    for (let band = 0; band < bands; band++) {
      let other = latest[bucketOf(signature, band)]!;
      for (let rivals = 0; other >= 0 && rivals < MOST_RIVALS; rivals++, other = earlier[other * bands + band]!) {
        if (triedIn[other] === search || !mayBeAlike(signature, signatures, other)) continue;
        triedIn[other] = search;
        if (sets.rootOf(other) !== sets.rootOf(place) && areAlike(form, thumbnails[other]!)) sets.join(place, other);
      }
    }
  }

  for (const [place, own] of thumbnails.entries()) {
    const signature = signatures.subarray(place * bands, (place + 1) * bands);
    if (!own || !writeSignature(own, signs, signature)) continue;
    joinCopies(place, own, signature);
    const mirror = mirrored(own);
    if (writeSignature(mirror, signs, ofMirror)) joinCopies(place, mirror, ofMirror);
    for (let band = 0; band < bands; band++) {
      earlier[place * bands + band] = latest[bucketOf(signature, band)]!;
      latest[bucketOf(signature, band)] = place;
    }
  }
  return sets.roots();
}

/** The places of each class's near copies, and apart from those, of its scenes. `roots` are from `nearCopies`. */
export function copiesByClass(roots: Uint32Array, labels: ArrayLike<number>): Record<'copies' | 'scenes', number[][]> {
  const [byKey, sizes] = [new Map<string, number[]>(), [] as number[]];
  for (const [place, root] of roots.entries()) {
    const [label, key] = [labels[place]!, `${root} ${labels[place]}`];
    sizes[label] = (sizes[label] ?? 0) + 1;
    byKey
      .set(key, byKey.get(key) ?? [])
      .get(key)!
      .push(place);
  }
  const groups = [...byKey.values()].filter(({ length }) => length > 1);
  const isScene = (group: number[]): boolean =>
    group.length > Math.max(MOST_COPIES.count, MOST_COPIES.fraction * sizes[labels[group[0]!]!]!);
  return { copies: groups.filter((group) => !isScene(group)), scenes: groups.filter(isScene) };
}

/** Whether it is nearly one colour. */
export function isBlank(rgb: Uint8Array): boolean {
  return rgb.every((level, at) => Math.abs(level - rgb[at % 3]!) <= ALIKE.levels);
}
