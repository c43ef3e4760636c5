// One folder per class, either at the top or inside train, val and test folders.

import { FORMAT_NAMES, SIGNATURE_LENGTH, sniffFormat } from '../../augment/picture.ts';
import { UserError } from '../../util/errors.ts';
import { counted } from '../../util/format.ts';
import { PICTURE_EXTENSION } from '../cells.ts';
import { Column } from '../column.ts';
import type { Dataset, Problem } from '../dataset.ts';
import { compareNames, type Entry, entriesIfAny, type Files, listVisible } from '../files.ts';
import { Paths } from '../paths.ts';
import { Samples } from '../samples.ts';
import { bestNamed, isNamed, isStructureName, isTestName, TRAIN_NAMES, VAL_NAMES } from '../splits.ts';
import { masksAmong } from './masks.ts';

const RUN_FILES = ['args.json', 'training.log'];

type Folder = Extract<Entry, { kind: 'folder' }>;
/** Each class's places among a split's paths. Two folders may have one name in two Unicode forms. */
interface Split {
  readonly paths: Paths;
  readonly byClass: Map<string, Column<Uint32Array>>;
}

const emptySplit = (): Split => ({ paths: new Paths(), byClass: new Map() });

function samplesOf({ paths, byClass }: Split, classes: readonly string[]): Samples {
  const [labels, rows] = [new Column(Int32Array), new Column(Uint32Array)];
  for (const [label, name] of classes.entries()) {
    for (const place of byClass.get(name)?.view() ?? []) {
      labels.push(label);
      rows.push(place);
    }
  }
  return new Samples(paths, labels.toArray(), rows.toArray());
}

function isFolder(entry: Entry): entry is Folder {
  return entry.kind === 'folder';
}

/** Walks a data set's folders, noting what it passes over. Paths are from the root. */
class Scan {
  readonly problems: Problem[] = [];
  /** How many folders `list` gave nothing for, whatever they hold. */
  private passedOver = 0;
  /** The paths of the classes' folders in the split being read, by their identities. */
  private classFolders = new Map<string, string>();

  constructor(
    private readonly files: Files,
    private readonly root: string,
  ) {}

  report(path: string, problem: string): void {
    this.problems.push({ file: `${this.root}/${path}`, problem });
  }

  /** Nothing for a folder that cannot be listed, and for a run's, whose plots are no images to train on. */
  async list(folder: string): Promise<Entry[]> {
    const entries = await this.unlessClosed(folder, (path) => listVisible(this.files, path));
    const isRun = folder !== '' && RUN_FILES.every((file) => entries?.some(({ name }) => name === file));
    if (entries && !isRun) return entries;
    this.passedOver++;
    return [];
  }

  /** A split's folder, or the one within it that holds its classes and nothing else, as seg_train/seg_train does. */
  async unwrapped(folder: string, classes?: ReadonlyMap<string, unknown>): Promise<string> {
    const foldersIn = async (path: string): Promise<Folder[]> => {
      const entries = await entriesIfAny(this.files, `${this.root}/${path}`);
      return entries.some(({ name }) => PICTURE_EXTENSION.test(name)) ? [] : entries.filter(isFolder);
    };
    const [only, ...others] = await foldersIn(folder);
    if (!only || others.length > 0 || classes?.has(only.name.normalize())) return folder;
    const inner = await foldersIn(`${folder}/${only.name}`);
    return inner.some(({ name }) => !isStructureName(name)) ? `${folder}/${only.name}` : folder;
  }

  /** `prefix` is empty, or a split's folder and a slash. */
  async classes(prefix: string): Promise<Split> {
    const { paths, byClass } = emptySplit();
    const entries = await this.list(prefix);
    this.classFolders = new Map(entries.filter(isFolder).map(({ identity, name }) => [identity, prefix + name]));
    for (const entry of entries) {
      const path = prefix + entry.name;
      if (entry.kind === 'unusable') this.report(path, entry.reason);
      else if (entry.kind === 'file') {
        if (PICTURE_EXTENSION.test(path)) this.report(path, 'is in no class folder, so it is left out');
      } else {
        const name = entry.name.normalize();
        const twin = this.classFolders.get(entry.identity);
        if (twin !== path) this.report(path, `is the same folder as ${twin}, so the two classes cannot be told apart`);
        const [places, first, passedOver] = [
          byClass.get(name) ?? new Column(Uint32Array),
          paths.length,
          this.passedOver,
        ];
        await this.collectPictures(path, new Set([entry.identity]), paths);
        for (let place = first; place < paths.length; place++) places.push(place);
        if (places.length > 0) byClass.set(name, places);
        else if (passedOver === this.passedOver) this.report(path, 'holds no images, so it is left out');
      }
    }
    return { paths, byClass };
  }

