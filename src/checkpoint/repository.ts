// A model as the Hugging Face hub has it, in timm's format or in that of the transformers library.

import { z } from 'zod';
import { decodeText } from '../data/files.ts';
import { messageOf, UserError } from '../util/errors.ts';
import type { Text } from '../util/wording.ts';
import { say } from '../util/wording.ts';
import { type Checkpoint, decodeCheckpoint } from './checkpoint.ts';
import { convertingPickle } from './foreign/refusals.ts';
import { type Published, timmModel } from './timm.ts';
import { isTransformers, transformersModel } from './transformers.ts';

export const REPOSITORY = {
  weights: 'model.safetensors',
  config: 'config.json',
  processor: 'preprocessor_config.json',
};

export function isHubId(text: string): boolean {
  return /^\w[\w.-]*\/\w[\w.-]*$/.test(text) && !/\.(safetensors|pth?|bin|ckpt|json)$/i.test(text);
}

export class MissingFile extends UserError {
  constructor(text: Text) {
    super('not-found', text);
  }
}

export interface Repository {
  /** Its id or folder, for messages. */
  readonly source: string;
  /** Throws a `MissingFile` for one that it does not have. */
  read(name: string): Promise<Uint8Array>;
  /** With this, a missing description of the preprocessing is only warned of. */
  warn?(message: string): void;
}

/** Names the file in whatever is wrong with it. */
function reading<Result>(source: string, file: string, work: () => Result): Result {
  try {
    return work();
  } catch (error) {
    const issue = error instanceof z.ZodError ? error.issues[0] : undefined;
    const reason = issue ? `${issue.path.join('.')}: ${issue.message}` : messageOf(error);
    throw new UserError(
      'invalid-weights',
      `${source} is not a model that Tandem can use (${file}, ${reason.replace(/\.$/, '')}). Try one such as timm/resnet18.a1_in1k.`,
    );
  }
}

/** All that is known before the weights are read. */
export async function describeRepository({ source, read, warn }: Repository): Promise<Published> {
  const parsed = (file: string, bytes: Uint8Array): unknown =>
    reading(source, file, () => JSON.parse(decodeText(bytes, source)));
  const config = parsed(REPOSITORY.config, await read(REPOSITORY.config));
  if (!isTransformers(config)) return reading(source, REPOSITORY.config, () => timmModel(config));
  const withProcessor = reading(source, REPOSITORY.config, () => transformersModel(config));
  const bytes = await read(REPOSITORY.processor).catch((error: unknown) => {
    if (!(error instanceof MissingFile && warn)) throw error;
    warn(`${source} has no ${REPOSITORY.processor}. Assuming the usual preprocessing for its kind of model.`);
  });
  const processor = bytes && parsed(REPOSITORY.processor, bytes);
  return reading(source, REPOSITORY.processor, () => withProcessor(processor));
}

/** `opened` are its weights, where they have been read already. */
export async function openRepository(repository: Repository, opened?: Checkpoint): Promise<Checkpoint> {
  const { source, read } = repository;
  const { withTensors, ...published } = await describeRepository(repository);
  const orConvert = (error: unknown): never => {
    if (!(error instanceof MissingFile)) throw error;
    throw new UserError(
      error.code,
      say`${error.text}\nIf it has only a pickle: those can run code, and are not read. ${convertingPickle()}`,
    );
  };
  const weights = opened ?? decodeCheckpoint(await read(REPOSITORY.weights).catch(orConvert), source);
  // Tandem's own export knows what timm's arguments cannot say.
  const known = weights.model && { model: weights.model };
  return {
    ...weights,
    ...published,
    ...reading(source, REPOSITORY.config, () => withTensors(weights.tensors)),
    ...known,
  };
}
