// What both libraries do with a trained model or a data set, once they have a host.

import { z } from 'zod';
import { WEIGHT_TYPES } from '../checkpoint/narrow.ts';
import { makeBatch } from '../data/batches/batches.ts';
import { Samples } from '../data/samples.ts';
import { exportModel, trainedModel } from '../export/export.ts';
import { FORMAT_NAMES, type Writing } from '../export/formats.ts';
import { embedImages, openExtractor } from '../session/embed.ts';
import type { FileHost, JobHost } from '../session/host.ts';
import { openClassifier } from '../session/weights.ts';
import type { Chosen } from '../settings/settings.ts';
import { count } from './check.ts';
import { checkImages, type Pictures, refuseUnreadable } from './classifier.ts';
import { CLASSIFIER_OPTIONS, settingsAmong } from './options.ts';
import type { Exported } from './types.ts';

const { model, flipAverage } = CLASSIFIER_OPTIONS;
const [batchSize, size] = [count.optional(), z.unknown().optional()];

export const EVALUATE_OPTIONS = { model, flipAverage, batchSize, all: z.boolean().optional() };
export const EMBED_OPTIONS = { model, batchSize, size };
export const AUDIT_OPTIONS = { backbone: z.string().optional(), size };
export const EXPORT_OPTIONS = {
  format: z.enum(FORMAT_NAMES),
  weights: z.enum(WEIGHT_TYPES).optional(),
  pixels: z.boolean().optional(),
  model,
};

/** An image that cannot be read fails the call, so that each vector is at its image's place. */
export async function embedGiven<Given>(
  checkpoint: string,
  given: readonly Given[],
  pictures: Pictures<Given>,
  chosen: Chosen,
  host: JobHost,
): Promise<Float32Array[]> {
  const images = checkImages('embed', given, pictures);
  const extractor = await openExtractor(checkpoint, chosen, host);
  const samples = Samples.from(images.map((_, place) => ({ file: String(place), label: 0 })));
  const { features, width, unreadable } = await host.withEngine(extractor.settings.precision, (engine) => {
    const load: typeof engine.loader.load = (request) =>
      makeBatch(request, (place, needed) => pictures.read(images[Number(place)]!, needed));
    return embedImages({ ...engine, loader: { capacity: 0, load } }, extractor, samples, host.report);
  });
  refuseUnreadable(unreadable, images, pictures);
  return images.map((_, place) => features.slice(place * width, (place + 1) * width));
}

export async function exportGiven(
  checkpoint: string,
  given: z.output<z.ZodObject<typeof EXPORT_OPTIONS>>,
  host: FileHost,
  readRuntime?: Writing['readRuntime'],
): Promise<Pick<Exported, 'files'>> {
  const classifier = await openClassifier(checkpoint, settingsAmong(given), host);
  const { files, warnings } = await exportModel(trainedModel(classifier), given.format, {
    weights: given.weights,
    pixels: given.pixels,
    readRuntime,
  });
  for (const warning of warnings) host.report.warn(warning);
  return { files };
}
