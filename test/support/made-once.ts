import { existsSync } from 'node:fs';
import { mkdtemp, rename } from 'node:fs/promises';
import { join } from 'node:path';
import { inject } from 'vitest';

/** A folder that `fill` fills once for a run of the tests, in the first file that needs it. */
export async function madeOnce(name, fill) {
  const folder = join(inject('runFolder'), name);
  if (existsSync(folder)) return folder;
  const staging = await mkdtemp(`${folder}-`);
  await fill(staging);
  await rename(staging, folder).catch((error) => {
    // Another file may have finished first.
    if (!existsSync(folder)) throw error;
  });
  return folder;
}
