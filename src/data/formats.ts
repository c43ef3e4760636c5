// Recognises a data set's layout from what is there, and lists its images without decoding them.

import { listSome, UserError } from '../util/errors.ts';
import { counted } from '../util/format.ts';
import { option, say } from '../util/wording.ts';
import { PICTURE_EXTENSION } from './cells.ts';
import type { DataFiles } from './data-files.ts';
import { type DataOptions, type Dataset, isMultiLabel } from './dataset.ts';
import { type Entry, entriesIfAny, findEntry, joinPath, listVisible, splitPath, utf16In } from './files.ts';
import { IMAGENET_CLASSES } from './labels/imagenet.ts';
import { areNumbers } from './labels/labels.ts';
import { hasSplitFolders, readClassFolders } from './layouts/class-folders.ts';
import { readFood101 } from './layouts/food101.ts';
import { belowKaggleFolders, findFlatFolder, findValidationLabels, NO_LABELS } from './layouts/imagenet-folders.ts';
import { isRecordIO } from './layouts/recordio.ts';
import { readRecords, sibling } from './layouts/records.ts';
import {
  chooseSplits,
  listFiles,
  RECORD_FILE,
  recordFiles,
  TEXT_FILE,
  tableFiles,
  textFiles,
} from './layouts/split-files.ts';
import { type ListedData, type ListOptions, readList } from './lists/lists.ts';
import { refuseDoubtfulNumbers, withValidation } from './matching.ts';
import { Samples } from './samples.ts';
import { findShards, hasOnlyImageNetTars, isTarName, namedShards, type ShardSplits } from './shards/find.ts';
import { MANIFEST } from './shards/manifest.ts';
import { readPack } from './shards/pack.ts';
import { readShards, Unlabelled } from './shards/read.ts';
import { isTarHeader } from './shards/tar.ts';
import {
  areStructure,
  bestNamed,
  isMaskName,
  isNamed,
  isStructureName,
  isTestName,
  TRAIN_NAMES,
  VAL_NAMES,
} from './splits.ts';
import { NoLabelColumn } from './tables/columns.ts';
import { joinedTable } from './tables/joined.ts';

const SNIFFED_BYTES = 512;

/** A folder within so many others that hold nothing else is still found. */
const MOST_WRAPPINGS = 4;

const foldersAmong = (entries: readonly Entry[]): Entry[] => entries.filter(({ kind }) => kind === 'folder');

function joinSplits(root: string, train: Dataset, val: Dataset, isTest = false): Dataset {
  const kind = train.layout.slice(0, train.layout.indexOf(' in ') + ' in '.length);
  const layout = `${train.layout} and ${val.layout.replace(kind, '')}`;
  const hasList = train.hasList || val.hasList;
  const problems = [...train.problems, ...val.problems];
  return { ...withValidation(train, val), root, layout, hasList, ...(isTest && { isTest }), problems };
}

function asValidation(dataset: Dataset, isTest = false): Dataset {
  if (dataset.val.length > 0) return dataset;
  return { ...dataset, train: Samples.NONE, val: dataset.train, ...(isTest && { isTest }) };
}

function withUnlabelled(dataset: Dataset, file: string): Dataset {
  return { ...dataset, problems: [{ file, problem: 'has no labels, so it is left out' }, ...dataset.problems] };
}

/** Adds the validation split at `path`, unless it is a test split without labels. */
async function withSplit(
  train: ListedData,
  path: string,
  options: ListOptions,
  read: (options: ListOptions) => Promise<Dataset>,
): Promise<Dataset> {
  const isTest = isTestName(splitPath(path).name);
  // The splits that a table gives itself come before a test split beside it.
  if (isTest && train.val.length > 0) return train;
  try {
    const val = await read({
      ...options,
      index: undefined,
      splitColumn: undefined,
      multiLabel: isMultiLabel(train) || options.multiLabel,
      trainedOn: train.labelTitles,
      isTest,
    });
    return joinSplits(train.root, train, val, isTest);
  } catch (error) {
    if (isTest && error instanceof NoLabelColumn) return withUnlabelled(train, path);
    throw error;
  }
}

