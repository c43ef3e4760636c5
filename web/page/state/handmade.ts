// The classes that are being made by hand.

import { signal } from '@preact/signals';
import { counted } from '../../../src/util/format.ts';
import { deleteHandmadeClass, type HandmadeClass, openHandmade, saveHandmadeClass } from '../../host/data/handmade.ts';
import { HANDMADE_ROOT } from '../../host/data/snapshot.ts';
import { chooseData, chooseValidation, data, opening, validation } from './data.ts';
import { Task } from './task.ts';

export const isEditing = signal(false);
/** The removals that can be undone, the latest last. */
export const removals = signal<readonly { readonly id: string; readonly picture: Blob; readonly place: number }[]>([]);
export const classes = signal<readonly HandmadeClass[]>([]);
export const saving = new Task();

export function change(id: string, edit: (each: HandmadeClass) => Partial<HandmadeClass>): void {
  classes.value = classes.value.map((each) => (each.id === id ? { ...each, ...edit(each) } : each));
  const changed = classes.value.find((each) => each.id === id);
  if (changed) void saving.attempt('saving', () => saveHandmadeClass(changed));
}

/** Saved at once, since classes open again in the order in which they were first saved. */
export function addClass(): void {
  const added = { id: crypto.randomUUID(), name: `Class ${classes.value.length + 1}`, pictures: [] };
  classes.value = [...classes.value, added];
  void saving.attempt('saving', () => saveHandmadeClass(added));
}

export function removeClass({ id, name, pictures }: HandmadeClass): void {
  if (pictures.length > 0 && !confirm(`Remove ${name} and its ${counted(pictures.length, 'image')}?`)) return;
  classes.value = classes.value.filter((each) => each.id !== id);
  removals.value = removals.value.filter((each) => each.id !== id);
  void saving.attempt('saving', () => deleteHandmadeClass(id));
}

export function removePicture({ id, pictures }: HandmadeClass, place: number): void {
  removals.value = [...removals.value, { id, picture: pictures[place]!, place }];
  change(id, (now) => ({ pictures: now.pictures.toSpliced(place, 1) }));
}

export function undoRemoval(): void {
  const { id, picture, place } = removals.value.at(-1)!;
  removals.value = removals.value.slice(0, -1);
  change(id, (now) => ({ pictures: now.pictures.toSpliced(place, 0, picture) }));
}

/** They become the data, and the editor closes. False if they cannot. */
export async function takeClasses(): Promise<boolean> {
  const kept = isDataBeingEdited() && validation.value;
  await chooseData(async () => {
    const opened = await openHandmade(classes.value);
    isEditing.value = false;
    return opened;
  });
  if (kept && !opening.error.value) await chooseValidation(async () => kept);
  return !opening.error.value;
}

/** Whether the data is a copy of the classes that the editor shows, and so may be behind them. */
export function isDataBeingEdited(): boolean {
  return isEditing.value && data.value?.origin.kind === 'stored' && data.value.origin.root === HANDMADE_ROOT;
}

export function toggleEditor(): void {
  if (isDataBeingEdited()) void takeClasses();
  else isEditing.value = !isEditing.value;
}
