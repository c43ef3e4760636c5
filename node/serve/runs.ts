// The runs under a folder, read afresh on each request. `root` is always a real path.

import { opendir } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { z } from 'zod';
import { progressSchema } from '../../src/checkpoint/progress.ts';
import { PICTURE_EXTENSION } from '../../src/data/cells.ts';
import { compareNames } from '../../src/data/files.ts';
import type { ServedRun } from '../../src/report/served.ts';
import { readJson } from '../host/run/folder.ts';
import { isLive } from '../host/run/liveness.ts';
import { addressOf, findInside, isServable } from './confine.ts';

export const RUNS_PATH = 'runs';

const MOST_LEVELS = 4;
/** A folder with more is a class of some data set, and reading it all would slow each request. */
const MOST_PICTURES = 32;
const CHECKPOINTS = ['best', 'last'] as const;

const argsSchema = z.object({
  model: z.string(),
  epochs: z.number(),
  patience: z.number().nullish(),
  run: z.object({ device: z.string() }),
});

async function readInside<Content>(
  root: string,
  names: string[],
  schema: z.ZodType<Content>,
): Promise<Content | undefined> {
  const path = await findInside(root, names, 'file');
  return path === null ? undefined : readJson(path, schema);
}

/** The real path of a run's checkpoint. Null for any other file. */
export async function findCheckpoint(root: string, names: readonly string[]): Promise<string | null> {
  if (!CHECKPOINTS.some((name) => `${name}.safetensors` === names.at(-1))) return null;
  if (!(await readInside(root, names.with(-1, 'args.json'), argsSchema))) return null;
  const path = await findInside(root, names, 'file');
  return path?.endsWith('.safetensors') ? path : null;
}

async function readRun(root: string, folder: readonly string[]): Promise<ServedRun | null> {
  const args = await readInside(root, [...folder, 'args.json'], argsSchema);
  if (!args) return null;
  // Asked before the rest is read, so that a run that is over is never shown without its last epoch.
  const isTraining = isLive(join(root, ...folder));
  const checkpoints: { best?: string; last?: string } = {};
  for (const name of CHECKPOINTS) {
    const names = [...folder, `${name}.safetensors`];
    if (await findCheckpoint(root, names)) checkpoints[name] = addressOf([RUNS_PATH, ...names]);
  }
  return {
    name: folder.join('/') || basename(root),
    model: args.model,
    epochs: args.epochs,
    patience: args.patience ?? undefined,
    device: args.run.device,
    log: (await readInside(root, [...folder, 'log.json'], progressSchema.shape.log)) ?? [],
    isLive: isTraining,
    checkpoints,
  };
}

/** Links are not followed: a run in `root` is found by its own path. */
async function subfolders(path: string, mostPictures: number): Promise<string[]> {
  const names: string[] = [];
  let pictures = 0;
  for await (const entry of await opendir(path)) {
    if (entry.isDirectory()) names.push(entry.name);
    else if (PICTURE_EXTENSION.test(entry.name) && ++pictures > mostPictures) return [];
  }
  return names.filter((name) => isServable(name) && name !== 'node_modules').sort(compareNames);
}

export async function findRuns(root: string, folder: readonly string[] = []): Promise<ServedRun[]> {
  const run = await readRun(root, folder);
  const runs = run ? [run] : [];
  if (folder.length === MOST_LEVELS) return runs;
  // A folder may be unreadable, or removed meanwhile.
  const names = await subfolders(join(root, ...folder), folder.length === 0 ? Infinity : MOST_PICTURES).catch(() => []);
  for (const name of names) runs.push(...(await findRuns(root, [...folder, name])));
  return runs;
}
