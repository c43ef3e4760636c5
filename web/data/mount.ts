import type { Entry } from '../../src/data/files.ts';
import { missing, naming } from './failures.ts';
import type { Source } from './source.ts';

/** A source that takes a path as the names below its root, and may fail in the browser's own words. */
export interface Folders {
  list(names: readonly string[], path: string): Promise<Entry[]>;
  blob(names: readonly string[], path: string): Promise<Blob>;
}

export function mount(root: string, folders: Folders): Source {
  function namesOf(path: string): string[] {
    const names = path.slice(root.length).split('/').filter(Boolean);
    if (!`${path}/`.startsWith(`${root}/`) || names.includes('..')) throw missing(path);
    return names;
  }
  return {
    list: (path) => naming(path, () => folders.list(namesOf(path), path)),
    blob: (path) => naming(path, () => folders.blob(namesOf(path), path)),
  };
}

/** A browser shows no links, so a folder's path is its identity. */
export function entryIn(folder: string, name: string, isFolder: boolean): Entry {
  return isFolder ? { kind: 'folder', name, identity: `${folder}/${name}` } : { kind: 'file', name };
}