  async collectPictures(folder: string, visited: Set<string>, paths: Paths): Promise<void> {
    const entries = await this.list(folder);
    const masks = this.classFolders.size > 0 ? masksAmong(entries) : new Set<Entry>();
    const loose = [...masks].filter((mask) => !isFolder(mask)).length;
    if (loose > 0) this.report(folder, `has ${counted(loose, 'mask')} beside its images, and masks are left out`);
    for (const entry of entries) {
      const path = folder === '' ? entry.name : `${folder}/${entry.name}`;
      if (entry.kind === 'unusable') this.report(path, entry.reason);
      else if (masks.has(entry)) {
        if (isFolder(entry)) this.report(path, 'holds masks, so it is left out');
      } else if (entry.kind === 'file') {
        if (PICTURE_EXTENSION.test(entry.name) || (await this.beginsAsPicture(path)))
          paths.push(`${this.root}/${path}`);
      } else if (visited.has(entry.identity)) this.report(path, 'leads to a folder already read, so it is left out');
      else if (this.classFolders.has(entry.identity)) this.report(path, "is another class's folder, so it is left out");
      else await this.collectPictures(path, visited.add(entry.identity), paths);
    }
  }

  /** Reports a file that does not. */
  private async beginsAsPicture(path: string): Promise<boolean> {
    const start = await this.unlessClosed(path, (file) =>
      this.files.read(file, { offset: 0, length: SIGNATURE_LENGTH }),
    );
    if (start && sniffFormat(start)) return true;
    if (start) this.report(path, `is not a ${FORMAT_NAMES} image, so it is left out`);
    return false;
  }

  private async unlessClosed<Content>(path: string, open: (path: string) => Promise<Content>): Promise<Content | null> {
    try {
      return await open(`${this.root}/${path}`);
    } catch (error) {
      if (!(error instanceof UserError)) throw error;
      this.report(path, 'cannot be opened, so it is left out');
      return null;
    }
  }
}

/** The split folders, if the data has any. A split holds folders, which tells it from a class named "train". */
async function findSplits(scan: Scan, folders: readonly Folder[]): Promise<{ train?: Entry; val?: Entry }> {
  const splits: Entry[] = [];
  let holdsPictures = false;
  for (const folder of folders.filter((entry) => isNamed(entry, [...TRAIN_NAMES, ...VAL_NAMES]))) {
    const entries = await scan.list(folder.name);
    if (!entries.some(isFolder)) continue;
    splits.push(folder);
    holdsPictures ||= entries.some(({ name }) => PICTURE_EXTENSION.test(name));
  }
  if (splits.length === 1 && holdsPictures && folders.length > 1) return {};
  const [train] = bestNamed(splits, TRAIN_NAMES);
  const others = splits.filter((split) => split !== train);
  return { train, val: bestNamed(others, VAL_NAMES)[0] };
}

/** Whether there are both a training and a validation split of class folders. */
export async function hasSplitFolders(files: Files, root: string, entries: readonly Entry[]): Promise<boolean> {
  const { train, val } = await findSplits(new Scan(files, root), entries.filter(isFolder));
  return train !== undefined && val !== undefined;
}

export async function readClassFolders(files: Files, root: string, entries: readonly Entry[]): Promise<Dataset> {
  const scan = new Scan(files, root);
  const folders = entries.filter(isFolder);
  const splits = await findSplits(scan, folders);
  const used = [splits.train, splits.val].filter((split) => split !== undefined);

  const places: string[] = [];
  const read = async (split?: Entry, classes?: Split['byClass']): Promise<Split> => {
    if (!split) return emptySplit();
    places.push(`${await scan.unwrapped(split.name, classes)}/`);
    return scan.classes(places.at(-1)!);
  };
  const forTraining = used.length === 0 ? await scan.classes('') : await read(splits.train);
  const forValidation = await read(splits.val, forTraining.byClass);
  const [train, val] = [forTraining.byClass, forValidation.byClass];
  for (const folder of used.length === 0 ? [] : folders) {
    // A test split beside a validation split is meant to be left alone.
    const isSpare = splits.val !== undefined && isNamed(folder, VAL_NAMES);
    if (!used.includes(folder) && !isSpare)
      scan.report(folder.name, 'is not a split of class folders, so it is left out');
  }
  const unshared = [...val.keys()].filter((name) => !train.has(name));
  if (train.size > 0 && val.size === 1 && unshared.length === 1) {
    // Competitions put their unlabelled images in one folder, such as test/unknown.
    scan.report(splits.val!.name, `holds only ${unshared.pop()}, which is not a class, so it is left out`);
    val.clear();
  }

  const classes = [...[...train.keys()].sort(compareNames), ...unshared];
  for (const name of val.size > 0 ? classes : []) {
    if (!val.has(name)) scan.report(splits.val!.name, `has no images of ${name}, so that class is not scored`);
  }
  const layout = used.length === 0 ? 'class folders' : `class folders in ${places.join(' and ')}`;
  return {
    layout,
    root,
    classes,
    train: samplesOf(forTraining, classes),
    val: samplesOf(forValidation, classes),
    ...(val.size > 0 && isTestName(splits.val!.name) && { isTest: true }),
    problems: scan.problems,
  };
}

/** The images in a folder and below, by the rules of a class's. `identity` is the folder's, so that no link leads back to it. */
export async function picturesUnder(
  files: Files,
  root: string,
  identity: string,
): Promise<{ pictures: string[]; problems: Problem[] }> {
  const [scan, paths] = [new Scan(files, root), new Paths()];
  await scan.collectPictures('', new Set([identity]), paths);
  return { pictures: Array.from({ length: paths.length }, (_, at) => paths.at(at)), problems: scan.problems };
}
