// A feature vector for each image.

import { NAME_THE_MODEL } from '../checkpoint/weights.ts';
import type { Batch } from '../data/batches/batches.ts';
import type { Problem } from '../data/dataset.ts';
import type { Samples } from '../data/samples.ts';
import { compileExtractor, type Extractor } from '../inference/features.ts';
import { findModel, heldModel } from '../models/registry.ts';
import { resolveSettings } from '../settings/recipes.ts';
import type { Chosen } from '../settings/settings.ts';
import { evaluateBatches, requireFinite } from '../train/evaluate.ts';
import { UserError } from '../util/errors.ts';
import { bytes, counted } from '../util/format.ts';
import type { Reporter } from '../util/messages.ts';
import { say } from '../util/wording.ts';
import type { Engine, FileHost } from './host.ts';
import { readMeanImage } from './weights.ts';

/** They are one array in memory. */
const MOST_FEATURE_BYTES = 2e9;

export interface Embedded {
  /** The places of the images that could be read. */
  readonly places: readonly number[];
  /** A row for each of those. */
  readonly features: Float32Array;
  readonly width: number;
  readonly unreadable: readonly Problem[];
}

export async function openExtractor(name: string, chosen: Chosen, host: FileHost): Promise<Extractor> {
  const [weights, meanImage] = [await host.openWeights(name, chosen), await readMeanImage(chosen, host)];
  if (weights.model) heldModel(weights.model, weights, chosen.ownModel);
  else if (!chosen.model)
    throw new UserError('invalid-weights', say`${weights.source} does not say which model it holds. ${NAME_THE_MODEL}`);
  const settings = resolveSettings(chosen, Infinity, weights, meanImage);
  return {
    weights: { ...weights, meanImage: meanImage ?? weights.meanImage },
    model: findModel(settings.model, chosen.ownModel),
    settings,
  };
}

/** `onImage` gets each readable image's batch, and its place there. */
export async function embedImages(
  { backend, precision, loader }: Engine,
  extractor: Extractor,
  samples: Samples,
  { progress }: Reporter,
  onImage?: (batch: Batch, place: number) => void,
): Promise<Embedded> {
  const settings = {
    ...extractor.settings,
    precision,
    batchSize: Math.max(1, Math.min(extractor.settings.batchSize, samples.length)),
  };
  const evaluator = await compileExtractor(backend, { ...extractor, settings }, { onProgress: progress });
  const { compiled, width, batchSize } = evaluator;
  try {
    if (4 * width * samples.length > MOST_FEATURE_BYTES) {
      throw new UserError(
        'invalid-data',
        `The features of ${counted(samples.length, 'image')} would take more than ${bytes(MOST_FEATURE_BYTES)}. Give a part of them at a time.`,
      );
    }
    const [features, places, unreadable] = [new Float32Array(width * samples.length), [] as number[], [] as Problem[]];
    let done = 0;
    for await (const { batch, outputs } of evaluateBatches(evaluator, loader, samples)) {
      const rows = requireFinite(outputs.features!, extractor.weights.source);
      unreadable.push(...batch.unreadable);
      for (const [place, weight] of batch.weights.entries()) {
        if (weight === 0) continue;
        features.set(rows.subarray(place * width, (place + 1) * width), places.length * width);
        places.push(done + place);
        onImage?.(batch, place);
      }
      done += batchSize;
      progress('computing features', Math.min(1, done / samples.length));
    }
    return { places, features: features.subarray(0, places.length * width), width, unreadable };
  } finally {
    compiled.dispose();
  }
}
