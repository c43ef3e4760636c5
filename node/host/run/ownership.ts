// Which files in a run's folder are Tandem's to replace. A run's args.json claims the names that the run writes.

import { existsSync, lstatSync, statSync } from 'node:fs';
import { readdir } from 'node:fs/promises';
import { join } from 'node:path';
import { z } from 'zod';
import { isSafetensors } from '../../../src/checkpoint/safetensors.ts';
import { listSome, UserError } from '../../../src/util/errors.ts';
import { option, say } from '../../../src/util/wording.ts';
import { diskFiles, isFolder } from '../system/files.ts';
import { type Destination, willWrite } from './destination.ts';
import { HISTORY, OTHER_FILES, RESULTS, TEXT_LOG } from './file-names.ts';
import { readHistory, readJson } from './folder.ts';
import { epochOfFile, keptPatterns, type OutputOptions, outputOptionsSchema } from './output-options.ts';

const argsSchema = z.object({
  run: z.object({ reports: outputOptionsSchema, keptSince: z.record(z.string(), z.number()).optional() }),
});

/** A kill may leave an epoch's kept file two ahead of the history: one before `last` is saved, and one before the log is. */
const MOST_EPOCHS_AHEAD = 2;
const START_BYTES = 256;
const LOG_START = /^(\d{4}-\d\d-\d\dT[\d:.]+Z {2}|$)/;

/** Whether one of the files that a run is known by looks as a run writes it. */
async function isRecognised(folder: string, name: string): Promise<boolean> {
  const path = join(folder, name);
  if (!statSync(path, { throwIfNoEntry: false })?.isFile()) return false;
  if (name === HISTORY) return (await readHistory(folder)) !== undefined;
  const start = await diskFiles.read(path, { offset: 0, length: START_BYTES });
  const text = new TextDecoder().decode(start);
  return name === TEXT_LOG ? LOG_START.test(text) : isSafetensors(start) && text.includes('"tandem');
}

/** Gives a test for the names that the run in `folder`, if there is one, has taken. */
async function claimsIn(folder: string): Promise<(name: string) => boolean> {
  // An args.json on its own is a copy that the user keeps as a recipe.
  const hasRun = [TEXT_LOG, ...RESULTS].some((name) => existsSync(join(folder, name)));
  const run = hasRun ? (await readJson(join(folder, 'args.json'), argsSchema))?.run : undefined;
  const done = (await readHistory(folder))?.at(-1)?.epoch ?? 0;
  if (!run) return (name) => done > 0 && name !== 'args.json' && OTHER_FILES.includes(name);
  const { reports, keptSince = {} } = run;
  return (name) =>
    [...RESULTS, ...OTHER_FILES, TEXT_LOG, reports.chainerLog, reports.graph].includes(name) ||
    Object.values(keptPatterns(reports)).some((pattern) => {
      const [epoch, first] = [epochOfFile(pattern, name) ?? 0, keptSince[pattern] ?? 1];
      return epoch >= first && epoch <= Math.max(done + MOST_EPOCHS_AHEAD, first);
    });
}

/** Refuses a folder where a run that has done `epochs` would replace, or write into, a file that no run there wrote. */
export async function refuseOthersFiles(
  { out, existing }: Destination,
  flags: OutputOptions,
  epochs: number,
): Promise<void> {
  if (existing === 'avoid' || !(await isFolder(out))) return;
  const isClaimed = await claimsIn(out);
  const others: string[] = [];
  for (const name of (await readdir(out)).sort()) {
    // What is set aside is not lost. The log stays, and is added to.
    if (name !== TEXT_LOG && (existing === 'set aside' || !willWrite(name, flags, epochs))) continue;
    const isPlain = lstatSync(join(out, name), { throwIfNoEntry: false })?.isFile() ?? true;
    if (isPlain && (existing === 'set aside' || isClaimed(name))) continue;
    // A result is replaced by renaming, which leaves a link's target alone.
    const isKnownByContent = RESULTS.includes(name) || (isPlain && name === TEXT_LOG);
    if (!isKnownByContent || !(await isRecognised(out, name))) others.push(name);
  }
  if (others.length === 0) return;
  throw new UserError('output-exists', [
    `${out} holds ${listSome(others, 3)}, which no run there wrote and this run would replace. `,
    say`Move ${others.length > 1 ? 'them' : 'it'} away, or choose another ${option('out')}.`,
  ]);
}
