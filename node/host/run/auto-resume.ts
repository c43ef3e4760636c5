// `--resume auto`: one command line both starts a run and goes on with it, as a requeued job needs.

import { existsSync, lstatSync } from 'node:fs';
import { join } from 'node:path';
import type { Checkpoint } from '../../../src/checkpoint/checkpoint.ts';
import { UserError } from '../../../src/util/errors.ts';
import { isFolder } from '../system/files.ts';
import { readCheckpoint } from '../weights/files.ts';
import { type DestinationFlags, holdsRun } from './destination.ts';
import { HISTORY } from './file-names.ts';
import { checkpointPath } from './folder.ts';
import { AUTO, resumeFlag } from './resumable.ts';

const WAYS_ON =
  'To go on from a kept epoch, give --resume FILE --set-aside; to start again, --set-aside without --resume.';

async function readLast(file: string): Promise<Checkpoint> {
  try {
    return await readCheckpoint(file);
  } catch (error) {
    if (error instanceof UserError) error.message += ` --resume auto never starts again over a checkpoint. ${WAYS_ON}`;
    throw error;
  }
}

/** The checkpoint to go on from or, for a new run, whether files are in its way. */
export async function automaticStart(flags: DestinationFlags): Promise<{ last?: Checkpoint; setAside?: boolean }> {
  const { out } = flags;
  if (!out) {
    const hint = existsSync(AUTO) ? ` For the run in the folder ${AUTO}, give ${resumeFlag(AUTO)}.` : '';
    throw new UserError(`--resume auto looks for the run in --out. Name that folder.${hint}`);
  }
  if (!(await isFolder(out))) return {};
  const file = checkpointPath(out, 'last');
  if (lstatSync(file, { throwIfNoEntry: false })) return { last: await readLast(file) };
  // The history is written after `last`, and so is never there without it.
  if (existsSync(join(out, HISTORY))) throw new UserError(`${out} holds a run that has lost ${file}. ${WAYS_ON}`);
  // A kill before the first `last` may leave a `best`. It is moved, since it may as well be all that is left of a long run.
  return { setAside: holdsRun(out, flags) || flags.setAside };
}
