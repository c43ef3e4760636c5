// Finds weights: in a file, a run's folder, or on the hub.

import { existsSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { distance } from 'fastest-levenshtein';
import { type Checkpoint, decodeCheckpoint } from '../../../src/checkpoint/checkpoint.ts';
import { PADDLE_FILE, PICKLE_FILE, paddleRefusal, pickleRefusal } from '../../../src/checkpoint/foreign/refusals.ts';
import { decodeWeights, type OpenedWeights, type WeightsChoice } from '../../../src/checkpoint/open.ts';
import {
  isHubId,
  MissingFile,
  openRepository,
  REPOSITORY,
  type Repository,
} from '../../../src/checkpoint/repository.ts';
import { UserError } from '../../../src/util/errors.ts';
import { option, say } from '../../../src/util/wording.ts';
import { diskFiles, isFolder } from '../system/files.ts';
import { nearestPath, refuseMistyped } from '../system/nearest-path.ts';
import { report } from '../system/report.ts';
import { hubRepository } from './hub.ts';

export async function readCheckpoint(file: string, source = file): Promise<Checkpoint> {
  return decodeCheckpoint(await diskFiles.read(file), source);
}

export async function openHubWeights(id: string): Promise<Checkpoint> {
  if (!isHubId(id)) {
    throw new UserError(
      'invalid-option',
      say`${id} is not a hub id such as timm/resnet18.a1_in1k. For a file of weights, use ${option('init')}.`,
    );
  }
  return openRepository(hubRepository(id));
}

function folderRepository(source: string): Repository {
  return {
    source,
    warn: (message) => report.warn(message),
    async read(name) {
      if (!existsSync(join(source, name))) throw new MissingFile(`${source} has no ${name}.`);
      return diskFiles.read(join(source, name));
    },
  };
}

async function fileIn(folder: string): Promise<string> {
  const names = (await diskFiles.list(folder)).map(({ name }) => name);
  const found = ['best.safetensors', 'last.safetensors', REPOSITORY.weights].find((name) => names.includes(name));
  if (found) return join(folder, found);
  if (names.some((name) => PADDLE_FILE.test(name))) throw paddleRefusal(folder);
  const pickle = names.find((name) => PICKLE_FILE.test(name));
  if (pickle) throw pickleRefusal(join(folder, pickle));
  throw new UserError(
    'not-found',
    `${folder} holds no checkpoint. Give a run's folder, or a .safetensors, .params or .npz file.`,
  );
}

/** A file of weights, or a folder with one: a run's, or a hub repository's with its config.json. */
async function openLocalWeights(path: string, choice: WeightsChoice): Promise<OpenedWeights> {
  if (path.startsWith('timm/') && isHubId(path) && !existsSync(path))
    throw new UserError('not-found', say`${path} is not a file. Use ${option('pretrained', path)}.`);
  refuseMistyped(path);
  const file = (await isFolder(path)) ? await fileIn(path) : path;
  const checkpoint = await decodeWeights(await diskFiles.read(file), file, choice);
  const config = join(dirname(file), REPOSITORY.config);
  if (checkpoint.model || !file.endsWith(REPOSITORY.weights) || !existsSync(config)) return checkpoint;
  return openRepository(folderRepository(dirname(file)), checkpoint);
}

/** A mistyped path is not sent to the hub: `runs/fod`, whose first folder exists, or `rnus/food`, whose second does. */
function isOnDisk(name: string): boolean {
  if (existsSync(name) || !isHubId(name)) return true;
  if (name.startsWith('timm/')) return false;
  const meant = nearestPath(name);
  // Further off, it is rather a hub id whose model has a copy here.
  return (
    existsSync(dirname(name)) ||
    (meant !== undefined && basename(meant) === basename(name) && distance(name, meant) <= 2)
  );
}

export function openWeights(name: string, choice: WeightsChoice = {}, from?: 'file' | 'hub'): Promise<OpenedWeights> {
  if (from ? from === 'file' : isOnDisk(name)) return openLocalWeights(name, choice);
  return openHubWeights(name).catch((error: unknown) => {
    if (from || !(error instanceof UserError) || name.startsWith('timm/')) throw error;
    throw new UserError(error.code, say`There is no file ${name}, so it was taken for a hub id. ${error.text}`);
  });
}
