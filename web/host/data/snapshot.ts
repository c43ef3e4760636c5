// Classes made by hand, as class folders.

import type { Entry } from '../../../src/data/files.ts';
import type { HandmadeClass } from './database.ts';
import { missing } from './failures.ts';
import { entryIn } from './mount.ts';
import type { Source } from './source.ts';

export const HANDMADE_ROOT = 'my-classes';

/** Decoding goes by content, but without an image's extension every file would be opened to list it. */
function fileName({ type }: Blob, index: number): string {
  return `${String(index + 1).padStart(5, '0')}.${/^image\/(png|webp|gif|bmp)$/.exec(type)?.[1] ?? 'jpg'}`;
}

/** Paths are looked up whole, so a class's name may have slashes. */
export function snapshotSource(
  classes: readonly HandmadeClass[],
  root = HANDMADE_ROOT,
): { root: string; source: Source } {
  const top = classes.map(({ name }) => entryIn(root, name, true));
  const folders = new Map<string, Entry[]>([root, `${root}/`].map((path) => [path, top]));
  const files = new Map<string, Blob>();
  for (const { name, pictures } of classes) {
    const folder = `${root}/${name}`;
    const names = pictures.map(fileName);
    folders.set(
      folder,
      names.map((file) => entryIn(folder, file, false)),
    );
    for (const [index, file] of names.entries()) files.set(`${folder}/${file}`, pictures[index]!);
  }
  // Not mounted, since a class's name may hold slashes and dots.
  const source: Source = {
    list: async (path) => folders.get(path) ?? Promise.reject(missing(path)),
    blob: async (path, range) => {
      const blob = files.get(path);
      if (!blob) throw missing(path);
      return range ? blob.slice(range.offset, range.offset + range.length) : blob;
    },
    records: async () => null,
  };
  return { root, source };
}
