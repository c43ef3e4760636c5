// Features, computed once. Where the head alone trains they never change, so no later step needs an image.

import { type BatchRequest, targetsOf } from '../../data/batches/batches.ts';
import type { UnreadableTally } from '../../data/batches/unreadable.ts';
import type { Dataset, Sample } from '../../data/dataset.ts';
import type { Samples } from '../../data/samples.ts';
import { channelsOf, tensorsOf } from '../../models/layer.ts';
import { tensorsAfterPool } from '../../models/network.ts';
import { UserError } from '../../util/errors.ts';
import { bytes, grouped } from '../../util/format.ts';
import { secondsSince } from '../../util/timing.ts';
import { option, say } from '../../util/wording.ts';
import { ALONE, onAnyRank } from '../distributed/ranks.ts';
import { type Evaluator, evaluateBatches } from '../evaluate.ts';
import type { LoopOptions, TrainEvent } from '../loop.ts';
import type { StepBatch, TrainingSpec } from '../programs/programs.ts';

/** What a browser tab can be trusted to hold beside a run. Food-101 with a ResNet-50 takes 0.83 GB. */
const MOST_BYTES = 2e9;

export function checkCacheable({ network, layers, flipAverage }: TrainingSpec, { train, val }: Dataset): void {
  if (flipAverage)
    throw new UserError(
      'invalid-option',
      say`${option('cacheFeatures')} sees each image one way only. Add ${option('flipAverage', false)}, or leave it out.`,
    );
  const pool = network.features;
  const head = tensorsAfterPool(network);
  if (head.length === 0) {
    throw new UserError(
      'invalid-option',
      say`${option('cacheFeatures')} needs pooled features, and this model's head comes before its pool. Leave it out.`,
    );
  }
  if (tensorsOf(layers).length > head.length) {
    throw new UserError('invalid-option', [
      say`${option('cacheFeatures')} needs the head alone to train. `,
      {
        usually: say`Add ${option('freeze', pool.name)}, or leave it out.`,
        page: 'Train the head only, or turn it off.',
      },
    ]);
  }
  const count = train.length + val.length;
  const needed = count * channelsOf(pool) * Float32Array.BYTES_PER_ELEMENT;
  if (needed > MOST_BYTES) {
    throw new UserError('invalid-option', [
      say`${option('cacheFeatures')} would keep ${bytes(needed)} for ${grouped(count)} images, and the most is `,
      `${bytes(MOST_BYTES)}. Leave it out, or choose a model with fewer features.`,
    ]);
  }
}

export class FeatureCache {
  /** Null for an image that could not be read. */
  private readonly byFile = new Map<string, Float32Array | null>();

  /** `output` is the one of `evaluate` that it keeps. */
  constructor(
    private readonly output: 'features' | 'headInput',
    private readonly width: number,
  ) {}

  /**
   * Computes what is missing. Ranks take turns, and each keeps all.
   * The signal stops it within a batch.
   */
  async *fill(
    evaluator: Evaluator,
    { loader, signal, ranks = ALONE }: Pick<LoopOptions, 'loader' | 'signal' | 'ranks'>,
    splits: readonly { readonly samples: Samples; readonly unreadable: UnreadableTally }[],
  ): AsyncGenerator<TrainEvent, void> {
    const missing = splits.map(({ samples }) => samples.where((_, at) => !this.byFile.has(samples.at(at).file)));
    const total = missing.reduce((sum, samples) => sum + samples.length, 0);
    const turns = { rank: ranks.rank, ranks: ranks.size };
    const start = performance.now();
    let done = 0;
    for (const [split, samples] of missing.entries()) {
      let first = 0;
      for await (const { batch, outputs } of evaluateBatches(evaluator, loader, samples, turns)) {
        const own = { features: outputs[this.output]!, weights: batch.weights, unreadable: batch.unreadable };
        for (const { features, weights, unreadable } of await ranks.gather(own)) {
          for (const problem of splits[split]!.unreadable.add(unreadable)) yield { type: 'unreadable', problem };
          const taken = samples.slice(first, first + evaluator.batchSize);
          this.keep(taken, features, weights);
          first += taken.length;
          done += taken.length;
        }
        yield { type: 'features', done, total, seconds: secondsSince(start) };
        if (await onAnyRank(ranks, signal?.aborted)) return;
      }
    }
  }

  private keep(samples: Samples, features: Float32Array, weights: Float32Array): void {
    for (const [place, { file }] of [...samples].entries())
      this.byFile.set(file, weights[place] ? features.subarray(place * this.width, (place + 1) * this.width) : null);
  }

  /** Those of the first samples, as far as they go, for a checkpoint. Images that could not be read are tried again. */
  stored(samples: Samples): Float32Array {
    const all = [...samples];
    const known = all.slice(0, all.findLastIndex(({ file }) => this.byFile.has(file)) + 1);
    const { features, weights } = this.batchOf(known, known.length);
    for (const [place, weight] of weights.entries()) if (weight === 0) features[place * this.width] = Number.NaN;
    return features;
  }

  restore(samples: Samples, stored: Float32Array): void {
    for (const [place, { file }] of [...samples.slice(0, Math.floor(stored.length / this.width))].entries()) {
      const own = stored.subarray(place * this.width, (place + 1) * this.width);
      if (!Number.isNaN(own[0])) this.byFile.set(file, own);
    }
  }

  /** What a loader would give, with features for pixels. `fill` has reported what is unreadable. */
  batchOf(items: readonly Sample[], size: number, classCount?: number): Extract<StepBatch, { features: unknown }> {
    const features = new Float32Array(size * this.width);
    const [labels, weights] = [new Int32Array(size), new Float32Array(size)];
    for (const [place, { file, label }] of items.entries()) {
      const kept = this.byFile.get(file);
      if (!kept) continue;
      features.set(kept, place * this.width);
      labels[place] = label;
      weights[place] = 1;
    }
    return { features, labels, ...targetsOf({ items, size, classCount }), weights, unreadable: [] };
  }

  *batches(requests: Iterable<BatchRequest>): Generator<StepBatch, void> {
    for (const { items, size, classCount } of requests) yield this.batchOf(items, size, classCount);
  }
}
