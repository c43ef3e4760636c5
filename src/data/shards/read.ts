// Tars without an index as a data set: other tools' WebDataset shards, ImageNet's two, or one of class folders.

import { FORMAT_NAMES } from '../../augment/picture.ts';
import { listSome, UserError } from '../../util/errors.ts';
import { counted } from '../../util/format.ts';
import { excerpt } from '../cells.ts';
import type { DataFiles } from '../data-files.ts';
import type { Dataset, Problem } from '../dataset.ts';
import { compareNames, findEntry, splitPath } from '../files.ts';
import { readClassNames } from '../labels/class-names.ts';
import { IMAGENET_CLASSES } from '../labels/imagenet.ts';
import { classNumbers } from '../labels/labels.ts';
import { asSynsets } from '../labels/numbering.ts';
import { NO_LABELS } from '../layouts/imagenet-folders.ts';
import { VALIDATION_PICTURE } from '../lists/devkit.ts';
import { locate } from '../ranges.ts';
import { Samples } from '../samples.ts';
import { bestNamed, isTestName, TRAIN_NAMES, VAL_NAMES } from '../splits.ts';
import type { Shards } from './find.ts';
import { labelValidationTar } from './imagenet-val.ts';
import { MANIFEST } from './manifest.ts';
import { decodeIndex } from './member-index.ts';
import { labellingOf, readFinishedManifest } from './pack.ts';
import { LABEL_FIELDS, type TarScan } from './scan.ts';

/** A training split can do without validation shards that have no labels. */
export class Unlabelled extends UserError {
  constructor(readonly problem: Problem) {
    super('invalid-data', `${problem.file} ${problem.problem}.`);
  }
}

type Labelled = Omit<Dataset, 'root' | 'layout'>;

const NUMBER = /^[+-]?\d+(\.\d*)?(e[+-]?\d+)?$/i;

/** `tagged` has places among `tags` for labels. */
async function byLabels(files: DataFiles, shards: Shards, tags: readonly string[], tagged: Samples): Promise<Labelled> {
  const placeOf = (tag: number): string => tagged.at(tagged.labels.indexOf(tag)).file;
  const [number, word] = [true, false].map((isNumber) => tags.findIndex((tag) => NUMBER.test(tag) === isNumber));
  if (number! < 0) {
    const classes = [...tags].sort(compareNames);
    const places = new Map(classes.map((name, label) => [name, label]));
    return { classes, train: tagged.relabelled((tag) => places.get(tags[tag]!)!), val: Samples.NONE, problems: [] };
  }
  if (word! >= 0) {
    throw new UserError(
      'invalid-data',
      `${placeOf(word!)}: the label ${excerpt(tags[word!]!)} is not a number, but that of ${placeOf(number!)} is. ` +
        'Give every image a number, or every image a name.',
    );
  }
  const [first] = shards.paths;
  const { folder } = splitPath(first!);
  const isInPack = findEntry(await files.list(folder), 'file', MANIFEST) !== undefined;
  const packed = isInPack ? labellingOf(folder, await readFinishedManifest(files, folder)) : undefined;
  const named = packed
    ? { file: MANIFEST, names: packed.classes }
    : ((await readClassNames(files, first!)) ?? (await readClassNames(files, shards.beside ?? first!)));
  const numbers = tags.map((tag) => ({ count: 1, first: Number(tag), ofBox: Number.NaN }));
  const { labels, classes, ...labelling } = classNumbers(
    shards.root,
    tags.length,
    (tag) => numbers[tag]!,
    named,
    placeOf,
  );
  const train = tagged.relabelled((tag) => labels[tag]!);
  const names = asSynsets(classes, train);
  return { ...labelling, classes: names, train, val: Samples.NONE, ...(packed && { ...packed, problems: [] }) };
}

