// Folders on the user's disk, through either of the browser's two interfaces. Each is listed only when asked for.

import { missing } from './failures.ts';
import { type Child, listHandle } from './listing.ts';
import { entryIn, mount } from './mount.ts';
import type { Source } from './source.ts';

export interface DiskFolder {
  children(): Promise<Child[]>;
  folder(name: string): Promise<DiskFolder>;
  file(name: string): Promise<File>;
}

export function folderOfHandle(handle: FileSystemDirectoryHandle): DiskFolder {
  return {
    children: () => listHandle(handle),
    folder: async (name) => folderOfHandle(await handle.getDirectoryHandle(name)),
    file: async (name) => (await handle.getFileHandle(name)).getFile(),
  };
}

export function fileOfEntry(entry: FileSystemEntry): Promise<File> {
  return new Promise((resolve, reject) => (entry as FileSystemFileEntry).file(resolve, reject));
}

export function folderOfEntry(entry: FileSystemEntry): DiskFolder {
  const directory = entry as FileSystemDirectoryEntry;
  const child = (method: 'getFile' | 'getDirectory', name: string): Promise<FileSystemEntry> =>
    new Promise((resolve, reject) => directory[method](name, {}, resolve, reject));
  return {
    async children() {
      const reader = directory.createReader();
      const children: Child[] = [];
      for (;;) {
        // A hundred come at a time.
        const some = await new Promise<FileSystemEntry[]>((resolve, reject) => reader.readEntries(resolve, reject));
        if (some.length === 0) return children;
        for (const { name, isDirectory } of some) children.push({ name, isFolder: isDirectory });
      }
    },
    folder: async (name) => folderOfEntry(await child('getDirectory', name)),
    file: async (name) => fileOfEntry(await child('getFile', name)),
  };
}

/** A folder that holds these, though none on the disk does. */
export function gather(folders: ReadonlyMap<string, DiskFolder>, files: readonly File[]): DiskFolder {
  const byName = new Map(files.map((file) => [file.name, file]));
  const absent = (name: string): Promise<never> => Promise.reject(new DOMException(name, 'NotFoundError'));
  return {
    children: async () => [...folders.keys(), ...byName.keys()].map((name) => ({ name, isFolder: folders.has(name) })),
    folder: async (name) => folders.get(name) ?? absent(name),
    file: async (name) => byName.get(name) ?? absent(name),
  };
}

export function sourceOfFolder(root: string, top: DiskFolder): Source {
  const opened = new Map([['', top]]);
  async function open(names: readonly string[]): Promise<DiskFolder> {
    const key = names.join('/');
    if (!opened.has(key)) opened.set(key, await (await open(names.slice(0, -1))).folder(names.at(-1)!));
    return opened.get(key)!;
  }
  return mount(root, {
    async list(names, path) {
      const children = await (await open(names)).children();
      return children.map(({ name, isFolder }) => entryIn(path, name, isFolder));
    },
    async blob(names, path) {
      if (names.length === 0) throw missing(path);
      return (await open(names.slice(0, -1))).file(names.at(-1)!);
    },
  });
}
