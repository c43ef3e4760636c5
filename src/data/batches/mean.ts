// The average of a data set's images.

import { squashedTo } from '../../augment/transform.ts';
import type { Shape } from '../../graph/shape.ts';
import { type Pair, sizeOf } from '../../graph/shape.ts';
import type { Samples } from '../samples.ts';
import { type Batch, type Loader, prefetch } from './batches.ts';
import { evaluationRequests } from './order.ts';

const PICTURES_PER_REQUEST = 32;
const MOST_PIXELS_PER_REQUEST = 2 ** 22;

/** Each image is squashed to `size`. The result is [3, height, width], and leaves out what cannot be read. */
export async function averagePictures(
  loader: Loader,
  samples: Samples,
  size: Pair,
  onBatch: (batch: Batch, done: number) => void,
): Promise<{ image: { shape: Shape; values: Float32Array }; count: number }> {
  const area = sizeOf(size);
  const batchSize = Math.min(PICTURES_PER_REQUEST, Math.ceil(MOST_PIXELS_PER_REQUEST / area));
  const sums = new Float64Array(area * 3);
  let [count, done] = [0, 0];
  for await (const batch of prefetch(loader, evaluationRequests(samples, squashedTo(size), batchSize))) {
    for (const [place, weight] of batch.weights.entries()) {
      if (weight === 0) continue;
      const pixels = batch.pixels.subarray(place * sums.length);
      for (let i = 0; i < sums.length; i++) sums[i] = sums[i]! + pixels[i]!;
      count++;
    }
    done = Math.min(samples.length, done + batchSize);
    onBatch(batch, done);
  }
  const values = new Float32Array(area * 3).map((_, at) => sums[(at % area) * 3 + Math.floor(at / area)]! / count);
  return { image: { shape: [3, ...size], values }, count };
}
