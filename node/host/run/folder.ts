import { constants, lstatSync } from 'node:fs';
import { appendFile, type FileHandle, mkdir, open, readdir, readFile, rm, truncate } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import type { z } from 'zod';
import { type LogRow, progressSchema } from '../../../src/checkpoint/progress.ts';
import { UserError } from '../../../src/util/errors.ts';
import { printable } from '../../../src/util/printable.ts';
import type { Text } from '../../../src/util/wording.ts';
import { AS_FLAGS, inWords, option, say } from '../../../src/util/wording.ts';
import { flushFolder, naming, PARTIAL, replaceFile } from '../system/files.ts';
import { tryLock } from '../system/libc.ts';
import { FileInUseError, move } from '../system/move.ts';
import { report } from '../system/report.ts';
import { HISTORY, PENDING, TEXT_LOG } from './file-names.ts';
import { isLive, showLive } from './liveness.ts';

export function checkpointPath(folder: string, name: 'last' | 'best'): string {
  return join(folder, `${name}.safetensors`);
}

/** Makes `base`, or the first of `base-2`, `base-3`… that is free. Processes that ask at once get one each. */
export async function makeUnusedFolder(base: string): Promise<string> {
  await mkdir(dirname(base), { recursive: true });
  for (let number = 1; ; number++) {
    const path = number === 1 ? base : `${base}-${number}`;
    try {
      await mkdir(path);
      return path;
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== 'EEXIST') throw error;
    }
  }
}

export function folderInUse(path: string): UserError {
  return new UserError('in-use', say`Another run is writing to ${path}. Stop it, or choose another ${option('out')}.`);
}

/** Undefined for a file that is missing or is something else. */
export async function readJson<Content>(path: string, schema: z.ZodType<Content>): Promise<Content | undefined> {
  try {
    return schema.parse(JSON.parse(await readFile(path, 'utf8')));
  } catch {
    return undefined;
  }
}

export function readHistory(folder: string): Promise<LogRow[] | undefined> {
  return readJson(join(folder, HISTORY), progressSchema.shape.log);
}

/** Whether writing into the file would change another too, as in a copy of the folder that was made of hard links. */
function isShared(path: string): boolean {
  const found = lstatSync(path, { throwIfNoEntry: false });
  return found !== undefined && found.nlink > 1;
}

/** A run's files. One process at a time has them. */
export class RunFolder {
  /** Where bytes went that the caller still holds: under a second name, they are linked and not written again. */
  private readonly written = new WeakMap<Uint8Array, string>();
  /** The files of an earlier run, which stay until this one has saved. */
  private superseded: readonly string[] | undefined;

  private constructor(
    readonly path: string,
    private readonly logFile: FileHandle,
    private readonly presence: FileHandle | undefined,
  ) {}

  static async claim(path: string): Promise<RunFolder> {
    await mkdir(path, { recursive: true });
    const logPath = join(path, TEXT_LOG);
    if (isShared(logPath) && !isLive(path)) {
      await rm(logPath + PARTIAL, { force: true });
      await replaceFile(logPath, await readFile(logPath));
    }
    const logFile = await open(logPath, 'a+');
    try {
      if (!tryLock(logFile.fd)) throw folderInUse(path);
      await rm(join(path, PENDING), { recursive: true, force: true });
      return new RunFolder(path, logFile, await showLive(path));
    } catch (error) {
      await logFile.close();
      throw error;
    }
  }

  /** Where the run's files go for now. */
  get writesTo(): string {
    return this.superseded ? join(this.path, PENDING) : this.path;
  }

  /** Deletes these files and empties the log: at once, or if they are `worthKeeping`, when this run first saves `last`. */
  async supersede(names: readonly string[], worthKeeping: boolean): Promise<void> {
    this.superseded = names;
    await mkdir(this.writesTo);
    await this.append(TEXT_LOG, new Uint8Array());
    if (!worthKeeping) await this.takeOver();
  }

  /** The folder is never without a `last`, nor has it one beside another run's files. */
  private async takeOver(): Promise<void> {
    const { superseded, writesTo: pending, path } = this;
    if (!superseded) return;
    const last = checkpointPath('', 'last');
    for (const name of superseded) if (name !== last) await rm(join(path, name), { force: true });
    const names = (await readdir(pending)).filter((name) => name !== TEXT_LOG);
    for (const name of names.sort((a, b) => Number(b === last) - Number(a === last)))
      await move(join(pending, name), join(path, name));
    this.superseded = undefined;
    // Windows will not truncate through a handle that appends.
    await truncate(join(path, TEXT_LOG));
    await this.logFile.appendFile(await readFile(join(pending, TEXT_LOG)));
    await rm(pending, { recursive: true });
    await flushFolder(path);
  }

  async log(text: Text): Promise<void> {
    const line = `${new Date().toISOString()}  ${printable(inWords(text, AS_FLAGS))}\n`;
    if (this.superseded) return this.append(TEXT_LOG, Buffer.from(line));
    await naming(join(this.path, TEXT_LOG), () => this.logFile.appendFile(line));
  }

  async write(name: string, content: string | Uint8Array): Promise<void> {
    const path = join(this.writesTo, name);
    if (typeof content === 'string') return replaceFile(path, content);
    await replaceFile(path, content, this.written.get(content));
    this.written.set(content, path);
  }

  /** For a file that every epoch writes anew. A viewer that holds it, as one can on Windows, must not end the run. */
  refresh(name: string, content: string | Uint8Array): Promise<void> {
    return this.write(name, content).catch((error: unknown) => {
      if (!(error instanceof FileInUseError)) throw error;
      report.warn(`${error.message} Until then it is not brought up to date.`);
    });
  }

  /** Keeps the file that is there, for a reader who has it open. `write` would leave that reader the old one. */
  rewriteInPlace(name: string, content: Uint8Array): Promise<void> {
    const path = join(this.writesTo, name);
    if (isShared(path)) return this.write(name, content);
    return naming(path, async () => {
      const file = await open(path, constants.O_WRONLY | constants.O_CREAT);
      try {
        await file.writeFile(content);
        await file.truncate(content.length);
      } finally {
        await file.close();
      }
    });
  }

  append(name: string, content: Uint8Array): Promise<void> {
    const path = join(this.writesTo, name);
    return naming(path, () => appendFile(path, content));
  }

  async remove(isUnwanted: (name: string) => boolean): Promise<void> {
    for (const name of (await readdir(this.writesTo)).filter(isUnwanted))
      await rm(join(this.writesTo, name), { force: true });
  }

  async saveCheckpoint(name: 'last' | 'best', bytes: Uint8Array): Promise<void> {
    await this.write(`${name}.safetensors`, bytes);
    if (name === 'last') await naming(this.path, () => this.takeOver());
  }

  async drawCurves(log: readonly LogRow[]): Promise<void> {
    // Loaded late, so that the first step does not wait for the chart library.
    const { curvePng } = await import('./plots.ts');
    for (const kind of ['loss', 'accuracy'] as const) {
      await this.refresh(`${kind}.png`, await curvePng(kind, log));
    }
  }

  async close(): Promise<void> {
    if (this.superseded) await rm(this.writesTo, { recursive: true, force: true });
    await this.presence?.close();
    await this.logFile.close();
  }
}
