// Finds weights: in a file, a run's folder, or on the hub.

import { existsSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { type Checkpoint, decodeCheckpoint, decodeMeanImage } from '../../src/checkpoint/checkpoint.ts';
import { PADDLE_FILE, paddleRefusal } from '../../src/checkpoint/foreign/refusals.ts';
import { decodeWeights, type OpenedWeights, type WeightsChoice } from '../../src/checkpoint/open.ts';
import type { StoredTensor } from '../../src/checkpoint/safetensors.ts';
import { isHubId, parseTimmConfig, TIMM } from '../../src/checkpoint/timm.ts';
import { UserError } from '../../src/errors.ts';
import { diskFiles, isFolder } from '../system/files.ts';
import { terminal } from '../terminal/terminal.ts';
import { hubFile, hubFileBeside } from './hub.ts';

export async function readCheckpoint(file: string, source = file): Promise<Checkpoint> {
  return decodeCheckpoint(await diskFiles.read(file), source);
}

export async function openHubWeights(id: string): Promise<Checkpoint> {
  if (!isHubId(id)) {
    throw new UserError(`${id} is not a hub id such as timm/resnet18.a1_in1k. For a file of weights, use --init.`);
  }
  const config = await hubFile(id, TIMM.config);
  const description = parseTimmConfig(await diskFiles.read(config), id);
  return { ...(await readCheckpoint(await hubFileBeside(config, id, TIMM.weights), id)), ...description };
}

interface LocalChoice extends WeightsChoice {
  readonly meanImage?: string | null;
}

export async function readMeanImage({ meanImage: file }: LocalChoice): Promise<StoredTensor | undefined> {
  return file ? decodeMeanImage(await diskFiles.read(file), file) : undefined;
}

async function fileIn(folder: string): Promise<string> {
  const names = (await diskFiles.list(folder)).map(({ name }) => name);
  const found = ['best.safetensors', 'last.safetensors', TIMM.weights].find((name) => names.includes(name));
  if (found) return join(folder, found);
  if (names.some((name) => PADDLE_FILE.test(name))) throw paddleRefusal(folder);
  throw new UserError(`${folder} holds no checkpoint. Give a run's folder, or a .safetensors, .params or .npz file.`);
}

export function tellOfImport({ imported }: OpenedWeights, { meanImage }: LocalChoice): void {
  if (imported) terminal.note(imported.account);
  if (imported?.withoutMeanImage && !meanImage) {
    terminal.warn(`${imported.withoutMeanImage} Give the run's mean.npy with --mean-image.`);
  }
}

/** A file of weights, or a folder with one: a run's, or a timm model's with its config.json. */
export async function openLocalWeights(path: string, chosen: LocalChoice = {}): Promise<Checkpoint> {
  if (path.startsWith('timm/') && isHubId(path) && !existsSync(path))
    throw new UserError(`${path} is not a file. Use --pretrained ${path}.`);
  const file = (await isFolder(path)) ? await fileIn(path) : path;
  const checkpoint = await decodeWeights(await diskFiles.read(file), file, chosen);
  tellOfImport(checkpoint, chosen);
  const config = join(dirname(file), TIMM.config);
  if (checkpoint.model || !file.endsWith(TIMM.weights) || !existsSync(config)) return checkpoint;
  return { ...checkpoint, ...parseTimmConfig(await diskFiles.read(config), dirname(file)) };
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
