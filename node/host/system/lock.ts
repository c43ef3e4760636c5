import { mkdir, open } from 'node:fs/promises';
import { dirname } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { tryLock } from './libc.ts';
import { report } from './report.ts';

/** Does `work` while no other process does work under the same lock file. `what` names that work. */
export async function inTurn<Result>(lockFile: string, what: string, work: () => Promise<Result>): Promise<Result> {
  await mkdir(dirname(lockFile), { recursive: true });
  const file = await open(lockFile, 'a+');
  try {
    for (let tries = 0; !tryLock(file.fd); tries++) {
      if (tries === 0) report.note(`Waiting for another process to finish ${what}.`);
      await setTimeout(200);
    }
    return await work();
  } finally {
    await file.close();
  }
}
