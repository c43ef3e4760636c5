// "None of these": how far an image's features lie from the nearest class's mean, by the cosine.

import { z } from 'zod';
import type { Prototypes } from '../../checkpoint/checkpoint.ts';
import type { Network } from '../../models/network.ts';
import { addScaled, dot } from '../../util/vectors.ts';

/** Of held-out images, the fraction that the threshold calls familiar. */
const FAMILIAR = 0.95;
const LEAST_IMAGES = 20;
/** Of all the means, which a checkpoint's header holds. */
const MOST_VALUES = 2 ** 20;

export interface Novelty {
  /** The distance, in thresholds. */
  readonly novelty: number;
  /** Whether that is above 1. */
  readonly isNovel: boolean;
}

/** Of the last layer's input, if that is a vector and the classes' means of it are few enough to keep. */
export function noveltyWidth({ layers, classes }: Network): number | undefined {
  const shape = layers.at(-1)!.inputs[0]?.shape;
  return shape?.length === 1 && shape[0]! * classes <= MOST_VALUES ? shape[0] : undefined;
}

const unit = (vector: Float32Array): Float32Array =>
  addScaled(new Float32Array(vector.length), 1 / (Math.sqrt(dot(vector, vector)) || 1), vector);

const distanceOf = (direction: Float32Array, means: readonly Float32Array[]): number =>
  1 - means.reduce((most, mean) => Math.max(most, dot(direction, mean)), -1);

/**
 * From images that the features were not trained on. For the threshold, each is left out of its own class's mean.
 * Undefined with too few of them, or too many classes.
 */
export function fitPrototypes(images: readonly { label: number; features: Float32Array }[]): Prototypes | undefined {
  const width = images[0]?.features.length ?? 0;
  const classes = new Map<number, { sum: Float32Array; count: number }>();
  const directions = images.map(({ features }) => unit(features));
  for (const [at, { label }] of images.entries()) {
    const { sum = new Float32Array(width), count = 0 } = classes.get(label) ?? {};
    classes.set(label, { sum: addScaled(sum, 1, directions[at]!), count: count + 1 });
  }
  if ((classes.size - 1) * width > MOST_VALUES) return undefined;
  const [labels, means] = [[...classes.keys()], Array.from(classes.values(), ({ sum }) => unit(sum))];
  const distances = images.flatMap(({ label }, at) => {
    const { sum, count } = classes.get(label)!;
    const withoutIt = unit(addScaled(sum.slice(), -1, directions[at]!));
    return count > 1 ? distanceOf(directions[at]!, means.with(labels.indexOf(label), withoutIt)) : [];
  });
  const threshold = Float64Array.from(distances).sort()[Math.ceil(FAMILIAR * (distances.length + 1)) - 1];
  if (distances.length < LEAST_IMAGES || !threshold || threshold < 0) return undefined;
  const bytes = new Int8Array(means.length * width);
  for (const [at, mean] of means.entries()) {
    const most = mean.reduce((a, b) => Math.max(a, Math.abs(b)), 0) || 1;
    bytes.set(
      mean.map((value) => Math.round((127 * value) / most)),
      at * width,
    );
  }
  return {
    int8: z.util.uint8ArrayToBase64(new Uint8Array(bytes.buffer)),
    width,
    threshold: Number(threshold.toPrecision(4)),
  };
}

export function noveltyBy({ int8, width, threshold }: Prototypes): (features: Float32Array) => Novelty {
  const values = Float32Array.from(new Int8Array(z.util.base64ToUint8Array(int8).buffer));
  const means = Array.from({ length: values.length / width }, (_, at) =>
    unit(values.subarray(at * width, (at + 1) * width)),
  );
  return (features) => {
    const novelty = Math.max(0, distanceOf(unit(features), means)) / threshold;
    return { novelty, isNovel: novelty > 1 };
  };
}
