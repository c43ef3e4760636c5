import type { ByteRange, Entry } from '../../../src/data/files.ts';
import type { RecordTable } from '../../../src/data/layouts/recordio.ts';

/** Images, wherever they are. The page holds it, and workers call it through comlink, so every member is async. */
export interface Source {
  /** Paths begin with the origin's `root`, and are joined with `/`. Failures are `UserError`s that name the path. */
  list(folder: string): Promise<Entry[]>;
  /** Nothing is read until the blob is, where the platform allows. */
  blob(path: string, range?: ByteRange): Promise<Blob>;
  /** A RecordIO file's records, if they are better found where it lies than by reading its blob. */
  records(path: string): Promise<RecordTable | null>;
}

/** Where images came from, in a form that IndexedDB can keep, so that they can be opened again after a reload. */
export type Origin = { readonly root: string } & (
  | { readonly kind: 'generated' }
  /** Offered by `tandem serve --data`. */
  | { readonly kind: 'served'; readonly url: string }
  | { readonly kind: 'handle'; readonly handle: FileSystemDirectoryHandle | FileSystemFileHandle }
  /** Folders or files that were dropped together. */
  | { readonly kind: 'handles'; readonly handles: readonly FileSystemHandle[] }
  /** In the browser's own storage: classes made by hand, or an unpacked archive. */
  | { readonly kind: 'stored'; readonly id: string }
  /** The browser gave files but no way back to them. */
  | { readonly kind: 'picked' }
);

export interface OpenSource {
  readonly source: Source;
  readonly origin: Origin;
}

/** `share` is from 0 to 1. */
export type OnProgress = (activity: string, share: number) => void;
