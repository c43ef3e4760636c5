// The images that the page keeps. As in engine/database.ts, stored records must open in every later release.

import { type DBSchema, type IDBPDatabase, openDB } from 'idb';
import type { PackIndex } from './archive/pack.ts';

export interface HandmadeClass {
  readonly id: string;
  readonly name: string;
  readonly pictures: Blob[];
}

export type StoredSet =
  | { readonly kind: 'handmade'; readonly classes: readonly HandmadeClass[] }
  | { readonly kind: 'archive'; readonly name: string; readonly index: PackIndex };

interface Schema extends DBSchema {
  /** The classes being edited. `place` keeps them in the order in which they were made. */
  handmade: {
    key: string;
    value: { readonly id: string; readonly name: string; readonly pictureIds: string[]; readonly place: number };
    indexes: { place: number };
  };
  /** Their images, apart, because the browser copies every blob of a record that is saved. */
  pictures: { key: [classId: string, pictureId: string]; value: Blob };
  /** What a `stored` origin names. It never changes. */
  sets: { key: string; value: StoredSet };
}

type Database = IDBPDatabase<Schema>;

/** A connection for each use, so that none outlasts the user's clearing the site's data. */
export async function withDatabase<Result>(work: (database: Database) => Promise<Result>): Promise<Result> {
  const database = await openDB<Schema>('tandem-data', 1, {
    upgrade(created) {
      created.createObjectStore('handmade', { keyPath: 'id' }).createIndex('place', 'place');
      created.createObjectStore('pictures');
      created.createObjectStore('sets');
    },
  });
  try {
    return await work(database);
  } finally {
    database.close();
  }
}
