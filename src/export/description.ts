// What an export says of itself. docs/export.md describes it.

import { z } from 'zod';
import { resizedSides } from '../augment/crops.ts';
import { fitted, parseJson } from '../util/json.ts';
import type { TrainedModel } from './formats.ts';

export const DESCRIPTION_VERSION = 1;

const contentsSchema = z.object({ format: z.string(), files: z.array(z.string()) });

/** The files that belong to an export, besides its description. */
type Contents = z.infer<typeof contentsSchema>;

export function describePreprocessing({ preprocessing, meanImage }: TrainedModel): object {
  const { size, cropMode, interpolation, resizer, background, valueRange, mean, std } = preprocessing;
  const resize = resizedSides(preprocessing);
  return { background, valueRange, size, resize, cropMode, interpolation, resizer, mean: meanImage ? null : mean, std };
}

/** Undefined for a file that is no export's description. */
export function contentsOf(description: Uint8Array): Contents | undefined {
  return fitted(contentsSchema, parseJson(description));
}
