// What a resumed run takes from the folder of its checkpoint, wherever it then writes.

import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { z } from 'zod';
import { bestRow, type LogRow } from '../../../src/checkpoint/progress.ts';
import type { ChainerLogRow } from '../../../src/compat/chainer-log.ts';
import { diskFiles } from '../system/files.ts';
import type { KeptSince } from './epoch-checkpoints.ts';
import { EVENTS } from './file-names.ts';
import { checkpointPath, readHistory, readJson } from './folder.ts';
import { epochFileName, keptPatterns, type OutputOptions, outputOptionsSchema } from './output-options.ts';

export interface PreviousRun {
  /** The earlier run's, under those that are given now. */
  readonly reports: OutputOptions;
  readonly chainerLog?: readonly ChainerLogRow[];
  /** TensorBoard's file, which may go on beyond the checkpoint. */
  readonly events?: Uint8Array;
  /** The best epoch's weights so far, for a folder that lacks them. */
  readonly best?: Uint8Array;
  /** For a run that goes on in its folder. */
  readonly keptSince?: KeptSince;
}

const argsSchema = z.object({
  run: z.object({ reports: outputOptionsSchema, keptSince: z.record(z.string(), z.number().min(1)).optional() }),
});
/** JSON has null for what was not a number. */
const rowsSchema = z.array(z.record(z.string(), z.number().catch(Number.NaN)));

/** The folder may have gone on to a better epoch, which is no longer part of the run. */
function bestFile(
  folder: string,
  whole: readonly LogRow[],
  log: readonly LogRow[],
  flags: OutputOptions,
): string | undefined {
  const best = bestRow(log);
  if (!best) return undefined;
  const kept = Object.values(keptPatterns(flags)).map((name) => epochFileName(name, best.epoch));
  const isStillBest = bestRow(whole)?.epoch === best.epoch;
  const paths = [...(isStillBest ? [checkpointPath(folder, 'best')] : []), ...kept.map((name) => join(folder, name))];
  return paths.find((path) => existsSync(path));
}

/** `log` is the checkpoint's. A folder whose own log does not begin with it holds another run, and gives nothing. */
export async function previousRunIn(
  folder: string,
  log: readonly LogRow[],
  given: OutputOptions,
  startsAFolder: boolean,
): Promise<PreviousRun> {
  const whole = (await readHistory(folder)) ?? [];
  const shared = Math.min(whole.length, log.length);
  if (!isDeepStrictEqual(whole.slice(0, shared), log.slice(0, shared))) return { reports: given };
  const { reports: earlier = {}, keptSince } = (await readJson(join(folder, 'args.json'), argsSchema))?.run ?? {};
  const best = startsAFolder ? bestFile(folder, whole, log, earlier) : undefined;
  const events = join(folder, EVENTS);
  return {
    reports: { ...earlier, ...given },
    chainerLog: earlier.chainerLog ? await readJson(join(folder, earlier.chainerLog), rowsSchema) : undefined,
    events: existsSync(events) ? await diskFiles.read(events) : undefined,
    best: best ? await diskFiles.read(best) : undefined,
    keptSince: startsAFolder ? undefined : keptSince,
  };
}