/** Class folders, perhaps within train and val, and within any number of folders that hold nothing else. */
function byFolders(root: string, tags: readonly string[], tagged: Samples): Labelled | undefined {
  let paths = tags.map((folder) => folder.split('/').slice(0, -1));
  const tops = (): string[] => [...new Set(paths.flatMap((names) => names.slice(0, 1)))];
  while (tops().length === 1 && !IMAGENET_CLASSES.includes(tops()[0]!)) paths = paths.map((names) => names.slice(1));
  if (tops().length === 0) return undefined;

  const parents = [...new Set(paths.flatMap((names) => (names.length > 1 ? names[0]! : [])))].map((name) => ({ name }));
  const [trainName, valName] = [TRAIN_NAMES, VAL_NAMES].map((words) => bestNamed(parents, words)[0]?.name);
  const classOfTag = (split: string | undefined): (string | undefined)[] =>
    paths.map((names) => (names[0] === split ? names[1] : undefined));
  const inTrain = trainName === undefined ? paths.map((names) => names[0]) : classOfTag(trainName);
  const inVal = trainName === undefined ? [] : classOfTag(valName);
  const sorted = (names: readonly (string | undefined)[]): string[] =>
    names.filter((name) => name !== undefined).sort(compareNames);
  const classes = [...new Set([...sorted(inTrain), ...sorted(inVal)])];
  const places = new Map(classes.map((name, label) => [name, label]));
  const split = (names: readonly (string | undefined)[]): Samples =>
    tagged.where((tag) => names[tag] !== undefined).relabelled((tag) => places.get(names[tag]!)!);
  const others = tags.filter((_, tag) => inTrain[tag] === undefined && inVal[tag] === undefined);
  const problem = `has images in no class folder of a split, which are left out: ${listSome(others.map((tag) => tag || './'))}`;
  return {
    classes,
    train: split(inTrain),
    val: split(inVal),
    ...(trainName !== undefined && isTestName(valName ?? '') && { isTest: true }),
    problems: others.length > 0 ? [{ file: root, problem }] : [],
  };
}

async function problemsOf(files: DataFiles, shards: Shards, scan: TarScan): Promise<Problem[]> {
  const { paths, stated } = shards;
  const problems = scan.shards.flatMap(({ pictures, leftOut }, at) => {
    const length = stated?.lengths[at] ?? pictures;
    const differs = `has ${counted(pictures, 'image')}, but ${stated?.file} gives it ${length}`;
    const own = length !== pictures ? [differs] : pictures === 0 ? ['holds no images'] : [];
    return [...own, ...leftOut].map((problem) => ({ file: paths[at]!, problem }));
  });
  const { folder } = splitPath(paths[0]!);
  if (scan.shards[0]!.isSealed && !findEntry(await files.list(folder), 'file', MANIFEST)) {
    const lost = "may not be whole, and lacks its classes' names and its order. Copy the rest of it";
    problems.unshift({ file: folder, problem: `holds shards of a pack without its ${MANIFEST}, so the pack ${lost}` });
  }
  return [...shards.problems, ...problems];
}

/** All the images are the training split, unless the tars hold folders for the splits. */
export async function readShards(files: DataFiles, shards: Shards): Promise<Dataset> {
  const { root, paths, labelField } = shards;
  const scan = await files.tars({ paths, labelField });
  const { tags, isLabelled } = scan;
  const placed = paths.map((path) => ({ path, size: Number.POSITIVE_INFINITY }));
  const tagged = decodeIndex(scan.index, root, placed, tags.length);
  if (tagged.length === 0 && !isLabelled)
    throw new UserError('invalid-data', `${root} holds no ${FORMAT_NAMES} images. Give tars that do.`);

  const isImageNetVal = !isLabelled && VALIDATION_PICTURE.test(splitPath(locate(tagged.at(0).file)!.inner).name);
  const labelled = isLabelled
    ? tagged.length > 0 && (await byLabels(files, shards, tags, tagged))
    : (byFolders(root, tags, tagged) ?? (isImageNetVal && (await labelValidationTar(files, paths[0]!, tagged))));
  if (!labelled) {
    const fields = labelField ?? LABEL_FIELDS.join(', ');
    const problem = `has images without labels. Each needs a .cls, a .json with one of the fields ${fields}, or a folder for its class`;
    throw new Unlabelled({ file: root, problem: isImageNetVal ? NO_LABELS : problem });
  }
  const [first, last] = [paths[0]!, paths.at(-1)!].map((path) => splitPath(path).name);
  const where = paths.length === 1 ? first : `${first} to ${last} (${paths.length})`;
  return {
    layout: `${isLabelled ? 'WebDataset samples' : 'class folders'} in ${where}`,
    root,
    ...labelled,
    problems: [...(await problemsOf(files, shards, scan)), ...labelled.problems],
  };
}
