// The life of data sets in the browser's storage: making, opening and deleting them, with other tabs about.

import { openPack, packIds, removePack } from './archive/pack.ts';
import { type StoredSet, withDatabase } from './database.ts';
import { snapshotSource } from './snapshot.ts';
import type { OpenSource, Origin } from './source.ts';

const beingMade = new Set<string>();
/** How to let go of each set that this page has opened. */
const held = new Map<string, () => Promise<void>>();

const lockName = (id: string): string => `tandem-data/${id}`;

/** Keeps other tabs from deleting the set. A page on plain HTTP has no locks. */
function hold(id: string): Promise<void> {
  if (held.has(id) || !navigator.locks) return Promise.resolve();
  return new Promise((granted, refused) => {
    let release = (): void => {};
    const released = new Promise<void>((resolve) => {
      release = resolve;
    });
    const ended = navigator.locks
      .request(lockName(id), { mode: 'shared' }, () => {
        granted();
        return released;
      })
      .catch(refused);
    held.set(id, async () => {
      held.delete(id);
      release();
      await ended;
    });
  });
}

/** Null if the set is gone: browsers clear storage when the disk runs low. */
export async function openStored(id: string): Promise<OpenSource | null> {
  await hold(id);
  const set = await withDatabase((database) => database.get('sets', id));
  if (!set) return null;
  const opened = set.kind === 'handmade' ? snapshotSource(set.classes) : await openPack(id, set.name, set.index);
  return opened && { source: opened.source, origin: { kind: 'stored', root: opened.root, id } };
}

/** Stores what `make` gives, under a new id. A failure leaves nothing behind. */
export async function store(make: (id: string) => Promise<StoredSet>): Promise<OpenSource> {
  const id = crypto.getRandomValues(new BigUint64Array(1))[0]!.toString(36);
  beingMade.add(id);
  try {
    await hold(id);
    const set = await make(id);
    await withDatabase((database) => database.put('sets', set, id));
    const opened = await openStored(id);
    if (!opened) throw new Error('it was cleared at once');
    return opened;
  } catch (error) {
    // Whatever cannot be deleted now is among `storedIds`, and the first failure is the one to tell.
    await forget(id).catch(() => {});
    throw error;
  } finally {
    beingMade.delete(id);
  }
}

/** Every stored set, and what is left of any whose tab was closed while it was being unpacked. */
export async function storedIds(): Promise<string[]> {
  const ids = new Set([...(await withDatabase((database) => database.getAllKeys('sets'))), ...(await packIds())]);
  return [...ids].filter((id) => !beingMade.has(id));
}

/** Deletes what is stored for an origin, or for one of `storedIds`, unless another tab has opened it. */
export async function forget(origin: Origin | string): Promise<void> {
  if (typeof origin !== 'string') return origin.kind === 'stored' ? forget(origin.id) : undefined;
  const remove = async (): Promise<void> => {
    // The pack goes first, because a full disk has no room to record a deletion.
    await removePack(origin);
    await withDatabase((database) => database.delete('sets', origin));
  };
  if (!navigator.locks) return remove();
  await held.get(origin)?.();
  await navigator.locks.request(lockName(origin), { ifAvailable: true }, (lock) => lock && remove());
}