/** A folder's RecordIO files or, if it has none, its lists. */
async function readSplitFiles(
  files: DataFiles,
  root: string,
  splits: readonly Entry[],
  options: ListOptions,
): Promise<Dataset> {
  const { train, val } = chooseSplits(root, splits);
  const read = (paths: readonly string[], given: ListOptions): Promise<Dataset> =>
    paths.length === 1 ? readFile(files, paths[0]!, given) : readRecords(files, paths, given.index);
  const first = { ...(await read(train ?? val!, options)), root };
  if (!train || !val) return train ? first : asValidation(first, isTestName(splitPath(val![0]!).name));
  return withSplit(first, val[0]!, options, (given) => read(val, given));
}

/** Folders for the splits, where a table in one of them labels its images. Null if none has one. */
async function readSplitsWithTables(
  files: DataFiles,
  root: string,
  entries: readonly Entry[],
  options: ListOptions,
): Promise<Dataset | null> {
  const folders = foldersAmong(entries);
  const parts = folders.filter(({ name }) => isStructureName(name));
  if (parts.length < folders.length && !areStructure(folders.map(({ name }) => name))) return null;
  const open = async (words: readonly string[]) => {
    const name = bestNamed(parts, words)[0]?.name;
    if (name === undefined) return undefined;
    const path = joinPath(root, name);
    const inside = await entriesIfAny(files, path, (entry) => entry.kind === 'folder' || TEXT_FILE.test(entry.name));
    const hasClasses = foldersAmong(inside).some((folder) => !isStructureName(folder.name));
    const found = hasClasses ? [] : await tableFiles(files, path, inside);
    // ImageNet's validation images have several numberings, and rules of their own.
    const tables = found.length > 0 && (await findFlatFolder(files, root, entries)) === path ? [] : found;
    const read = async (given: ListOptions): Promise<Dataset> => {
      if (tables.length === 0)
        return { ...(await readClassFolders(files, path, inside)), layout: `class folders in ${name}/` };
      const dataset = await readSplitFiles(files, path, tables, given);
      return { ...dataset, layout: dataset.layout.replace(' in ', ` in ${name}/`) };
    };
    return { path, hasTable: tables.length > 0, isLabelled: hasClasses || tables.length > 0, read };
  };
  const [train, val] = [await open(TRAIN_NAMES), await open(VAL_NAMES)];
  if (!train?.isLabelled || !(train.hasTable || val?.hasTable)) return null;
  const first = { ...(await train.read(options)), root };
  if (!val) return first;
  return val.isLabelled ? withSplit(first, val.path, options, val.read) : withUnlabelled(first, val.path);
}

/** The tables of a folder that has no class folders: in it, in a folder such as annotations, or a file for each column. */
async function readTables(
  files: DataFiles,
  root: string,
  entries: readonly Entry[],
  options: ListOptions,
): Promise<Dataset | null> {
  const joined = await joinedTable(files, root, textFiles(entries));
  if (joined) return { ...(await readList(files, joined.path, { ...options, table: joined.table })), root };
  const tables = await tableFiles(files, root, entries);
  if (tables.length > 0) return readSplitFiles(files, root, tables, options);
  for (const folder of foldersAmong(entries)) {
    if (!isStructureName(folder.name) || isNamed(folder, [...TRAIN_NAMES, ...VAL_NAMES])) continue;
    const path = joinPath(root, folder.name);
    const below = await tableFiles(files, path, await entriesIfAny(files, path));
    if (below.length > 0)
      return { ...(await readSplitFiles(files, path, below, { ...options, root: options.root ?? root })), root };
  }
  return null;
}

/** The one folder that has all the images, if it is a wrapping: it has folders or a table, and is no class. */
async function findWrapping(files: DataFiles, root: string, { classes, layout }: Dataset): Promise<string | undefined> {
  const [name, ...others] = classes.length > 1 ? classes.filter((each) => !isMaskName(each)) : classes;
  if (name === undefined || others.length > 0 || layout !== 'class folders') return undefined;
  const inside = await entriesIfAny(files, joinPath(root, name));
  const hasImages = inside.some((entry) => PICTURE_EXTENSION.test(entry.name));
  const isWrapping = hasImages ? (await listFiles(files, joinPath(root, name), inside)).length > 0 : inside.length > 0;
  return isWrapping && !IMAGENET_CLASSES.includes(name) ? name : undefined;
}

