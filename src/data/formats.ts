// Recognises a data set's layout from what is there, and lists its images without decoding them.

import { UserError } from '../util/errors.ts';
import { counted } from '../util/format.ts';
import { option, say } from '../util/wording.ts';
import type { DataFiles } from './data-files.ts';
import type { DataOptions, Dataset } from './dataset.ts';
import { type Entry, findEntry, joinPath, listVisible, splitPath } from './files.ts';
import { IMAGENET_CLASSES } from './labels/imagenet.ts';
import { areNumbers } from './labels/labels.ts';
import { hasSplitFolders, readClassFolders } from './layouts/class-folders.ts';
import { readFood101 } from './layouts/food101.ts';
import { belowKaggleFolders, findFlatFolder, findValidationLabels, NO_LABELS } from './layouts/imagenet-folders.ts';
import { isRecordIO } from './layouts/recordio.ts';
import { readRecords, sibling } from './layouts/records.ts';
import { chooseSplits, listFiles, RECORD_FILE, recordFiles } from './layouts/split-files.ts';
import { readList } from './lists/lists.ts';
import { refuseDoubtfulNumbers, withValidation } from './matching.ts';
import { Samples } from './samples.ts';
import { findShards, hasOnlyImageNetTars, isTarName, namedShards, type ShardSplits } from './shards/find.ts';
import { MANIFEST } from './shards/manifest.ts';
import { readPack } from './shards/pack.ts';
import { readShards, Unlabelled } from './shards/read.ts';
import { isTarHeader } from './shards/tar.ts';
import { bestNamed, isNamed, TRAIN_NAMES, VAL_NAMES } from './splits.ts';

const SNIFFED_BYTES = 512;

function joinSplits(root: string, train: Dataset, val: Dataset): Dataset {
  const kind = train.layout.slice(0, train.layout.indexOf(' in ') + ' in '.length);
  const layout = `${train.layout} and ${val.layout.replace(kind, '')}`;
  const hasList = train.hasList || val.hasList;
  return { ...withValidation(train, val), root, layout, hasList, problems: [...train.problems, ...val.problems] };
}

const asValidation = (dataset: Dataset): Dataset => ({ ...dataset, train: Samples.NONE, val: dataset.train });

/** A folder's RecordIO files or, if it has none, its lists. */
async function readSplitFiles(
  files: DataFiles,
  root: string,
  splits: readonly Entry[],
  options: DataOptions,
): Promise<Dataset> {
  const { train, val } = chooseSplits(root, splits);
  const read = (paths: readonly string[], given: DataOptions): Promise<Dataset> =>
    paths.length === 1 ? readDataFile(files, paths[0]!, given) : readRecords(files, paths, given.index);
  const first = { ...(await read(train ?? val!, options)), root };
  if (!train || !val) return train ? first : asValidation(first);
  return joinSplits(root, first, await read(val, { root: options.root }));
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
  options: DataOptions,
): Promise<Dataset | null> {
  const folders = entries.filter(({ kind }) => kind === 'folder');
  const [split] = bestNamed(folders, TRAIN_NAMES);
  const flat = await findFlatFolder(files, root, entries);
  const own = split || flat ? chooseSplits(root, bestNamed(lists, VAL_NAMES)).val?.[0] : undefined;
  const list = own ?? (flat && (await findValidationLabels(files, flat)));
  if (!list && !flat) return null;
  const readVal = async (): Promise<Dataset | undefined> =>
    list ? readList(files, list, options.root, flat ? [flat] : []) : undefined;
  if (!split) {
    const val = await readVal();
    if (val) return { ...asValidation(val), root };
    throw new UserError('invalid-data', `${flat} ${NO_LABELS}.`);
  }
  const folder = joinPath(root, split.name);
  const inFolders = await readClassFolders(files, folder, await listVisible(files, folder));
  if (inFolders.train.length === 0) return null;
  const train = { ...inFolders, root, layout: `class folders in ${split.name}/` };
  const val = await readVal();
  if (val) return joinSplits(root, train, within(val, train.classes));
  return { ...train, problems: [{ file: flat!, problem: NO_LABELS }, ...train.problems] };
}

async function readShardSplits(files: DataFiles, root: string, splits: ShardSplits): Promise<Dataset> {
  const first = { ...(await readShards(files, splits.train ?? splits.val!)), root };
  if (!splits.train || !splits.val) return splits.train ? first : asValidation(first);
  try {
    return joinSplits(root, first, within(await readShards(files, splits.val), first.classes));
  } catch (error) {
    if (!(error instanceof Unlabelled)) throw error;
    return { ...first, problems: [error.problem, ...first.problems] };
  }
}

async function readFolder(files: DataFiles, root: string, options: DataOptions): Promise<Dataset> {
  const entries = await listVisible(files, root);
  if (findEntry(entries, 'file', MANIFEST)) return readPack(files, root);
  const food101 = await readFood101(files, root, entries);
  if (food101) return food101;
  const below = await belowKaggleFolders(files, root, entries);
  if (below !== root) return readFolder(files, below, options);
  const isComplete = await hasSplitFolders(files, root, entries);
  if (isComplete && options.root === undefined && options.index === undefined) {
    return readClassFolders(files, root, entries);
  }

  const records = recordFiles(entries);
  const hasPictures = options.root !== undefined || !hasOnlyImageNetTars(entries);
  const lists = hasPictures ? await listFiles(files, root, entries) : [];
  const forTraining = [records, lists].find((splits) => splits.some((entry) => isNamed(entry, TRAIN_NAMES)));
  if (forTraining) return readSplitFiles(files, root, forTraining, options);
  const mixed = await readFoldersAndList(files, root, entries, lists, options);
  if (mixed) return mixed;
  // Any other file of these kinds may be a stray one among class folders.
  const inFolders = await readClassFolders(files, root, entries);
  const others = records.length > 0 ? records : lists;
  if (inFolders.classes.length < 2 && others.length > 0) return readSplitFiles(files, root, others, options);
  const shards = inFolders.train.length + inFolders.val.length === 0 && (await findShards(files, root, entries));
  return shards ? readShardSplits(files, root, shards) : inFolders;
}

/** A folder, of any layout. */
export async function readDataset(files: DataFiles, root: string, options: DataOptions = {}): Promise<Dataset> {
  const dataset = await readFolder(files, root, options);
  if (dataset.train.length + dataset.val.length > 0) return dataset;
  throw new UserError(
    'invalid-data',
    `${root} has no class folders with images. Put each class's images in a folder of its own, ` +
      `such as ${root}/cats and ${root}/dogs, or add a list of them with their labels, RecordIO files or tar shards.`,
  );
}

/** A RecordIO file, its index, a list, a tar or a pattern for tars. All its images are the training split. */
export async function readDataFile(files: DataFiles, path: string, options: DataOptions = {}): Promise<Dataset> {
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
  if (!start.includes(0)) return readList(files, path, options.root);
  throw new UserError(
    'invalid-data',
    `${path} is neither RecordIO nor a list in UTF-8 text. ` +
      'Unpack an archive and give its folder, or save a list again with the UTF-8 encoding.',
  );
}
