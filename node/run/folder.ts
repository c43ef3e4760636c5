import { existsSync } from 'node:fs';
import { type FileHandle, mkdir, open, readFile, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import type { z } from 'zod';
import { UserError } from '../../src/errors.ts';
import { shellWord } from '../../src/report/format.ts';
import { epochsDone, type LogRow, progressSchema } from '../../src/train/progress.ts';
import { replaceFile, toJson } from '../files.ts';
import { tryLock } from '../libc.ts';
import { showLive } from './presence.ts';

export const HISTORY = 'log.json';

/** Any of these means that a folder holds work worth keeping. */
const RESULTS = ['last.safetensors', 'best.safetensors', HISTORY];
const OTHER_FILES = ['args.json', 'holdout.txt', 'loss.png', 'accuracy.png'];

/** What to do with a run that is already in the folder. */
export type Existing = 'refuse' | 'replace' | 'continue';

export function checkpointPath(folder: string, name: 'last' | 'best'): string {
  return join(folder, `${name}.safetensors`);
}

/** `base`, or the first of `base-2`, `base-3`… that is free. */
export function unusedFolder(base: string): string {
  let path = base;
  for (let number = 2; existsSync(path); number++) path = `${base}-${number}`;
  return path;
}

/** Whether going on in this folder from a checkpoint with this log loses no finished epoch, and no other run. */
export async function hasSameHistory(folder: string, log: readonly LogRow[]): Promise<boolean> {
  return log.length > 0 && isDeepStrictEqual(await readJson(join(folder, HISTORY), progressSchema.shape.log), log);
}

export function hasCheckpoints(folder: string): boolean {
  return existsSync(checkpointPath(folder, 'last')) || existsSync(checkpointPath(folder, 'best'));
}

export function refuseExistingRun(path: string): void {
  if (!RESULTS.some((name) => existsSync(join(path, name)))) return;
  throw new UserError(
    `${path} already holds a run. Continue it with --resume ${shellWord(path)}, choose another --out, ` +
      'or replace it with --overwrite.',
  );
}

/** Undefined for a file that is missing or is something else. */
export async function readJson<Content>(path: string, schema: z.ZodType<Content>): Promise<Content | undefined> {
  try {
    return schema.parse(JSON.parse(await readFile(path, 'utf8')));
  } catch {
    return undefined;
  }
}

/** How many epochs the run in a folder has finished. Undefined if there is none that can go on. */
export async function loggedEpochs(folder: string): Promise<number | undefined> {
  const log = await readJson(join(folder, HISTORY), progressSchema.shape.log);
  return log && existsSync(checkpointPath(folder, 'last')) ? epochsDone({ log }) : undefined;
}

/** A run's files. One process at a time has them. */
export class RunFolder {
  private constructor(
    readonly path: string,
    private readonly logFile: FileHandle,
    private readonly presence: FileHandle | undefined,
  ) {}

  static async claim(path: string, existing: Existing): Promise<RunFolder> {
    await mkdir(path, { recursive: true });
    const logFile = await open(join(path, 'training.log'), 'a');
    try {
      if (!tryLock(logFile.fd))
        throw new UserError(`Another run is writing to ${path}. Stop it, or choose another --out.`);
      if (existing === 'refuse') refuseExistingRun(path);
      if (existing === 'replace') {
        for (const name of [...RESULTS, ...OTHER_FILES]) await rm(join(path, name), { force: true });
        await logFile.truncate();
      }
      return new RunFolder(path, logFile, await showLive(path));
    } catch (error) {
      await logFile.close();
      throw error;
    }
  }

  async log(line: string): Promise<void> {
    await this.logFile.appendFile(`${new Date().toISOString()}  ${line}\n`);
  }

  write(name: string, content: string | Uint8Array): Promise<void> {
    return replaceFile(join(this.path, name), content);
  }

  read<Content>(name: string, schema: z.ZodType<Content>): Promise<Content | undefined> {
    return readJson(join(this.path, name), schema);
  }

  saveCheckpoint(name: 'last' | 'best', bytes: Uint8Array): Promise<void> {
    return replaceFile(checkpointPath(this.path, name), bytes);
  }

  async writeHistory(log: readonly LogRow[]): Promise<void> {
    await this.write(HISTORY, toJson(log));
    if (log.length === 0) return;
    // Loaded late, so that the first step does not wait for the chart library.
    const { curvePng } = await import('./plots.ts');
    for (const kind of ['loss', 'accuracy'] as const) {
      await replaceFile(join(this.path, `${kind}.png`), await curvePng(kind, log));
    }
  }

  async close(): Promise<void> {
    await this.presence?.close();
    await this.logFile.close();
  }
}