/** Drops the images of other classes than these, as where some of ImageNet's synset folders are kept. */
function within(val: Dataset, classes: readonly string[]): Dataset {
  const areSynsets = classes.every((name) => IMAGENET_CLASSES.includes(name));
  if (!areSynsets || val.classes.length > IMAGENET_CLASSES.length) return val;
  const isNumbered = areNumbers(val.classes);
  // Only numbers beyond the folders cannot be their places, and so are ImageNet's own.
  if (isNumbered && val.classes.length <= classes.length) return val;
  const [names, known] = [isNumbered ? IMAGENET_CLASSES : val.classes, new Set(classes)];
  refuseDoubtfulNumbers(val, names);
  const train = val.train.where((label) => known.has(names[label]!));
  if (train.length === 0) return val;
  const others = counted(val.train.length - train.length, 'image');
  const problem = { file: val.root, problem: `has ${others} of classes with no training folder, which are left out` };
  const problems = train.length < val.train.length ? [problem, ...val.problems] : val.problems;
  return { ...val, classes: names, train, problems };
}

/** Class folders to train on, if there are any, and validation images whose labels are in a file. */
async function readFoldersAndList(
  files: DataFiles,
  root: string,
  entries: readonly Entry[],
  lists: readonly Entry[],
  options: ListOptions,
): Promise<Dataset | null> {
  const [split] = bestNamed(foldersAmong(entries), TRAIN_NAMES);
  const flat = await findFlatFolder(files, root, entries);
  const own = split || flat ? chooseSplits(root, bestNamed(lists, VAL_NAMES)).val?.[0] : undefined;
  const list = own ?? (flat && (await findValidationLabels(files, flat)));
  if (!list && !flat) return null;
  const readVal = async (): Promise<Dataset | undefined> =>
    list ? readList(files, list, { ...options, otherRoots: flat ? [flat] : [] }) : undefined;
  if (!split) {
    const val = await readVal();
    if (val) return { ...asValidation(val), root };
    throw new UserError('invalid-data', `${flat} ${NO_LABELS}.`);
  }
  const folder = joinPath(root, split.name);
  const inFolders = await readClassFolders(files, folder, await listVisible(files, folder));
  if (inFolders.train.length === 0 || (!flat && inFolders.classes.every(isStructureName))) return null;
  const train = { ...inFolders, root, layout: `class folders in ${split.name}/` };
  // ImageNet's validation images are no test split, though Paddle calls their list so.
  if (list && !flat)
    return withSplit(train, list, options, async (given) => within(await readList(files, list, given), train.classes));
  const val = await readVal();
  if (val) return joinSplits(root, train, within(val, train.classes));
  return { ...train, problems: [{ file: flat!, problem: NO_LABELS }, ...train.problems] };
}

async function readShardSplits(files: DataFiles, root: string, splits: ShardSplits): Promise<Dataset> {
  const first = { ...(await readShards(files, splits.train ?? splits.val!)), root };
  if (!splits.train || !splits.val) return splits.train ? first : asValidation(first, splits.val!.isTest);
  try {
    return joinSplits(root, first, within(await readShards(files, splits.val), first.classes), splits.val.isTest);
  } catch (error) {
    if (!(error instanceof Unlabelled)) throw error;
    return { ...first, problems: [error.problem, ...first.problems] };
  }
}

