import { existsSync, readdirSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { nearest, UserError } from '../../../src/util/errors.ts';

/** The file or folder that `path` would be, were its mistyped names put right. */
export function nearestPath(path: string): string | undefined {
  if (existsSync(path)) return path;
  const folder = dirname(path) === path ? undefined : nearestPath(dirname(path));
  if (folder === undefined) return undefined;
  if (existsSync(join(folder, basename(path)))) return join(folder, basename(path));
  try {
    const name = nearest(basename(path), readdirSync(folder));
    return name && join(folder, name);
  } catch {
    return undefined;
  }
}

/** Refuses a path that is not there, but is nearly one that is. */
export function refuseMistyped(path: string): void {
  const meant = nearestPath(path);
  if (meant !== undefined && meant !== path)
    throw new UserError('not-found', `${path} does not exist. Did you mean "${meant}"?`);
}
