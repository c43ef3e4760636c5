// Which samples make up which batch: a pure function of the seed and the step.

import type { Transform } from '../../augment/transform.ts';
import { hash, Random } from '../../util/random.ts';
import type { Samples } from '../samples.ts';
import type { BatchRequest } from './batches.ts';
import { balancedOrder } from './sampling.ts';

interface OrderSettings {
  readonly seed: number;
  readonly epochs: number;
  readonly batchSize: number;
  readonly keepShortBatch: boolean;
  readonly sampling?: 'shuffled' | 'balanced';
  /** How often each image comes in its batch. */
  readonly repeats?: number;
}

/** The size of an epoch's short last batch, or 0 if there is none. Batch norm cannot train on a batch of one. */
export function shortBatchSize(count: number, { batchSize, keepShortBatch }: OrderSettings): number {
  const remainder = count % batchSize;
  return keepShortBatch && remainder > 1 ? remainder : 0;
}

export function stepsPerEpoch(count: number, settings: OrderSettings): number {
  return Math.floor(count / settings.batchSize) + Math.sign(shortBatchSize(count, settings));
}

export function batchSizeAt(count: number, settings: OrderSettings, step: number): number {
  return Math.min(settings.batchSize, count - (step % stepsPerEpoch(count, settings)) * settings.batchSize);
}

/** The places of a batch of `size` that this process takes. Past its end, the batch begins again. */
type Deal = (size: number) => { first: number; length: number };

/** The batches of a run from step `from` to its end. */
export function* trainingRequests(
  samples: Samples,
  transform: Transform,
  settings: OrderSettings,
  from: number,
  deal: Deal = (length) => ({ first: 0, length }),
): Generator<BatchRequest> {
  const { seed, batchSize, sampling, repeats = 1 } = settings;
  const steps = stepsPerEpoch(samples.length, settings);
  for (let epoch = Math.floor(from / steps); epoch < settings.epochs; epoch++) {
    const random = new Random(hash('order', seed, epoch));
    const order = sampling === 'balanced' ? balancedOrder(samples, random) : random.permutation(samples.length);
    for (let step = Math.max(0, from - epoch * steps); step < steps; step++) {
      const batch = order.subarray(step * batchSize, (step + 1) * batchSize);
      // Repeats lie far apart, so that they fall to different devices and are not mixed with each other.
      const distinct = Math.ceil(batch.length / repeats);
      const { first, length } = deal(batch.length);
      const items = Array.from({ length }, (_, own) => {
        const place = (first + own) % batch.length;
        const index = batch[place % distinct]!;
        const draw = sampling === 'balanced' || repeats > 1 ? [step, place] : [];
        return { ...samples.at(index), key: hash('augment', seed, epoch, index, ...draw) };
      });
      yield { transform, items, size: length, classCount: samples.multi?.classCount };
    }
  }
}

/** Every image once, in order. Ranks take turns, and each has as many batches: the last is padded, perhaps wholly. */
export function* evaluationRequests(
  samples: Samples,
  transform: Transform,
  size: number,
  { rank, ranks } = { rank: 0, ranks: 1 },
): Generator<BatchRequest> {
  for (let round = 0; round < samples.length; round += ranks * size) {
    const start = round + rank * size;
    yield {
      transform,
      items: Array.from(samples.slice(start, start + size), (sample) => ({ ...sample, key: 0 })),
      size,
      classCount: samples.multi?.classCount,
    };
  }
}
