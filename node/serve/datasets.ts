// The data sets on offer, and their listings.

import { readdir } from 'node:fs/promises';
import { basename, relative } from 'node:path';
import type { Entry } from '../../src/data/files.ts';
import { diskFiles } from '../host/system/files.ts';
import { findInside, isServable } from './confine.ts';

/** Names each folder after itself, so that its address outlasts the server. A repeated name gets a number. */
export function nameDatasets(folders: readonly string[]): Map<string, string> {
  const named = new Map<string, string>();
  for (const folder of new Set(folders)) {
    const base = basename(folder).replace(/^\.+/, '') || 'data';
    let name = base;
    for (let number = 2; named.has(name); number++) name = `${base}-${number}`;
    named.set(name, folder);
  }
  return named;
}

/** What `diskFiles` lists of a folder in `root`, without a word of what lies outside. Both are real paths. */
export async function listInside(root: string, folder: string): Promise<Entry[]> {
  const [entries, found] = await Promise.all([diskFiles.list(folder), readdir(folder, { withFileTypes: true })]);
  const links = new Set(found.filter((entry) => entry.isSymbolicLink()).map(({ name }) => name));
  const confined = async (entry: Entry): Promise<Entry> => {
    const { kind, name } = entry;
    if (kind !== 'unusable' && links.has(name) && !(await findInside(root, [relative(root, folder), name], kind))) {
      return { kind: 'unusable', name, reason: 'is a link that leads out of the served folder, so it is left out' };
    }
    return kind === 'folder' ? { kind, name, identity: relative(root, entry.identity) } : entry;
  };
  return Promise.all(entries.filter(({ name }) => isServable(name)).map(confined));
}
