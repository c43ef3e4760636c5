// Classes made by hand from files or the webcam, kept in the browser's storage.

import { findEntry, listVisible } from '../../../src/data/files.ts';
import { UserError } from '../../../src/util/errors.ts';
import { type HandmadeClass, withDatabase } from './database.ts';
import { explainStoring } from './failures.ts';
import { filesOf } from './files.ts';
import { snapshotSource } from './snapshot.ts';
import type { OpenSource } from './source.ts';
import { store } from './stored.ts';

export type { HandmadeClass };

const FEWER = 'use fewer images';

const STORES = ['handmade', 'pictures'] as const;
const idsOfPictures = new WeakMap<Blob, string>();

function idOf(picture: Blob): string {
  if (!idsOfPictures.has(picture)) idsOfPictures.set(picture, crypto.randomUUID());
  return idsOfPictures.get(picture)!;
}

/** In the order in which they were first saved. */
export function loadHandmade(): Promise<HandmadeClass[]> {
  return withDatabase(async (database) => {
    const transaction = database.transaction(STORES);
    const load = async (id: string, pictureId: string): Promise<Blob> => {
      const picture = (await transaction.objectStore('pictures').get([id, pictureId]))!;
      idsOfPictures.set(picture, pictureId);
      return picture;
    };
    const classes = await transaction.objectStore('handmade').index('place').getAll();
    return Promise.all(
      classes.map(async ({ id, name, pictureIds }) => ({
        id,
        name,
        pictures: await Promise.all(pictureIds.map((pictureId) => load(id, pictureId))),
      })),
    );
  });
}

/** Writes only the images that are new. Takes any name, since it may be half typed. */
export async function saveHandmadeClass({ id, name, pictures }: HandmadeClass): Promise<void> {
  await withDatabase(async (database) => {
    const transaction = database.transaction(STORES, 'readwrite');
    const [classes, blobs] = [transaction.objectStore('handmade'), transaction.objectStore('pictures')];
    const write = async (): Promise<void> => {
      const saved = await classes.get(id);
      const place = saved?.place ?? ((await classes.index('place').openKeyCursor(null, 'prev'))?.key ?? 0) + 1;
      const pictureIds = pictures.map(idOf);
      const [before, now] = [new Set(saved?.pictureIds), new Set(pictureIds)];
      await Promise.all([
        ...[...before].filter((each) => !now.has(each)).map((each) => blobs.delete([id, each])),
        ...pictures.filter((each) => !before.has(idOf(each))).map((each) => blobs.put(each, [id, idOf(each)])),
        classes.put({ id, name, pictureIds, place }),
      ]);
    };
    await Promise.all([write(), transaction.done]);
  }).catch((error: unknown) => Promise.reject(explainStoring(error, `The class "${name}"`, FEWER)));
}

export async function deleteHandmadeClass(id: string): Promise<void> {
  await withDatabase((database) => {
    const transaction = database.transaction(STORES, 'readwrite');
    return Promise.all([
      transaction.objectStore('handmade').delete(id),
      // An array sorts after every string.
      transaction.objectStore('pictures').delete(IDBKeyRange.bound([id], [id, []])),
      transaction.done,
    ]);
  });
}

/** Refuses the names that `readDataset` would merge, pass over or misread. */
async function checkNames(classes: readonly HandmadeClass[]): Promise<void> {
  const { root, source } = snapshotSource(classes);
  const visible = await listVisible(filesOf(source), root);
  const seen = new Set<string>();
  for (const { name } of classes) {
    if (name === '') throw new UserError('invalid-data', 'A class has no name. Give it one.');
    if (seen.has(name.normalize())) throw new UserError('invalid-data', `Two classes are named "${name}". Rename one.`);
    seen.add(name.normalize());
    if (visible.some((entry) => entry.name === name)) continue;
    const fault = name.startsWith('.') ? 'starts with a dot, as hidden files do' : 'is that of a system file';
    throw new UserError('invalid-data', `The class name "${name}" ${fault}. Rename the class.`);
  }
  if (findEntry(visible, 'folder', 'meta') && findEntry(visible, 'folder', 'images')) {
    throw new UserError(
      'invalid-data',
      `Classes named "meta" and "images" would be taken for Food-101's layout. Rename one.`,
    );
  }
}

/** Stores a copy, so that later edits do not change what a run trains on. Names are trimmed. */
export async function openHandmade(classes: readonly HandmadeClass[]): Promise<OpenSource> {
  const copy = classes.map(({ id, name, pictures }) => ({ id, name: name.trim(), pictures: [...pictures] }));
  if (!copy.some(({ pictures }) => pictures.length > 0)) {
    throw new UserError('invalid-data', 'No class has images yet. Add some to two or more classes.');
  }
  await checkNames(copy);
  return store(async () => ({ kind: 'handmade', classes: copy })).catch((error: unknown) =>
    Promise.reject(explainStoring(error, 'A copy of the classes', FEWER)),
  );
}
