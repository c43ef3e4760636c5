// Weights from a file of any kind that Tandem reads.

import { findModel } from '../models/registry.ts';
import { UserError } from '../util/errors.ts';
import { type Checkpoint, decodeCheckpoint } from './checkpoint.ts';
import { openForeignFile } from './foreign/file.ts';
import { adviceOn, type ImportedWeights, type ImportOptions, importWeights } from './foreign/import.ts';
import { modelThatFits } from './foreign/match.ts';
import { isSafetensors } from './safetensors.ts';

/** It matters only for Gluon's and Chainer's files. */
export interface WeightsChoice extends ImportOptions {
  readonly model?: string;
  /** The model that the file fits, if there is one, is taken in place of `model`. */
  readonly findsModel?: boolean;
}

export type OpenedWeights = Checkpoint & Partial<Pick<ImportedWeights, 'imported'>>;

export async function decodeWeights(bytes: Uint8Array, source: string, chosen: WeightsChoice): Promise<OpenedWeights> {
  const file = await openForeignFile(bytes, source);
  if (!file) {
    if (isSafetensors(bytes)) return decodeCheckpoint(bytes, source);
    throw new UserError(
      `${source} is not a safetensors file, Gluon's .params or Chainer's .npz. Give one of those, such as a run's ` +
        'best.safetensors.',
    );
  }
  const model = (chosen.findsModel && modelThatFits(file)?.name) || chosen.model;
  if (!model) throw new UserError(`${source} does not say which model it holds. ${adviceOn(modelThatFits(file))}`);
  return importWeights(file, findModel(model), chosen);
}
