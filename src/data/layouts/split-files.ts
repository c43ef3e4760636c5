// The RecordIO files or the lists in a folder that are its splits.

import { listSome, UserError } from '../../util/errors.ts';
import { PICTURE_NAME } from '../cells.ts';
import { type Entry, type Files, joinPath, listVisible } from '../files.ts';
import { columnReader, parseListLine } from '../lists/list-lines.ts';
import { bestNamed, isNamed, TRAIN_NAMES, VAL_NAMES } from '../splits.ts';

export const RECORD_FILE = /\.rec$/i;

const HEAD_BYTES = 4096;
/** A folder with more text files than this keeps notes or boxes in them, and only those named as splits are opened. */
const MOST_OPENED = 20;

const isSplit = (entry: Entry): boolean => isNamed(entry, [...TRAIN_NAMES, ...VAL_NAMES]);

export function recordFiles(entries: readonly Entry[]): Entry[] {
  return entries.filter(({ kind, name }) => kind === 'file' && RECORD_FILE.test(name));
}

/** The text files that begin as a list of labelled images does. */
export async function listFiles(files: Files, root: string, entries: readonly Entry[]): Promise<Entry[]> {
  const texts = entries.filter(({ kind, name }) => kind === 'file' && /\.(txt|lst|list|csv|tsv)$/i.test(name));
  const lists: Entry[] = [];
  for (const entry of texts.length > MOST_OPENED ? texts.filter(isSplit).slice(0, MOST_OPENED) : texts) {
    const head = await files
      .read(joinPath(root, entry.name), { offset: 0, length: HEAD_BYTES })
      .catch((error: unknown) => {
        // Someone's notes among class folders need not be readable.
        if (isSplit(entry)) throw error;
        return new Uint8Array();
      });
    // Without its zeros, UTF-16 is recognised too, and reading it then says how to save it.
    const lines = new TextDecoder('utf-8', { fatal: false }).decode(head.filter(Boolean)).split(/[\r\n]+/);
    const hasColumns = lines.some((line) => columnReader(line));
    if (lines.some((line) => PICTURE_NAME.test(line) && (hasColumns || parseListLine(line.trim())))) lists.push(entry);
  }
  return lists;
}

/** Whether a folder has RecordIO files or lists, and so is more than a wrapping of the folders in it. */
export async function hasSplitFiles(files: Files, root: string): Promise<boolean> {
  const entries = await listVisible(files, root);
  return recordFiles(entries).length > 0 || (await listFiles(files, root, entries)).length > 0;
}

/** im2rec's --chunks writes train_0.rec and on, or pets_0_train.rec. Folds are numbered too, but overlap. */
const CHUNK = /^(?!.*fold)(.*[_-])(\d+)((?:[_-]\D+)?\.rec)$/i;

/** In their order, if they differ only by a number that counts from 0 or 1. */
function asChunks(entries: readonly Entry[]): Entry[] | undefined {
  const numberOf = ({ name }: Entry): number => Number(CHUNK.exec(name)?.[2]);
  const sorted = entries.toSorted((a, b) => numberOf(a) - numberOf(b));
  const first = Math.min(1, numberOf(sorted[0]!));
  const isSeries = new Set(entries.map(({ name }) => name.replace(CHUNK, '$1/$3'))).size === 1;
  return isSeries && sorted.every((entry, at) => numberOf(entry) === first + at) ? sorted : undefined;
}

/** One file or the chunks of one, or undefined for none. */
function filesOfSplit(root: string, rivals: readonly Entry[], words: readonly string[]): string[] | undefined {
  if (rivals.length === 0) return undefined;
  const plain = rivals.filter(({ name }) => words.includes(name.toLowerCase().replace(/(_list)?\.\w+$/, '')));
  const chosen = plain.length === 1 ? plain : rivals;
  const meant = chosen.length === 1 ? chosen : asChunks(chosen);
  if (meant) return meant.map(({ name }) => joinPath(root, name));
  throw new UserError(
    'invalid-data',
    `${root} has several files that could be meant: ${listSome(chosen.map(({ name }) => name))}. ` +
      'Name one of them instead of the folder, or call the two to use train and val.',
  );
}

/** Where none is named as the training split, one that is named as no split at all stands for it. */
export function chooseSplits(root: string, entries: readonly Entry[]): { train?: string[]; val?: string[] } {
  const named = bestNamed(entries, TRAIN_NAMES);
  const train = named.length > 0 ? named : entries.filter((entry) => !isSplit(entry));
  const val = bestNamed(
    entries.filter((entry) => !train.includes(entry)),
    VAL_NAMES,
  );
  return { train: filesOfSplit(root, train, TRAIN_NAMES), val: filesOfSplit(root, val, VAL_NAMES) };
}
