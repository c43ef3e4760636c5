// Classes made by hand from files or the webcam, kept in the browser's storage.

import { findEntry, listVisible } from '../../src/data/files.ts';
import { UserError } from '../../src/errors.ts';
import { type HandmadeClass, withDatabase } from './database.ts';
import { explainStoring } from './failures.ts';
import { filesOf } from './files.ts';
import { snapshotSource } from './snapshot.ts';
import type { OpenSource } from './source.ts';
import { store } from './stored.ts';

export type { HandmadeClass };

const FEWER = 'use fewer pictures';

/** In the order in which they were first saved. */
export async function loadHandmade(): Promise<HandmadeClass[]> {
  const classes = await withDatabase((database) => database.getAllFromIndex('handmade', 'place'));
  return classes.map(({ id, name, pictures }) => ({ id, name, pictures }));
}

/** Takes any name, since it may be half typed. */
export async function saveHandmadeClass({ id, name, pictures }: HandmadeClass): Promise<void> {
  await withDatabase(async (database) => {
    const { store: classes, done } = database.transaction('handmade', 'readwrite');
    const write = async (): Promise<void> => {
      const last = await classes.index('place').openKeyCursor(null, 'prev');
      const place = (await classes.get(id))?.place ?? (last?.key ?? 0) + 1;
      await classes.put({ id, name, pictures, place });
    };
    await Promise.all([write(), done]);
  }).catch((error: unknown) => Promise.reject(explainStoring(error, `The class "${name}"`, FEWER)));
}

export function deleteHandmadeClass(id: string): Promise<void> {
  return withDatabase((database) => database.delete('handmade', id));
}

/** Refuses the names that `readDataset` would merge, pass over or misread. */
async function checkNames(classes: readonly HandmadeClass[]): Promise<void> {
  const { root, source } = snapshotSource(classes);
  const visible = await listVisible(filesOf(source), root);
  const seen = new Set<string>();
  for (const { name } of classes) {
    if (name === '') throw new UserError('A class has no name. Give it one.');
    if (seen.has(name.normalize())) throw new UserError(`Two classes are named "${name}". Rename one.`);
    seen.add(name.normalize());
    if (visible.some((entry) => entry.name === name)) continue;
    const fault = name.startsWith('.') ? 'starts with a dot, as hidden files do' : 'is that of a system file';
    throw new UserError(`The class name "${name}" ${fault}. Rename the class.`);
  }
  if (findEntry(visible, 'folder', 'meta') && findEntry(visible, 'folder', 'images')) {
    throw new UserError(`Classes named "meta" and "images" would be taken for Food-101's layout. Rename one.`);
  }
}

/** Stores a copy, so that later edits do not change what a run trains on. Names are trimmed. */
export async function openHandmade(classes: readonly HandmadeClass[]): Promise<OpenSource> {
  const copy = classes.map(({ id, name, pictures }) => ({ id, name: name.trim(), pictures: [...pictures] }));
  if (!copy.some(({ pictures }) => pictures.length > 0)) {
    throw new UserError('No class has pictures yet. Add some to two or more classes.');
  }
  await checkNames(copy);
  return store(async () => ({ kind: 'handmade', classes: copy })).catch((error: unknown) =>
    Promise.reject(explainStoring(error, 'A copy of the classes', FEWER)),
  );
}
