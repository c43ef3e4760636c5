// Weights from a file of any kind that Tandem reads.

import type { Model } from '../models/model.ts';
import { findModel } from '../models/registry.ts';
import { UserError } from '../util/errors.ts';
import { say } from '../util/wording.ts';
import { type Checkpoint, decodeCheckpoint } from './checkpoint.ts';
import { openForeignFile } from './foreign/file.ts';
import { adviceOn, type ImportedWeights, type ImportOptions, importWeights } from './foreign/import.ts';
import { modelThatFits } from './foreign/match.ts';
import { isSafetensors } from './safetensors.ts';

/** It matters only for Gluon's and Chainer's files. */
export interface WeightsChoice extends ImportOptions {
  readonly model?: string;
  readonly ownModel?: Model;
  /** The model that the file fits, if there is one, is taken in place of `model`. */
  readonly findsModel?: boolean;
}

export type OpenedWeights = Checkpoint & Partial<Pick<ImportedWeights, 'imported'>>;

export async function decodeWeights(bytes: Uint8Array, source: string, chosen: WeightsChoice): Promise<OpenedWeights> {
  const file = await openForeignFile(bytes, source);
  if (!file) {
    if (isSafetensors(bytes)) return decodeCheckpoint(bytes, source);
    throw new UserError(
      'invalid-weights',
      `${source} is not a safetensors file, Gluon's .params or Chainer's .npz. Give one of those, such as a run's ` +
        'best.safetensors.',
    );
  }
  const model = (chosen.findsModel && modelThatFits(file)?.name) || chosen.model;
  if (!model)
    throw new UserError(
      'invalid-weights',
      say`${source} does not say which model it holds. ${adviceOn(modelThatFits(file))}`,
    );
  return importWeights(file, findModel(model, chosen.ownModel), chosen);
}
