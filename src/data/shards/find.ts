// Which tars make up which split: by timm's `_info.json`, by their names or folders, or by a brace pattern.

import { z } from 'zod';
import { listSome, UserError } from '../../util/errors.ts';
import { fitted, parseJson } from '../../util/json.ts';
import { PICTURE_EXTENSION } from '../cells.ts';
import type { Problem } from '../dataset.ts';
import { type Entry, entriesIfAny, type Files, findEntry, joinPath, listVisible, splitPath } from '../files.ts';
import { bestNamed, isNamed, isTestName, TRAIN_NAMES, VAL_NAMES } from '../splits.ts';
import type { TarSet } from './scan.ts';
import { COMPRESSED_TAR, TAR_FILE } from './tar.ts';

export interface Shards extends TarSet {
  /** The tar, the pattern or the folder. */
  readonly root: string;
  /** The folder of their own that they lie in, if any. A file of class names may be beside it. */
  readonly beside?: string;
  /** How many samples a file says that each has. */
  readonly stated?: { readonly file: string; readonly lengths: readonly number[] };
  /** Whether they are named as a test split. */
  readonly isTest?: boolean;
  readonly problems: readonly Problem[];
}

export interface ShardSplits {
  readonly train?: Shards;
  readonly val?: Shards;
}

/** timm's list of a folder's shards. */
export const INFO = '_info.json';
const IMAGENET_TAR = /^ILSVRC2012_img_(train|val)\.tar$/i;
/** ImageNet's other downloads, which often lie beside those two. */
const OTHER_IMAGENET_FILE = /^ILSVRC2012_(devkit|bbox|img_train_t3|img_test)/i;
const BRACES = /\{(?:(\d+)\.\.(\d+)|([^{}]*,[^{}]*))\}/;

const infoSchema = z.object({
  splits: z.record(
    z.string(),
    z.object({
      filenames: z.array(z.string()),
      shard_lengths: z.array(z.number()).nullish(),
      alt_label: z.string().nullish(),
    }),
  ),
});

export const isTarName = (name: string): boolean => TAR_FILE.test(name) || COMPRESSED_TAR.test(name);

/** Whether a folder has ImageNet as it is downloaded, with nothing unpacked that a list beside it could name. */
export function hasOnlyImageNetTars(entries: readonly Entry[]): boolean {
  const isUnpacked = ({ kind, name }: Entry): boolean =>
    kind === 'folder' ? !OTHER_IMAGENET_FILE.test(name) : PICTURE_EXTENSION.test(name);
  return entries.some(({ name }) => IMAGENET_TAR.test(name)) && !entries.some(isUnpacked);
}

/** A compressed tar counts, and so is refused by name, unless its plain form is there too. */
function tarsAmong(entries: readonly Entry[]): Entry[] {
  const tars = entries.filter(
    ({ kind, name }) => kind !== 'folder' && isTarName(name) && !OTHER_IMAGENET_FILE.test(name),
  );
  const names = new Set(tars.map(({ name }) => name));
  return tars.filter(({ name }) => TAR_FILE.test(name) || !names.has(name.replace(COMPRESSED_TAR, '.tar')));
}

/** A gap in the numbers of a series, such as an unfinished download leaves. */
function gapsIn(folder: string, names: readonly string[]): Problem[] {
  const series = new Map<string, number[]>();
  for (const name of names) {
    const [, start, number, end = ''] = /^(.*?)(\d{1,7})(-of-\d+)?\.tar$/i.exec(name) ?? [];
    if (number === undefined || /\d$/.test(start!)) continue;
    const key = `${start}/${end}`;
    if (!series.has(key)) series.set(key, []);
    series.get(key)!.push(Number(number));
  }
  return [...series].flatMap(([key, numbers]) => {
    numbers.sort((a, b) => a - b);
    const [start, end] = key.split('/');
    const gap = numbers.findIndex((number, at) => at > 0 && number > numbers[at - 1]! + 1);
    const stated = Number(end!.slice('-of-'.length));
    const what = gap > 0 ? `number ${numbers[gap - 1]! + 1}` : numbers.length < stated && `some of the ${stated}`;
    return what
      ? { file: folder, problem: `lacks ${what} of the shards ${start}*.tar. Check that all were copied` }
      : [];
  });
}

function shardsOf(folder: string, tars: readonly Entry[]): Shards | undefined {
  if (tars.length === 0) return undefined;
  const names = tars.map(({ name }) => name);
  const paths = names.map((name) => joinPath(folder, name));
  return { root: paths.length === 1 ? paths[0]! : folder, paths, problems: gapsIn(folder, names) };
}

/** Tells whether files exist, listing each folder once. */
function presence(files: Files): (path: string) => Promise<boolean> {
  const listed = new Map<string, Set<string>>();
  return async (path) => {
    const { folder, name } = splitPath(path);
    if (!listed.has(folder))
      listed.set(folder, new Set((await entriesIfAny(files, folder)).map((entry) => entry.name)));
    return listed.get(folder)!.has(name);
  };
}

