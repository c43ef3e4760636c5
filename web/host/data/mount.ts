import type { ByteRange, Entry } from '../../../src/data/files.ts';
import type { RecordTable } from '../../../src/data/layouts/recordio.ts';
import { missing, naming } from './failures.ts';
import type { Source } from './source.ts';

/** A source that takes a path as the names below its root, and may fail in the browser's own words. */
interface Folders {
  list(names: readonly string[], path: string): Promise<Entry[]>;
  blob(names: readonly string[], path: string): Promise<Blob>;
  /** For a source whose blobs cost more than a slice of them. */
  part?(names: readonly string[], path: string, range: ByteRange): Promise<Blob>;
  records?(names: readonly string[], path: string): Promise<RecordTable>;
}

export function mount(root: string, folders: Folders): Source {
  function namesOf(path: string): string[] {
    const names = path.slice(root.length).split('/').filter(Boolean);
    if (!`${path}/`.startsWith(`${root}/`) || names.includes('..')) throw missing(path);
    return names;
  }
  // A RecordIO file is asked for once for each image, and a zip would unpack it each time.
  const kept = new Map<string, Promise<Blob>>();
  async function part(path: string, range: ByteRange): Promise<Blob> {
    if (folders.part) return folders.part(namesOf(path), path, range);
    const whole = kept.get(path) ?? folders.blob(namesOf(path), path);
    if (range.offset > 0) kept.set(path, whole);
    whole.catch(() => kept.delete(path));
    return (await whole).slice(range.offset, range.offset + range.length);
  }
  return {
    list: (path) => naming(path, () => folders.list(namesOf(path), path)),
    blob: (path, range) => naming(path, () => (range ? part(path, range) : folders.blob(namesOf(path), path))),
    records: (path) => naming(path, async () => folders.records?.(namesOf(path), path) ?? null),
  };
}

/** A browser shows no links, so a folder's path is its identity. */
export function entryIn(folder: string, name: string, isFolder: boolean): Entry {
  return isFolder ? { kind: 'folder', name, identity: `${folder}/${name}` } : { kind: 'file', name };
}
