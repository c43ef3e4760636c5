// Classes made by hand, as class folders.

import type { Entry } from '../../src/data/files.ts';
import type { HandmadeClass } from './database.ts';
import { missing } from './failures.ts';
import { entryIn, mount } from './mount.ts';
import type { Source } from './source.ts';

const ROOT = 'my-classes';

/** Decoding goes by content, but without a picture's extension every file would be opened to list it. */
function fileName({ type }: Blob, index: number): string {
  return `${String(index + 1).padStart(5, '0')}.${/^image\/(png|webp|gif|bmp)$/.exec(type)?.[1] ?? 'jpg'}`;
}

/** Paths are looked up whole, so a class's name may have slashes. */
export function snapshotSource(classes: readonly HandmadeClass[]): { root: string; source: Source } {
  const top = classes.map(({ name }) => entryIn(ROOT, name, true));
  const folders = new Map<string, Entry[]>([ROOT, `${ROOT}/`].map((path) => [path, top]));
  const files = new Map<string, Blob>();
  for (const { name, pictures } of classes) {
    const folder = `${ROOT}/${name}`;
    const names = pictures.map(fileName);
    folders.set(
      folder,
      names.map((file) => entryIn(folder, file, false)),
    );
    for (const [index, file] of names.entries()) files.set(`${folder}/${file}`, pictures[index]!);
  }
  const source = mount(ROOT, {
    list: async (_, path) => folders.get(path) ?? Promise.reject(missing(path)),
    blob: async (_, path) => files.get(path) ?? Promise.reject(missing(path)),
  });
  return { root: ROOT, source };
}
