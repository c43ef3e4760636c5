// Finds weights: in a file, a run's folder, or on the hub.

import { existsSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { type Checkpoint, decodeCheckpoint, decodeMeanImage } from '../../../src/checkpoint/checkpoint.ts';
import { PADDLE_FILE, PICKLE_FILE, paddleRefusal, pickleRefusal } from '../../../src/checkpoint/foreign/refusals.ts';
import { decodeWeights, type OpenedWeights, type WeightsChoice } from '../../../src/checkpoint/open.ts';
import {
  isHubId,
  MissingFile,
  openRepository,
  REPOSITORY,
  type Repository,
} from '../../../src/checkpoint/repository.ts';
import type { StoredTensor } from '../../../src/checkpoint/safetensors.ts';
import { UserError } from '../../../src/util/errors.ts';
import { terminal } from '../../cli/terminal/terminal.ts';
import { diskFiles, isFolder } from '../system/files.ts';
import { hubRepository } from './hub.ts';

export async function readCheckpoint(file: string, source = file): Promise<Checkpoint> {
  return decodeCheckpoint(await diskFiles.read(file), source);
}

export async function openHubWeights(id: string): Promise<Checkpoint> {
  if (!isHubId(id)) {
    throw new UserError(`${id} is not a hub id such as timm/resnet18.a1_in1k. For a file of weights, use --init.`);
  }
  return openRepository(hubRepository(id));
}

function folderRepository(source: string): Repository {
  return {
    source,
    warn: (message) => terminal.warn(message),
    async read(name) {
      if (!existsSync(join(source, name))) throw new MissingFile(`${source} has no ${name}.`);
      return diskFiles.read(join(source, name));
    },
  };
}

interface LocalChoice extends WeightsChoice {
  readonly meanImage?: string | null;
}

export async function readMeanImage({ meanImage: file }: LocalChoice): Promise<StoredTensor | undefined> {
  return file ? decodeMeanImage(await diskFiles.read(file), file) : undefined;
}

async function fileIn(folder: string): Promise<string> {
  const names = (await diskFiles.list(folder)).map(({ name }) => name);
  const found = ['best.safetensors', 'last.safetensors', REPOSITORY.weights].find((name) => names.includes(name));
  if (found) return join(folder, found);
  if (names.some((name) => PADDLE_FILE.test(name))) throw paddleRefusal(folder);
  const pickle = names.find((name) => PICKLE_FILE.test(name));
  if (pickle) throw pickleRefusal(join(folder, pickle));
  throw new UserError(`${folder} holds no checkpoint. Give a run's folder, or a .safetensors, .params or .npz file.`);
}

export function tellOfImport({ imported }: OpenedWeights, { meanImage }: LocalChoice): void {
  if (imported) terminal.note(imported.account);
  if (imported?.withoutMeanImage && !meanImage) {
    terminal.warn(`${imported.withoutMeanImage} Give the run's mean.npy with --mean-image.`);
  }
}

/** A file of weights, or a folder with one: a run's, or a hub repository's with its config.json. */
export async function openLocalWeights(path: string, chosen: LocalChoice = {}): Promise<Checkpoint> {
  if (path.startsWith('timm/') && isHubId(path) && !existsSync(path))
    throw new UserError(`${path} is not a file. Use --pretrained ${path}.`);
  const file = (await isFolder(path)) ? await fileIn(path) : path;
  const checkpoint = await decodeWeights(await diskFiles.read(file), file, chosen);
  tellOfImport(checkpoint, chosen);
  const config = join(dirname(file), REPOSITORY.config);
  if (checkpoint.model || !file.endsWith(REPOSITORY.weights) || !existsSync(config)) return checkpoint;
  return openRepository(folderRepository(dirname(file)), checkpoint);
}

/** A mistyped path such as `runs/fod` is not sent to the hub, because its first folder exists. */
export function openWeights(name: string, chosen?: LocalChoice): Promise<Checkpoint> {
  const isLocal = existsSync(name) || !isHubId(name) || (!name.startsWith('timm/') && existsSync(dirname(name)));
  if (isLocal) return openLocalWeights(name, chosen);
  return openHubWeights(name).catch((error: unknown) => {
    const mayBePath = error instanceof UserError && !name.startsWith('timm/');
    throw mayBePath ? new UserError(`There is no file ${name}, so it was taken for a hub id. ${error.message}`) : error;
  });
}