/** A split none of whose shards is there was not wanted, as where only validation was downloaded. */
async function listedShards(files: Files, root: string, file: string): Promise<ShardSplits | undefined> {
  const data = fitted(infoSchema, parseJson(await files.read(file)));
  // An info.json may be about anything. To pass over timm's own would lose its splits and its field for the label.
  if (!data && splitPath(file).name !== INFO) return undefined;
  if (!data)
    throw new UserError(
      'invalid-data',
      `${file} is damaged, or is not timm's list of shards. Copy it again, or remove it.`,
    );
  const splits = Object.entries(data.splits).map(([name, split]) => ({ ...split, name }));
  const exists = presence(files);
  const choose = async (words: readonly string[]): Promise<Shards | undefined> => {
    const named = bestNamed(splits, words);
    const split = named.find(({ name }) => words.includes(name)) ?? named[0];
    const paths = split?.filenames.map((name) => joinPath(root, name)) ?? [];
    if (new Set(paths).size < paths.length)
      throw new UserError('invalid-data', `${file} lists a shard twice. Remove one.`);
    const missing: string[] = [];
    for (const path of paths) if (!(await exists(path))) missing.push(path);
    if (!split || missing.length === paths.length) return undefined;
    if (missing.length > 0) {
      throw new UserError(
        'invalid-data',
        `${file} lists shards that are missing: ${listSome(missing, 3)}. ` +
          "Download them, or name those that are there with a pattern such as 'train-{0000..0009}.tar'.",
      );
    }
    const stated = { file, lengths: split.shard_lengths ?? [] };
    return {
      root,
      paths,
      stated,
      isTest: isTestName(split.name),
      labelField: split.alt_label || undefined,
      problems: [],
    };
  };
  const [train, val] = [await choose(TRAIN_NAMES), await choose(VAL_NAMES)];
  return train || val ? { train, val } : undefined;
}

/** Undefined for a folder without tars in it or in its folders for the splits. */
export async function findShards(
  files: Files,
  root: string,
  entries: readonly Entry[],
): Promise<ShardSplits | undefined> {
  const info = findEntry(entries, 'file', INFO) ?? findEntry(entries, 'file', 'info.json');
  const listed = info && (await listedShards(files, root, joinPath(root, info.name)));
  if (listed) return listed;

  const tars = tarsAmong(entries);
  const inFolder = async (words: readonly string[]): Promise<Shards | undefined> => {
    const folders = entries.filter(({ kind }) => kind === 'folder');
    const folder = bestNamed(folders, words).map(({ name }) => joinPath(root, name))[0];
    const shards = folder && shardsOf(folder, tarsAmong(await listVisible(files, folder)));
    return shards ? { ...shards, beside: folder, isTest: isTestName(splitPath(folder).name) } : undefined;
  };
  const named = bestNamed(tars, TRAIN_NAMES);
  const others = tars.filter((tar) => !isNamed(tar, TRAIN_NAMES));
  const unnamed = others.filter((tar) => !isNamed(tar, VAL_NAMES));
  const train = shardsOf(root, named) ?? (await inFolder(TRAIN_NAMES)) ?? shardsOf(root, unnamed);
  const forVal = bestNamed(others, VAL_NAMES);
  const loose = shardsOf(root, forVal);
  const val = loose ? { ...loose, isTest: isTestName(forVal[0]!.name) } : await inFolder(VAL_NAMES);
  return train || val ? { train, val } : undefined;
}

export const isShardPattern = (path: string): boolean => isTarName(path) && BRACES.test(path);

/** One at a time, so that a range of any length ends at the first shard that is missing. */
function* expand(pattern: string): Generator<string, void> {
  const found = BRACES.exec(pattern);
  if (!found) return yield pattern;
  const [whole, first, last, choices] = found;
  const [before, after] = [pattern.slice(0, found.index), pattern.slice(found.index + whole.length)];
  const withChoice = (choice: string): Generator<string, void> => expand(before + choice + after);
  if (choices !== undefined) {
    for (const choice of choices.split(',')) yield* withChoice(choice);
    return;
  }
  const width = [first!, last!].some((end) => /^0\d/.test(end)) ? Math.max(first!.length, last!.length) : 0;
  const [low, high] = [Number(first), Number(last)].sort((a, b) => a - b);
  for (let number = low!; number <= high!; number++) yield* withChoice(String(number).padStart(width, '0'));
}

/** One tar, or those of a pattern such as `train-{000..146}.tar`. */
export async function namedShards(files: Files, pattern: string): Promise<Shards> {
  const exists = presence(files);
  if (!isShardPattern(pattern) || (await exists(pattern))) return { root: pattern, paths: [pattern], problems: [] };
  const paths = new Set<string>();
  for (const path of expand(pattern)) {
    if (!(await exists(path)))
      throw new UserError(
        'invalid-data',
        `${path} does not exist, but ${pattern} names it. Check the pattern, or copy that shard.`,
      );
    if (paths.has(path)) throw new UserError('invalid-data', `${pattern} names ${path} twice. Correct the pattern.`);
    paths.add(path);
  }
  return { root: pattern, paths: [...paths], problems: [] };
}
