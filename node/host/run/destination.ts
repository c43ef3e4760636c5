// Which folder a run writes to, and what becomes of a run that is already there.

import { existsSync, realpathSync } from 'node:fs';
import { readdir, realpath } from 'node:fs/promises';
import { basename, dirname, join, resolve, sep } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import type { LogRow } from '../../../src/checkpoint/progress.ts';
import { picturesUnder } from '../../../src/data/layouts/class-folders.ts';
import { listSome, UserError } from '../../../src/util/errors.ts';
import { option, say } from '../../../src/util/wording.ts';
import { diskFiles, PARTIAL, requireWritable } from '../system/files.ts';
import { move } from '../system/move.ts';
import { report } from '../system/report.ts';
import { HISTORY, OTHER_FILES, RESULTS, TEXT_LOG } from './file-names.ts';
import { checkpointPath, folderInUse, makeUnusedFolder, RunFolder, readHistory } from './folder.ts';
import { isLive } from './liveness.ts';
import { epochOfFile, keptPatterns, type OutputOptions } from './output-options.ts';
import { resuming } from './resumable.ts';

export interface DestinationOptions extends OutputOptions {
  readonly out?: string;
  readonly overwrite?: boolean;
  readonly setAside?: boolean;
}

export interface Destination {
  readonly out: string;
  /** What to do with a run that is there. To avoid it is to take the next free name. */
  readonly existing: 'refuse' | 'replace' | 'set aside' | 'continue' | 'avoid';
}

const RUNS = 'runs';

export function holdsRun(out: string, { chainerLog }: OutputOptions): boolean {
  return [...RESULTS, chainerLog ?? HISTORY].some((name) => existsSync(join(out, name)));
}

function refuseExistingRun(out: string, flags: OutputOptions): void {
  if (!holdsRun(out, flags)) return;
  const choose = existsSync(checkpointPath(out, 'last'))
    ? say`Continue it with ${resuming(out)}, or else choose`
    : 'Choose';
  throw new UserError('output-exists', [
    say`${out} already holds a run. ${choose} another ${option('out')}, move that run out of the way with ${option('setAside')}, `,
    say`or replace it with ${option('overwrite')}.`,
  ]);
}

/** Finds now what claiming the folder would find only after the data is read and the model is compiled. */
export async function requireUsable(out: string | undefined): Promise<void> {
  if (out === '') throw new UserError('invalid-option', say`${option('out')} is empty. Name a folder.`);
  await requireWritable(out ?? RUNS, say`give ${option('out')} another folder`);
  if (out && isLive(out)) throw folderInUse(out);
}

/** A run's folder within data is passed over, and any images that it held would go with it. */
export async function refuseAmongPictures(out: string, sources: readonly string[]): Promise<void> {
  const source = sources.find((each) => resolve(out).startsWith(resolve(each) + sep));
  if (source === undefined || !existsSync(out) || existsSync(join(out, TEXT_LOG))) return;
  const { pictures } = await picturesUnder(diskFiles, out, await realpath(out));
  if (pictures.length > 0)
    throw new UserError(
      'output-exists',
      say`${out} holds images of ${source}. Give ${option('out')} a folder of its own.`,
    );
}

/** For a run without `--out`. */
export function usualDestination(data: string, model: string): Destination {
  return { out: join(RUNS, `${basename(resolve(data))}-${model}`), existing: 'avoid' };
}

const realPath = (path: string): string => (existsSync(path) ? realpathSync(path) : resolve(path));

/** `source` is the file or folder that the run starts from, which replacing its folder's run would destroy. */
export function destination(out: string, flags: DestinationOptions, source?: string): Destination {
  if (!flags.overwrite) {
    if (!flags.setAside) refuseExistingRun(out, flags);
    return { out, existing: flags.setAside ? 'set aside' : 'refuse' };
  }
  if (source && [realPath(source), dirname(realPath(source)), dirname(resolve(source))].includes(realPath(out))) {
    throw new UserError(
      'output-exists',
      say`${option('overwrite')} would delete the run that ${source} belongs to. Use ${option('setAside')}, or another ${option('out')}.`,
    );
  }
  return { out, existing: 'replace' };
}

/** The run goes on in a folder that holds nothing later than `file`, whose log is `log`, and no other run. */
export async function resumedDestination(
  file: string,
  log: readonly LogRow[],
  flags: DestinationOptions,
): Promise<Destination> {
  const out = flags.out ?? dirname(file);
  await requireUsable(out);
  const isLast = resolve(checkpointPath(out, 'last')) === resolve(file);
  const isLatest = isLast || (log.length > 0 && isDeepStrictEqual(await readHistory(out), log));
  return isLatest ? { out, existing: 'continue' } : destination(out, flags, file);
}

/** Whether a run with these flags will write this file, once it has done `epochs`. */
export function willWrite(name: string, flags: OutputOptions, epochs: number): boolean {
  const isLaterEpoch = Object.values(keptPatterns(flags)).some((pattern) => (epochOfFile(pattern, name) ?? 0) > epochs);
  return isLaterEpoch || [...RESULTS, ...OTHER_FILES, flags.chainerLog, flags.graph].includes(name);
}

async function makeRoom(
  folder: RunFolder,
  existing: Destination['existing'],
  flags: OutputOptions,
  epochs: number,
): Promise<void> {
  const out = folder.path;
  if (existing === 'refuse') refuseExistingRun(out, flags);
  // What a killed save left may be a link to a whole checkpoint, which writing over it would spoil.
  await folder.remove((name) => name.endsWith(PARTIAL) && willWrite(name.slice(0, -PARTIAL.length), flags, 0));
  if (existing !== 'replace' && existing !== 'set aside') return;
  const names = (await readdir(out)).filter((name) => willWrite(name, flags, epochs)).sort();
  if (existing === 'replace') {
    await folder.supersede(names, holdsRun(out, flags));
  } else if (names.length > 0) {
    const aside = await makeUnusedFolder(join(out, 'earlier'));
    for (const name of names) await move(join(out, name), join(aside, name));
    report.note(`Moved an earlier run's files to ${aside}: ${listSome(names, 3)}.`);
  }
}

/** Takes the folder for a run that has done `epochs`, and then, when no other run can change it, makes room there. */
export async function claimDestination(
  { out, existing }: Destination,
  flags: OutputOptions,
  epochs: number,
): Promise<RunFolder> {
  const folder = await RunFolder.claim(existing === 'avoid' ? await makeUnusedFolder(out) : out);
  try {
    await makeRoom(folder, existing, flags, epochs);
    return folder;
  } catch (error) {
    await folder.close();
    throw error;
  }
}
