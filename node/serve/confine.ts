// From a request's path to a file, without ever leaving a folder.

import { realpath, stat } from 'node:fs/promises';
import { join, sep } from 'node:path';

/** A request that gets this status and message instead of an answer. */
export class Refusal extends Error {
  constructor(
    readonly status: number,
    message: string,
  ) {
    super(message);
  }
}

export const notFound = (): Refusal => new Refusal(404, 'Nothing is served at this address.');

/** Hidden files are private, and the rule covers `..` too. */
export function isServable(name: string): boolean {
  return !name.startsWith('.') && !['/', sep, '\0'].some((character) => name.includes(character));
}

/** The names in a request's path. It is split before it is decoded, so that no name can hold a separator. */
export function namesIn(path: string): string[] {
  let names: string[];
  try {
    names = path.split('/').filter(Boolean).map(decodeURIComponent);
  } catch {
    throw new Refusal(400, 'The address is not percent-encoded UTF-8.');
  }
  if (!names.every(isServable)) throw notFound();
  return names;
}

export function addressOf(names: readonly string[]): string {
  return names.map(encodeURIComponent).join('/');
}

/** The real path that `names` lead to from `root`, itself a real path. Null unless it is of that kind, and in `root`. */
export async function findInside(
  root: string,
  names: readonly string[],
  kind: 'file' | 'folder',
): Promise<string | null> {
  try {
    const path = await realpath(join(root, ...names));
    if (!join(path, sep).startsWith(join(root, sep))) return null;
    const found = await stat(path);
    return (kind === 'file' ? found.isFile() : found.isDirectory()) ? path : null;
  } catch {
    return null;
  }
}
