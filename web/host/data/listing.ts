// Listing a handle makes a handle for each file, which holds some 10 kB until it is collected, and that comes late.
// So a worker lists, and is ended now and then, which frees them all.

import { WatchedWorker } from '../watched-worker.ts';
import type { ListingWorker } from './listing-worker.ts';

export interface Child {
  readonly name: string;
  readonly isFolder: boolean;
}

const NAMES_PER_WORKER = 5000;

let current: { readonly worker: WatchedWorker<ListingWorker>; names: number } | undefined;

export async function listHandle(folder: FileSystemDirectoryHandle): Promise<Child[]> {
  current ??= {
    worker: new WatchedWorker(
      new Worker(new URL('./listing-worker.ts', import.meta.url), { type: 'module' }),
      'The reader of folders',
    ),
    names: 0,
  };
  const used = current;
  try {
    const children = await used.worker.call<Child[] | DOMException>((list) => list(folder));
    if (children instanceof DOMException) throw children;
    used.names += children.length;
    return children;
  } finally {
    if (used.names >= NAMES_PER_WORKER && used.worker.load === 0) {
      used.worker.close();
      current = undefined;
    }
  }
}
