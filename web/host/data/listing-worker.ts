import { expose } from 'comlink';
import { keepUserErrors } from '../errors.ts';
import type { Child } from './listing.ts';

/** comlink would make a plain `Error` of a `DOMException`, so that is returned. */
async function list(folder: FileSystemDirectoryHandle): Promise<Child[] | DOMException> {
  try {
    const children: Child[] = [];
    for await (const { name, kind } of folder.values()) children.push({ name, isFolder: kind === 'directory' });
    return children;
  } catch (error) {
    if (error instanceof DOMException) return error;
    throw error;
  }
}

export type ListingWorker = typeof list;

keepUserErrors();
expose(list);
