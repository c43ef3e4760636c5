// A batch that several threads make together. Its images' names lie in shared memory beside its pixels, and each
// thread takes the next image by itself, so the work is shared evenly while the main thread is busy with a step.

import type { Transform } from '../../../src/augment/transform.ts';
import { type BatchRequest, type Drawing, lengthsOf } from '../../../src/data/batches/batches.ts';
import type { SharedMemoryPool } from './shared-memory.ts';

export interface Job {
  readonly memory: SharedArrayBuffer;
  readonly transform: Transform;
  readonly size: number;
  readonly count: number;
}

const WORD = 4;
/** Two bytes to each unit of a string, whatever it holds. */
const ENCODING = 'utf16le';

/** Where each part starts, after the pixels. */
function layoutOf({
  transform,
  size,
}: Omit<Job, 'memory' | 'count'>): Record<'places' | 'taken' | 'keys' | 'bounds' | 'names', number> {
  const lengths = lengthsOf(transform);
  const places = WORD * Math.ceil((size * lengths.pixels) / WORD);
  const taken = places + WORD * size * lengths.places;
  const keys = taken + WORD;
  const bounds = keys + WORD * size;
  return { places, taken, keys, bounds, names: bounds + WORD * (size + 1) };
}

function listOf(job: Job): Record<'taken' | 'keys' | 'bounds', Int32Array> & { names: Buffer } {
  const { memory, count } = job;
  const at = layoutOf(job);
  return {
    taken: new Int32Array(memory, at.taken, 1),
    keys: new Int32Array(memory, at.keys, count),
    bounds: new Int32Array(memory, at.bounds, count + 1),
    names: Buffer.from(memory, at.names),
  };
}

export function drawingOf(job: Job): Drawing {
  const { memory, transform, size } = job;
  const { pixels, places } = lengthsOf(transform);
  return {
    pixels: new Uint8Array(memory, 0, size * pixels),
    ...(places > 0 && { places: new Float32Array(memory, layoutOf(job).places, size * places) }),
  };
}

export function writeJob({ transform, items, size }: BatchRequest, pool: SharedMemoryPool): Job {
  const text = items.map(({ file }) => file).join('');
  // Rounded up, so that one batch's memory fits the next.
  const room = 2 ** Math.ceil(Math.log2(Math.max(2 * text.length, 512 * size)));
  const memory = pool.lend(layoutOf({ transform, size }).names + room);
  const job = { memory, transform, size, count: items.length };
  const { taken, keys, bounds, names } = listOf(job);
  taken[0] = 0;
  bounds[0] = 0;
  items.forEach(({ file, key }, place) => {
    keys[place] = key;
    bounds[place + 1] = bounds[place]! + 2 * file.length;
  });
  names.write(text, ENCODING);
  return job;
}

/** The items that no other thread has taken by the time that each is asked for. */
export function* takeItems(job: Job): Generator<[place: number, item: { file: string; key: number }]> {
  const { taken, keys, bounds, names } = listOf(job);
  for (let place = Atomics.add(taken, 0, 1); place < job.count; place = Atomics.add(taken, 0, 1)) {
    yield [place, { file: names.toString(ENCODING, bounds[place], bounds[place + 1]), key: keys[place]! }];
  }
}
