// The files that `eval` and `predict` write where they are told to.

import { lstatSync } from 'node:fs';
import { mkdir } from 'node:fs/promises';
import { dirname } from 'node:path';
import { UserError } from '../../../src/util/errors.ts';
import { diskFiles, naming, requireWritable } from '../../host/system/files.ts';

async function beginsWith(path: string, start: string): Promise<boolean> {
  const bytes = await diskFiles.read(path, { offset: 0, length: start.length });
  return start.startsWith(new TextDecoder().decode(bytes));
}

/**
 * Makes the file's folder, and fails now if the file could not be written once the work is done. Only an earlier result,
 * which begins with `start`, may be replaced: a flag whose value is forgotten takes the next image's name for it.
 */
export async function prepareResultFile(path: string, start: string, flag: string): Promise<void> {
  const folder = dirname(path);
  await requireWritable(folder, `choose another ${flag}`);
  await naming(folder, () => mkdir(folder, { recursive: true }));
  const found = lstatSync(path, { throwIfNoEntry: false });
  if (!found || (found.isFile() && (await beginsWith(path, start)))) return;
  throw new UserError(
    'output-exists',
    `${path} exists, and is not a file that ${flag} wrote. Remove it, or choose another ${flag}.`,
  );
}
