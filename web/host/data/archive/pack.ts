// An unpacked archive is one file in the origin-private file system, its files end to end, and an index to it.
// A hundred thousand files of their own would take minutes to make and to delete.

import { inSlices } from '../pace.ts';
import type { Source } from '../source.ts';
import { LINK, Tree } from '../tree.ts';

const FOLDER = 'tandem-data';

/** Sizes that mark what is not a file. */
export const SIZE_OF = { folder: -1, link: -2 };

/** Flat, so that it is quick to pass between threads and to store. */
export interface PackIndex {
  /** Each ends with NUL. */
  readonly paths: string;
  readonly offsets: Float64Array;
  readonly sizes: Float64Array;
}

export async function packFolder(): Promise<FileSystemDirectoryHandle> {
  return (await navigator.storage.getDirectory()).getDirectoryHandle(FOLDER, { create: true });
}

/** Null where there is none: nothing was unpacked, or the page is on plain HTTP or in some private windows. */
async function existingFolder(): Promise<FileSystemDirectoryHandle | null> {
  try {
    return await (await navigator.storage.getDirectory()).getDirectoryHandle(FOLDER);
  } catch {
    return null;
  }
}

function unlessMissing(error: unknown): null {
  if (error instanceof DOMException && error.name === 'NotFoundError') return null;
  throw error;
}

export async function packIds(): Promise<string[]> {
  const ids: string[] = [];
  for await (const id of (await existingFolder())?.keys() ?? []) ids.push(id);
  return ids;
}

export async function removePack(id: string): Promise<void> {
  await (await existingFolder())?.removeEntry(id).catch(unlessMissing);
}

export async function openPack(
  id: string,
  name: string,
  { paths, offsets, sizes }: PackIndex,
): Promise<{ root: string; source: Source } | null> {
  const handle = await (await existingFolder())?.getFileHandle(id).catch(unlessMissing);
  if (!handle) return null;
  const pack = await handle.getFile();
  const tree = new Tree<number>((index) => pack.slice(offsets[index], offsets[index]! + sizes[index]!));
  let start = 0;
  await inSlices(sizes.length, (index) => {
    const end = paths.indexOf('\0', start);
    const size = sizes[index];
    tree.add(paths.slice(start, end), size === SIZE_OF.folder ? undefined : size === SIZE_OF.link ? LINK : index);
    start = end + 1;
  });
  return tree.asArchive(name);
}