async function readFolder(files: DataFiles, root: string, options: DataOptions, depth = 0): Promise<Dataset> {
  const entries = await listVisible(files, root);
  if (findEntry(entries, 'file', MANIFEST)) return readPack(files, root);
  const food101 = await readFood101(files, root, entries);
  if (food101) return food101;
  const below = await belowKaggleFolders(files, root, entries);
  if (below !== root) return readFolder(files, below, options);
  const withTables = await readSplitsWithTables(files, root, entries, options);
  if (withTables) return withTables;
  const namesColumn = options.labelColumn !== undefined || options.splitColumn !== undefined;
  const isPlain = options.root === undefined && options.index === undefined && !namesColumn;
  const complete =
    isPlain && (await hasSplitFolders(files, root, entries)) && (await readClassFolders(files, root, entries));
  if (complete && !complete.classes.every(isStructureName)) return complete;

  const records = recordFiles(entries);
  const hasPictures = options.root !== undefined || !hasOnlyImageNetTars(entries);
  const lists = hasPictures ? await listFiles(files, root, entries) : [];
  const forTraining = [records, lists].find((splits) => splits.some((entry) => isNamed(entry, TRAIN_NAMES)));
  if (forTraining) return readSplitFiles(files, root, forTraining, options);
  const mixed = await readFoldersAndList(files, root, entries, lists, options);
  if (mixed) return mixed;
  // Any other file of these kinds may be a stray one among class folders.
  const inFolders = complete || (await readClassFolders(files, root, entries));
  const hasParts = inFolders.layout === 'class folders' && areStructure(inFolders.classes);
  const hasClasses = inFolders.classes.length > 1 && !hasParts;
  if (hasClasses && !namesColumn) return inFolders;
  const others = records.length > 0 ? records : lists;
  if (others.length > 0) return readSplitFiles(files, root, others, options);
  const isEmpty = inFolders.train.length + inFolders.val.length === 0;
  const shards = isEmpty && (await findShards(files, root, entries));
  if (shards) return readShardSplits(files, root, shards);
  const listed = await readTables(files, root, entries, options);
  if (listed || hasClasses) return listed ?? inFolders;
  const wrapping = depth < MOST_WRAPPINGS && (await findWrapping(files, root, inFolders));
  const inner = wrapping && (await readFolder(files, joinPath(root, wrapping), options, depth + 1));
  if (inner && inner.classes.length > 1) return { ...inner, layout: `${inner.layout}, within ${wrapping}/` };
  if (!hasParts) return inFolders;
  throw new UserError(
    'invalid-data',
    `${root} has the folders ${listSome(inFolders.classes)}, which are parts of a data set and not its classes, and nothing labels their images. ` +
      "Add a table of the images and their labels, or put each class's images in a folder of its own.",
  );
}

/** The options for columns are idle without a table. */
function withIdleColumns(dataset: ListedData, { labelColumn, splitColumn }: DataOptions): Dataset {
  const title = labelColumn ?? splitColumn;
  if (title === undefined || dataset.labelTitles) return dataset;
  const problem = `has no table with a header, so no column "${title}" is used`;
  return { ...dataset, problems: [{ file: dataset.root, problem }, ...dataset.problems] };
}

/** A folder, of any layout. */
export async function readDataset(files: DataFiles, root: string, options: DataOptions = {}): Promise<Dataset> {
  const dataset = await readFolder(files, root, options);
  if (dataset.train.length + dataset.val.length > 0) return withIdleColumns(dataset, options);
  throw new UserError(
    'invalid-data',
    `${root} has no class folders with images. Put each class's images in a folder of its own, ` +
      `such as ${root}/cats and ${root}/dogs, or add a list of them with their labels, RecordIO files or tar shards.`,
  );
}

/** A RecordIO file, its index, a list, a tar or a pattern for tars. Unless it gives splits, all is for training. */
export async function readDataFile(files: DataFiles, path: string, options: DataOptions = {}): Promise<Dataset> {
  return withIdleColumns(await readFile(files, path, options), options);
}

async function readFile(files: DataFiles, path: string, options: ListOptions): Promise<Dataset> {
  if (splitPath(path).name === MANIFEST) return readPack(files, splitPath(path).folder);
  const start = isTarName(path) ? undefined : await files.read(path, { offset: 0, length: SNIFFED_BYTES });
  if (!start || isTarHeader(start)) return readShards(files, await namedShards(files, path));
  if (/\.idx$/i.test(path)) {
    const records = await sibling(files, path, '.rec');
    if (records) return readRecords(files, [records], options.index ?? path);
    const { name } = splitPath(path.replace(/idx$/i, 'rec'));
    throw new UserError(
      'invalid-data',
      say`${path} is an index, and there is no ${name} beside it. Name the .rec file, with ${option('index')}.`,
    );
  }
  if (isRecordIO(start) || RECORD_FILE.test(path)) return readRecords(files, [path], options.index);
  if (!start.includes(0) || utf16In(start)) return readList(files, path, options);
  throw new UserError(
    'invalid-data',
    `${path} is neither RecordIO nor a list in text. ` +
      'Unpack an archive and give its folder, or save a spreadsheet as CSV.',
  );
}
