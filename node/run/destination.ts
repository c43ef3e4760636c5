// Which folder a run writes to, and what becomes of a run that is already there.

import { existsSync } from 'node:fs';
import { mkdir, readdir, rename, rm } from 'node:fs/promises';
import { dirname, join, resolve } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { listSome, UserError } from '../../src/errors.ts';
import { shellWord } from '../../src/report/format.ts';
import type { LogRow } from '../../src/train/progress.ts';
import { terminal } from '../terminal/terminal.ts';
import { HISTORY, OTHER_FILES, RESULTS } from './file-names.ts';
import { checkpointPath, type RunFolder, readHistory, unusedFolder } from './folder.ts';
import { epochOfFile, type ReportFlags } from './report-flags.ts';

export interface DestinationFlags extends ReportFlags {
  readonly out?: string;
  readonly overwrite?: boolean;
  readonly setAside?: boolean;
}

export interface Destination {
  readonly out: string;
  /** What to do with a run that is there. */
  readonly existing: 'refuse' | 'replace' | 'set aside' | 'continue';
}

function refuseExistingRun(out: string, { chainerLog }: ReportFlags): void {
  if (![...RESULTS, chainerLog ?? HISTORY].some((name) => existsSync(join(out, name)))) return;
  const resuming = existsSync(checkpointPath(out, 'last'))
    ? `Continue it with --resume ${shellWord(out)}, or else choose`
    : 'Choose';
  throw new UserError(
    `${out} already holds a run. ${resuming} another --out, move that run out of the way with --set-aside, ` +
      'or replace it with --overwrite.',
  );
}

/** `source` is the file or folder that the run starts from, which replacing its folder's run would destroy. */
export function destination(out: string, flags: DestinationFlags, source?: string): Destination {
  if (out === '') throw new UserError('--out is empty. Name a folder.');
  if (!flags.overwrite) {
    if (!flags.setAside) refuseExistingRun(out, flags);
    return { out, existing: flags.setAside ? 'set aside' : 'refuse' };
  }
  if (source && [resolve(source), dirname(resolve(source))].includes(resolve(out))) {
    throw new UserError(
      `--overwrite would delete the run that ${source} belongs to. Use --set-aside, or another --out.`,
    );
  }
  return { out, existing: 'replace' };
}

/** The run goes on in a folder that holds nothing later than `file`, whose log is `log`, and no other run. */
export async function resumedDestination(
  file: string,
  log: readonly LogRow[],
  flags: DestinationFlags,
): Promise<Destination> {
  const out = flags.out ?? dirname(file);
  const isLast = resolve(checkpointPath(out, 'last')) === resolve(file);
  const isLatest = isLast || (log.length > 0 && isDeepStrictEqual(await readHistory(out), log));
  return isLatest ? { out, existing: 'continue' } : destination(out, flags, file);
}

/** Those that a run with these flags will write, once it has done `epochs`. */
async function filesInTheWay(out: string, flags: ReportFlags, epochs: number): Promise<string[]> {
  const fixed = [...RESULTS, ...OTHER_FILES, flags.chainerLog, flags.graph];
  const isLaterEpoch = (name: string): boolean =>
    [flags.keepWeights, flags.keepState].some((pattern) => pattern && (epochOfFile(pattern, name) ?? 0) > epochs);
  return (await readdir(out)).filter((name) => fixed.includes(name) || isLaterEpoch(name)).sort();
}

/** To be called once the folder is claimed, when no other run can change it. */
export async function makeRoom(
  folder: RunFolder,
  { out, existing }: Destination,
  flags: ReportFlags,
  epochs: number,
): Promise<void> {
  if (existing === 'refuse') refuseExistingRun(out, flags);
  if (existing === 'refuse' || existing === 'continue') return;
  const names = await filesInTheWay(out, flags, epochs);
  if (existing === 'replace') {
    for (const name of names) await rm(join(out, name));
    await folder.clearLog();
  } else if (names.length > 0) {
    const aside = unusedFolder(join(out, 'earlier'));
    await mkdir(aside);
    for (const name of names) await rename(join(out, name), join(aside, name));
    terminal.note(`Moved an earlier run's files to ${aside}: ${listSome(names, 3)}.`);
  }
}
