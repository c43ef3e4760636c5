// Which folder a run writes to, and what becomes of a run that is already there.

import { dirname, resolve } from 'node:path';
import { UserError } from '../../src/errors.ts';
import type { LogRow } from '../../src/train/progress.ts';
import { checkpointPath, type Existing, hasCheckpoints, hasSameHistory, refuseExistingRun } from './folder.ts';

export interface DestinationFlags {
  readonly out?: string;
  readonly overwrite?: boolean;
}

export interface Destination {
  readonly out: string;
  readonly existing: Existing;
}

/** `source` is the file or folder that the run starts from, which replacing its run must not destroy. */
export function destination(out: string, { overwrite }: DestinationFlags, source?: string): Destination {
  if (out === '') throw new UserError('--out is empty. Name a folder.');
  const replaced = [out, checkpointPath(out, 'last'), checkpointPath(out, 'best')].map((path) => resolve(path));
  if (!overwrite) refuseExistingRun(out);
  else if (source && replaced.includes(resolve(source))) {
    throw new UserError(`--overwrite would delete the run that ${source} belongs to. Choose another --out.`);
  }
  return { out, existing: overwrite ? 'replace' : 'refuse' };
}

/** The folder of a script's run may hold its log.json, which goes on from the snapshot's. */
export function destinationAfterSnapshot(out: string, flags: DestinationFlags): Destination {
  return hasCheckpoints(out) || out === '' ? destination(out, flags) : { out, existing: 'continue' };
}

/** The folder of any file but the latest may hold a later state of the run, or another run. */
export async function resumedDestination(
  file: string,
  log: readonly LogRow[],
  flags: DestinationFlags,
): Promise<Destination> {
  const out = flags.out ?? dirname(file);
  const isLast = resolve(checkpointPath(out, 'last')) === resolve(file);
  return isLast || (await hasSameHistory(out, log)) ? { out, existing: 'continue' } : destination(out, flags, file);
}
