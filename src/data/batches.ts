// From samples to uint8 batches: what a loader thread does, and how the loop keeps it busy.

import type { Picture } from '../augment/picture.ts';
import { applyTransform, placesOf, type Transform } from '../augment/transform.ts';
import { messageOf } from '../errors.ts';
import { sizeOf } from '../graph/shape.ts';
import type { Problem, Sample } from './dataset.ts';

export interface BatchRequest {
  readonly transform: Transform;
  /** `key` decides the picture's random choices. */
  readonly items: readonly (Sample & { readonly key: number })[];
  /** The batch is padded to this many places. */
  readonly size: number;
}

export interface Batch {
  /** [size, height, width, 3] */
  readonly pixels: Uint8Array;
  /** [size, height + width], where the transform has a `resize`: `placesOf` each picture, for a mean image. */
  readonly places?: Float32Array;
  readonly labels: Int32Array;
  /** 1, or 0 for padding and for a picture that could not be read. */
  readonly weights: Float32Array;
  readonly unreadable: readonly Problem[];
}

/** A runtime's pool of threads, each running `makeBatch`. */
export interface Loader {
  /** How many requests keep it busy. */
  readonly capacity: number;
  load(request: BatchRequest): Promise<Batch>;
}

export async function makeBatch(
  { transform, items, size }: BatchRequest,
  readPicture: (file: string) => Promise<Picture>,
): Promise<Batch> {
  const length = sizeOf(transform.size) * 3;
  const pixels = new Uint8Array(size * length);
  const lines = transform.size[0] + transform.size[1];
  const places = transform.resize ? new Float32Array(size * lines) : undefined;
  const labels = new Int32Array(size);
  const weights = new Float32Array(size);
  const unreadable: Problem[] = [];
  for (const [place, { file, label, key }] of items.entries()) {
    const picture = await readPicture(file).catch((error: unknown) => {
      unreadable.push({ file, problem: messageOf(error) });
    });
    if (!picture) continue;
    const cut = applyTransform(picture, transform, key, pixels.subarray(place * length, (place + 1) * length));
    places?.set(placesOf(cut, transform.resize!), place * lines);
    labels[place] = label;
    weights[place] = 1;
  }
  // Batch norm sees every place, so a gap gets a real picture rather than black.
  const real = weights.indexOf(1);
  for (let place = 0; place < size && real >= 0; place++) {
    if (weights[place] !== 0) continue;
    pixels.copyWithin(place * length, real * length, (real + 1) * length);
    places?.copyWithin(place * lines, real * lines, (real + 1) * lines);
  }
  return { pixels, ...(places && { places }), labels, weights, unreadable };
}

/** Yields the batches in order, with as many on the way as the loader can work on. */
export async function* prefetch(loader: Loader, requests: Iterable<BatchRequest>): AsyncGenerator<Batch, void> {
  const pending: Promise<Batch>[] = [];
  for (const request of requests) {
    const batch = loader.load(request);
    // A failure surfaces when its turn comes, or never if the reader stops first.
    batch.catch(() => {});
    pending.push(batch);
    if (pending.length > loader.capacity) yield await pending.shift()!;
  }
  while (pending.length > 0) yield await pending.shift()!;
}
