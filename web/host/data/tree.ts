// Sources whose paths are all known at the start: a picked folder, an archive, the generated images.

import { listVisible } from '../../../src/data/files.ts';
import { hasSplitFiles } from '../../../src/data/layouts/split-files.ts';
import { missing } from './failures.ts';
import { filesOf } from './files.ts';
import { entryIn, mount } from './mount.ts';
import type { Source } from './source.ts';

/** A link in an archive, which is not followed. */
export const LINK = Symbol('link');

type Folder<Leaf> = Map<string, Folder<Leaf> | Leaf | typeof LINK>;

/** A leaf is whatever `read` needs to give a file's content. */
export class Tree<Leaf> {
  private readonly top: Folder<Leaf> = new Map();

  constructor(private readonly read: (leaf: Leaf, path: string) => Blob | Promise<Blob>) {}

  /** Without a leaf, the path is a folder's. As in unpacking, a later file replaces an earlier one. */
  add(path: string, leaf?: Leaf | typeof LINK): void {
    const names = path.split('/').filter((name) => name !== '' && name !== '.');
    const file = leaf === undefined ? undefined : names.pop();
    let folder = this.top;
    for (const name of names) {
      if (!(folder.get(name) instanceof Map)) folder.set(name, new Map());
      folder = folder.get(name) as Folder<Leaf>;
    }
    if (file !== undefined) folder.set(file, leaf!);
  }

  /** `root` stands for the top, or for the folder `below` it. */
  source(root: string, below: readonly string[] = []): Source {
    const find = (names: readonly string[]): Folder<Leaf> | Leaf | typeof LINK | undefined => {
      let found: ReturnType<typeof find> = this.top;
      for (const name of [...below, ...names]) found = found instanceof Map ? found.get(name) : undefined;
      return found;
    };
    return mount(root, {
      list: async (names, path) => {
        const folder = find(names);
        if (!(folder instanceof Map)) throw missing(path);
        return Array.from(folder, ([name, child]) =>
          child === LINK
            ? { kind: 'unusable', name, reason: 'is a link in an archive, so it is left out' }
            : entryIn(path, name, child instanceof Map),
        );
      },
      blob: async (names, path) => {
        const leaf = find(names);
        if (leaf === undefined || leaf === LINK || leaf instanceof Map) throw missing(path);
        return this.read(leaf, path);
      },
    });
  }

  /** An archive's root is its only folder, even with a README beside it, but not with a list. Otherwise it is the top, called `name`. */
  async asArchive(name: string): Promise<{ root: string; source: Source }> {
    const source = this.source(name);
    const folders = (await listVisible(filesOf(source), name)).filter(({ kind }) => kind === 'folder');
    if (folders.length !== 1 || (await hasSplitFiles(filesOf(source), name))) return { root: name, source };
    const root = folders[0]!.name;
    return { root, source: this.source(root, [root]) };
  }
}
