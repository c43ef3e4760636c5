import { existsSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { UserError } from '../../../src/util/errors.ts';
import { PACKAGE_ROOT } from './package.ts';

/** A file that every `js` export has. The page fetches the same. */
export async function readRuntime(name: string): Promise<Uint8Array> {
  const file = join(PACKAGE_ROOT, 'dist', 'web', 'package', name);
  if (existsSync(file)) return readFile(file);
  throw new UserError('not-set-up', `There is no ${file}. Run "npm run build" in Tandem's folder.`);
}
