// Tells a broken image, which is skipped, from data that has gone away, which must not be.

import type { BatchRequest, Loader } from './batches.ts';

/**
 * Where a batch has gaps, an image that was read before is read again. If that now fails too, the gaps are marked as an
 * outage. So a batch that the loss cut in half is not trained on, and the run resumes as if nothing had happened.
 */
export function noticingOutages(loader: Loader): Loader {
  let witness: BatchRequest | undefined;
  return {
    capacity: loader.capacity,
    async load(request) {
      const batch = await loader.load(request);
      const read = request.items[batch.weights.indexOf(1)];
      if (read) witness = { ...request, items: [read], size: 1 };
      if (batch.unreadable.length === 0 || !witness || (await loader.load(witness)).weights[0] === 1) return batch;
      return { ...batch, unreadable: batch.unreadable.map((problem) => ({ ...problem, isOutage: true })) };
    },
  };
}
