// Renaming over a file. Windows refuses that while any program has either file open, if only a virus scanner.

import { randomUUID } from 'node:crypto';
import { lstat, rename, rm } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { UserError } from '../../../src/util/errors.ts';
import { isWindows } from '../../../src/util/platform.ts';

const IN_USE = ['EPERM', 'EACCES', 'EBUSY'];
const PAUSE_MS = 100;
const TRIES = { plain: 10, all: 100 };

export class FileInUseError extends UserError {}

/**
 * A reader such as "tandem serve" may keep a file for minutes, but lets it be moved away. For a moment there is then no
 * file of that name, so this is not tried first.
 */
async function displace(from: string, to: string): Promise<void> {
  const aside = join(dirname(to), `.${basename(to)}.${randomUUID()}`);
  await rename(to, aside);
  try {
    await rename(from, to);
  } catch (error) {
    await rename(aside, to);
    throw error;
  }
  await rm(aside, { force: true }).catch(() => {});
}

/** `rename`, for a file or a folder. */
export async function move(from: string, to: string): Promise<void> {
  for (let tries = 1; ; tries++) {
    const target = tries > 1 ? await lstat(to).catch(() => undefined) : undefined;
    if (target?.isDirectory())
      throw new UserError('file-system', `${to} is a folder that is in the way. Remove it, or choose another path.`);
    try {
      return await (target && tries > TRIES.plain ? displace : rename)(from, to);
    } catch (error) {
      if (!isWindows() || !IN_USE.includes((error as NodeJS.ErrnoException).code ?? '')) throw error;
    }
    if (tries === TRIES.all) {
      throw new FileInUseError(
        'in-use',
        `${target ? to : from} is open in another program, or protected. Close it there.`,
      );
    }
    await setTimeout(PAUSE_MS);
  }
}
