// Numbers that tell one image from another, and are equal for copies.

import crc32 from 'crc-32';
import { UserError } from '../../util/errors.ts';
import type { Reporter } from '../../util/messages.ts';
import { hash } from '../../util/random.ts';
import type { Samples } from '../samples.ts';
import { inLanes } from '../shards/lanes.ts';

/** A larger data set is not read whole before it is split. */
export const MOST_COMPARED = 20_000;

export interface ImageReader {
  readonly report: Reporter;
  /** A sample's encoded bytes. */
  imageBytes(file: string): Promise<Uint8Array>;
}

/** 48 bits, above every 32-bit hash. */
export const joinedId = (high: number, low: number): number => ((high >>> 16) + 1) * 2 ** 32 + (low >>> 0);

async function contentId(file: string, reader: ImageReader): Promise<number> {
  // The loader names what cannot be read. Such a file is a copy of no other.
  const bytes = await reader.imageBytes(file).catch((error: unknown) => {
    if (!(error instanceof UserError)) throw error;
  });
  if (!bytes?.length) return joinedId(hash(1, file), hash(2, file));
  const halves = [bytes.subarray(0, bytes.length >> 1), bytes.subarray(bytes.length >> 1)];
  const [first, second] = halves.map((half) => crc32.buf(half)) as [number, number];
  return joinedId(hash(bytes.length, first), hash(first, second));
}

/** Equal for files with the same bytes. */
export async function contentIds(samples: Samples, reader: ImageReader): Promise<Float64Array> {
  const ids = new Float64Array(samples.length);
  await inLanes([...ids.keys()], async (at) => {
    ids[at] = await contentId(samples.at(at).file, reader);
    if (at % 256 === 255) reader.report.progress('looking for copies', at / samples.length);
  });
  return ids;
}

function nameIds(samples: Samples): Float64Array {
  const ids = new Float64Array(samples.length);
  for (let at = 0; at < ids.length; at++) ids[at] = hash(samples.labels[at]!, samples.partsAt(at)[1]) >>> 0;
  return ids;
}

/** Those that occur more than once. A table of places finds them in far less memory than a set of them all. */
export function repeatedIn(...parts: readonly Float64Array[]): Set<number> {
  const all = new Float64Array(parts.reduce((sum, { length }) => sum + length, 0));
  let offset = 0;
  for (const part of parts) {
    all.set(part, offset);
    offset += part.length;
  }
  const spare = Math.clz32(1.5 * all.length + 1);
  const [places, repeated] = [new Int32Array(2 ** (32 - spare)).fill(-1), new Set<number>()];
  for (let place = 0; place < all.length; place++) {
    const id = all[place]!;
    let slot = Math.imul(id, 0x9e3779b1) >>> spare;
    while (places[slot]! >= 0 && all[places[slot]!] !== id) slot = (slot + 1) & (places.length - 1);
    if (places[slot]! >= 0) repeated.add(id);
    else places[slot] = place;
  }
  return repeated;
}

/** For each split. Only images that share a class and a file name are read, or if those are too many, told `byPath`. */
export async function cheapIds(
  splits: readonly Samples[],
  reader: ImageReader,
  byPath: (samples: Samples) => Float64Array,
): Promise<Float64Array[]> {
  const ids = splits.map(nameIds);
  const shared = repeatedIn(...ids);
  const doubtful = ids.map((own) => placesWhere(own.length, (at) => shared.has(own[at]!)));
  const areFew = doubtful.reduce((sum, { length }) => sum + length, 0) <= MOST_COMPARED;
  for (const [split, places] of doubtful.entries()) {
    const samples = splits[split]!.select(places);
    const surer = areFew ? await contentIds(samples, reader) : byPath(samples);
    for (const [at, place] of places.entries()) ids[split]![place] = surer[at]!;
  }
  return ids;
}

export function placesWhere(length: number, holds: (place: number) => boolean): number[] {
  const places: number[] = [];
  for (let place = 0; place < length; place++) if (holds(place)) places.push(place);
  return places;
}
