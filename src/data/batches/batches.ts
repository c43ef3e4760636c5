// From samples to uint8 batches: what a loader thread does, and how the loop keeps it busy.

import type { Dimensions, Needed, Picture } from '../../augment/picture.ts';
import { applyTransform, neededBox, placesOf, type Transform } from '../../augment/transform.ts';
import { sizeOf } from '../../graph/shape.ts';
import type { Labelled, Problem, Sample } from '../dataset.ts';
import { problemOf } from './unreadable.ts';

export interface BatchRequest {
  readonly transform: Transform;
  /** `key` decides the image's random choices. */
  readonly items: readonly (Sample & { readonly key: number })[];
  /** The batch is padded to this many places. */
  readonly size: number;
  /** For multi-label items. */
  readonly classCount?: number;
}

export interface Batch {
  /** [size, height, width, 3] */
  readonly pixels: Uint8Array;
  /** [size, height + width], where the transform has a `resize`: `placesOf` each image, for a mean image. */
  readonly places?: Float32Array;
  readonly labels: Int32Array;
  /** [size, classes], for multi-label data: 1 for each class of an image. */
  readonly targets?: Float32Array;
  /** 1, or 0 for padding and for an image that could not be read. */
  readonly weights: Float32Array;
  readonly unreadable: readonly Problem[];
}

/** A runtime's pool of threads. A batch is its caller's for as long as the caller keeps it. */
export interface Loader {
  /** How many requests keep it busy. */
  readonly capacity: number;
  load(request: BatchRequest): Promise<Batch>;
}

/**
 * Only the box that `needed` gives has to be decoded, and the image has to last only until the next is read. A bad
 * file is an `UnreadablePicture`.
 */
export type PictureReader = (file: string, needed: (size: Dimensions) => Needed) => Promise<Picture>;

/** The part of a batch that is drawn from the images. */
export type Drawing = Pick<Batch, 'pixels' | 'places'>;

/** The place of an image that could not be read, and why. */
export type Gap = readonly [place: number, problem: string];

/** The lengths of a drawing's arrays for each place. */
export function lengthsOf({ size, resize }: Transform): { pixels: number; places: number } {
  return { pixels: sizeOf(size) * 3, places: resize ? size[0] + size[1] : 0 };
}

/** Reads the images one after another, and draws each at its place. */
export async function drawPictures(
  { pixels, places }: Drawing,
  transform: Transform,
  items: Iterable<readonly [place: number, item: { readonly file: string; readonly key: number }]>,
  readPicture: PictureReader,
): Promise<Gap[]> {
  const lengths = lengthsOf(transform);
  const gaps: Gap[] = [];
  for (const [place, { file, key }] of items) {
    const picture = await readPicture(file, (size) => neededBox(size, transform, key)).catch((error: unknown) => {
      gaps.push([place, problemOf(error)]);
    });
    if (!picture) continue;
    const target = pixels.subarray(place * lengths.pixels, (place + 1) * lengths.pixels);
    const cut = applyTransform(picture, transform, key, target);
    places?.set(placesOf(cut, transform.resize!), place * lengths.places);
  }
  return gaps;
}

export function targetsOf({
  items,
  size,
  classCount,
}: Omit<BatchRequest, 'transform' | 'items'> & { items: readonly Labelled[] }): Pick<Batch, 'targets'> {
  if (classCount === undefined) return {};
  const targets = new Float32Array(size * classCount);
  for (const [place, { labels }] of items.entries())
    for (const label of labels!) targets[place * classCount + label] = 1;
  return { targets };
}

/** Fills every place that was not drawn, whatever it held, and adds the labels. */
export function finishBatch(request: BatchRequest, drawing: Drawing, gaps: readonly Gap[]): Batch {
  const { transform, items, size } = request;
  const labels = new Int32Array(size);
  const weights = new Float32Array(size).fill(1, 0, items.length);
  for (const [place] of gaps) weights[place] = 0;
  const lengths = lengthsOf(transform);
  const real = weights.indexOf(1);
  for (let place = 0; place < size; place++) {
    if (weights[place] === 1) {
      labels[place] = items[place]!.label;
      continue;
    }
    for (const name of ['pixels', 'places'] as const) {
      const length = lengths[name];
      // Batch norm sees every place, so a gap gets a real image rather than black.
      if (real >= 0) drawing[name]?.copyWithin(place * length, real * length, (real + 1) * length);
      else drawing[name]?.fill(0, place * length, (place + 1) * length);
    }
  }
  const unreadable = gaps.toSorted(([a], [b]) => a - b).map(([at, problem]) => ({ file: items[at]!.file, problem }));
  return { ...drawing, labels, ...targetsOf(request), weights, unreadable };
}

/** A whole batch, on this thread. */
export async function makeBatch(request: BatchRequest, readPicture: PictureReader): Promise<Batch> {
  const { transform, items, size } = request;
  const { pixels, places } = lengthsOf(transform);
  const drawing = {
    pixels: new Uint8Array(size * pixels),
    ...(places > 0 && { places: new Float32Array(size * places) }),
  };
  return finishBatch(request, drawing, await drawPictures(drawing, transform, items.entries(), readPicture));
}

/** Yields the batches in order, with as many on the way as the loader can work on. */
export async function* prefetch(loader: Loader, requests: Iterable<BatchRequest>): AsyncGenerator<Batch, void> {
  const pending: Promise<Batch>[] = [];
  for (const request of requests) {
    const batch = loader.load(request);
    // A failure surfaces when its turn comes, or never if the reader stops first.
    batch.catch(() => {});
    pending.push(batch);
    while (pending.length > loader.capacity) yield await pending.shift()!;
  }
  while (pending.length > 0) yield await pending.shift()!;
}
