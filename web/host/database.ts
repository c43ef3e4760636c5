// What the page keeps in the browser. Stored records must open in every later release: add to them, and change nothing.

import { type DBSchema, type IDBPDatabase, openDB } from 'idb';
import type { Variants } from '../../src/backends/webgpu/tuning.ts';
import type { Description } from '../../src/checkpoint/checkpoint.ts';
import type { Corrections } from '../../src/data/corrections.ts';
import type { Origin } from './data/source.ts';

export type CheckpointName = 'last' | 'best';

export interface RunRecord extends Description {
  readonly id: string;
  readonly name: string;
  /** In milliseconds since 1970. */
  readonly savedAt: number;
  readonly checkpoints: readonly CheckpointName[];
  /** Absent in a checkpoint that came from elsewhere and has not trained here. */
  readonly origin?: Origin;
  /** The images that could not be read. Once they are deleted, the run goes on as if they were still there. */
  readonly unreadable?: readonly string[];
  /** Those that its data had when it began. */
  readonly corrections?: Corrections;
}

interface Schema extends DBSchema {
  runs: { key: string; value: RunRecord };
  checkpoints: { key: [run: string, name: CheckpointName]; value: Blob };
  /** By adapter. */
  kernels: { key: string; value: Variants };
}

let opened: Promise<IDBPDatabase<Schema>> | undefined;

export async function database(): Promise<IDBPDatabase<Schema>> {
  opened ??= openDB<Schema>('tandem', 1, {
    upgrade(created) {
      created.createObjectStore('runs', { keyPath: 'id' });
      created.createObjectStore('checkpoints');
      created.createObjectStore('kernels');
    },
    // A later release, in another tab, cannot upgrade the database while this one holds it.
    blocking(_, __, { target }) {
      (target as IDBDatabase).close();
      opened = undefined;
    },
    // The user has cleared the site's data.
    terminated() {
      opened = undefined;
    },
  });
  return opened;
}
