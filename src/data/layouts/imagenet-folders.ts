// ImageNet as it unpacks: synset folders for training, and the validation images in one folder, labelled elsewhere.

import { type Entry, entriesIfAny, type Files, findEntry, joinPath, splitPath } from '../files.ts';
import { VALIDATION_PICTURE } from '../lists/devkit.ts';
import { bestNamed, VAL_NAMES } from '../splits.ts';

/** Where Kaggle's copy keeps train and val. Its labels are at the top. */
const KAGGLE_FOLDERS = ['ilsvrc', 'data', 'cls-loc'];
const LABEL_FILES = [
  'loc_val_solution.csv',
  'ilsvrc2012_validation_ground_truth.txt',
  'imagenet_2012_validation_synset_labels.txt',
  'val.txt',
  'val_list.txt',
];

export const NO_LABELS =
  "holds ImageNet's validation images, but their labels were not found. Put LOC_val_solution.csv, " +
  "the folder ILSVRC2012_devkit_t12 or Caffe's val.txt beside it";

/** The folder that has Kaggle's splits, where `root` is one of those above it. Otherwise `root`. */
export async function belowKaggleFolders(files: Files, root: string, entries: readonly Entry[]): Promise<string> {
  const first = KAGGLE_FOLDERS.findIndex((name) => findEntry(entries, 'folder', name));
  if (first < 0 || first === KAGGLE_FOLDERS.length - 1) return root;
  let folder = root;
  for (const name of KAGGLE_FOLDERS.slice(first)) {
    const entry = findEntry(await entriesIfAny(files, folder), 'folder', name);
    if (!entry) return root;
    folder = joinPath(folder, entry.name);
  }
  return folder;
}

/** `root` itself or its validation split, if ImageNet's validation images lie loose in it. */
export async function findFlatFolder(
  files: Files,
  root: string,
  entries: readonly Entry[],
): Promise<string | undefined> {
  const isFlat = (inside: readonly Entry[]): boolean =>
    inside.filter(({ name }) => VALIDATION_PICTURE.test(name)).length >
    inside.filter(({ kind }) => kind === 'folder').length;
  if (isFlat(entries)) return root;
  const [split] = bestNamed(
    entries.filter(({ kind }) => kind === 'folder'),
    VAL_NAMES,
  );
  const folder = split && joinPath(root, split.name);
  return folder && isFlat(await entriesIfAny(files, folder)) ? folder : undefined;
}

/** Looks in the flat folder, beside it, in a development kit at either place, and at the top of Kaggle's copy. */
export async function findValidationLabels(files: Files, flat: string): Promise<string | undefined> {
  const above = (folder: string): string => {
    const { folder: parent, name } = splitPath(folder);
    return /^\.{0,2}$/.test(name) ? joinPath(folder, '..') : parent;
  };
  const places = [flat, above(flat)];
  if (splitPath(above(flat)).name.toLowerCase() === KAGGLE_FOLDERS.at(-1))
    places.push(KAGGLE_FOLDERS.reduce(above, above(flat)));
  for (const place of places) {
    const entries = await entriesIfAny(files, place);
    const entry = LABEL_FILES.flatMap((name) => findEntry(entries, 'file', name) ?? [])[0];
    if (entry) return joinPath(place, entry.name);
    const kit = findEntry(entries, 'folder', 'ilsvrc2012_devkit_t12');
    if (kit) places.push(joinPath(place, `${kit.name}/data`));
  }
  return undefined;
}
