// What `tandem serve` answers, beside the site. Addresses are relative to the page's.

import type { LogRow } from '../checkpoint/progress.ts';

/** A plain file host has no such file. */
export const SERVED_INDEX = 'api/index.json';

/** With this query, a RecordIO file's address gives the bytes of its `RecordTable`. */
export const RECORDS_QUERY = 'records';

export interface ServedIndex {
  /**
   * A folder's listing is at `<url><path>/`, as an array of `Entry`, and a file at `<url><path>`.
   * `url` ends with a slash, and each part of a path is percent-encoded.
   */
  readonly datasets: readonly { readonly name: string; readonly url: string }[];
  readonly runs: readonly ServedRun[];
}

export interface ServedRun {
  /** Its folder, from the one that is served; that one's own name if it is itself the run. */
  readonly name: string;
  readonly model: string;
  readonly epochs: number;
  /** Where the run stops after this many epochs without a better score. */
  readonly patience?: number;
  readonly device: string;
  readonly log: readonly LogRow[];
  /** Whether a process is training it now. */
  readonly isLive: boolean;
  /** The addresses of those that exist. */
  readonly checkpoints: { readonly best?: string; readonly last?: string };
}
