// The RecordIO files or the lists in a folder that are its splits.

import { listSome, UserError } from '../../util/errors.ts';
import { PICTURE_NAME, type Row, rowsIn } from '../cells.ts';
import { type Entry, type Files, joinPath, listVisible, utf16In } from '../files.ts';
import { parseListLine } from '../lists/list-lines.ts';
import { bestNamed, isNamed, TRAIN_NAMES, VAL_NAMES } from '../splits.ts';
import { headerIn, tableIn } from '../tables/table.ts';
import { isLabelTitle, isPathTitle } from '../tables/titles.ts';

export const RECORD_FILE = /\.rec$/i;
export const TEXT_FILE = /\.(txt|lst|list|csv|tsv|jsonl|ndjson)$/i;

const HEAD_BYTES = 4096;
/** A folder with more text files than this keeps notes or boxes in them, and only those named as splits are opened. */
const MOST_OPENED = 20;

const isSplit = (entry: Entry): boolean => isNamed(entry, [...TRAIN_NAMES, ...VAL_NAMES]);

export function recordFiles(entries: readonly Entry[]): Entry[] {
  return entries.filter(({ kind, name }) => kind === 'file' && RECORD_FILE.test(name));
}

/** A competition's example of an answer has made-up labels. */
export function textFiles(entries: readonly Entry[]): Entry[] {
  const texts = entries.filter(
    ({ kind, name }) => kind === 'file' && TEXT_FILE.test(name) && !/submission/i.test(name),
  );
  return texts.length > MOST_OPENED ? texts.filter(isSplit).slice(0, MOST_OPENED) : texts;
}

/** The text files whose first rows pass a test. */
async function filesBeginning(
  files: Files,
  root: string,
  entries: readonly Entry[],
  passes: (rows: readonly Row[]) => boolean,
): Promise<Entry[]> {
  const passed: Entry[] = [];
  for (const entry of textFiles(entries)) {
    const path = joinPath(root, entry.name);
    const head = await files.read(path, { offset: 0, length: HEAD_BYTES }).catch((error: unknown) => {
      // Someone's notes among class folders need not be readable.
      if (isSplit(entry)) throw error;
      return new Uint8Array();
    });
    // The head may end within a letter, and what is wrong with a file is for reading it to say.
    const text = new TextDecoder(utf16In(head)).decode(head).replace(/[^\t\n\r -~]/g, '_');
    if (passes([...rowsIn(new TextEncoder().encode(text), path)])) passed.push(entry);
  }
  return passed;
}

/** The text files that plainly begin as a list of labelled images does. */
export function listFiles(files: Files, root: string, entries: readonly Entry[]): Promise<Entry[]> {
  return filesBeginning(files, root, entries, (rows) => {
    const titles = headerIn(rows)?.titles ?? [];
    const hasColumns = titles.some(isPathTitle) && titles.some(isLabelTitle);
    return rows.some(({ text }) => PICTURE_NAME.test(text) && (hasColumns || parseListLine(text)));
  });
}

/** Those, and any that may be one: its images have no extensions, or its columns have titles of their own. */
export function tableFiles(files: Files, root: string, entries: readonly Entry[]): Promise<Entry[]> {
  return filesBeginning(files, root, entries, (rows) => {
    const lines = rows.map(({ text }) => text).filter((text) => !text.startsWith('#'));
    // An id before an image's name, or before a number, is a column of a table that is kept in several files.
    const named = lines.filter((text) => /^[^\s,;]*[a-z][^\s,;]*([\s,;]+\d+)+$/i.test(text));
    return (
      tableIn(() => rows) !== undefined ||
      lines.some((text) => PICTURE_NAME.test(text) && parseListLine(text)) ||
      (2 * named.length > lines.length && !/^[\da-f-]{36}\s/.test(named[0]!))
    );
  }).then((found) => found.filter(({ name }) => !/^(classes|class_names|label_list|readme)\./i.test(name)));
}

/** Whether a folder has RecordIO files or lists, and so is more than a wrapping of the folders in it. */
export async function hasSplitFiles(files: Files, root: string): Promise<boolean> {
  const entries = await listVisible(files, root);
  return recordFiles(entries).length > 0 || (await tableFiles(files, root, entries)).length > 0;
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
  const named = bestNamed(entries, [...TRAIN_NAMES, 'trainval']);
  const train = named.length > 0 ? named : entries.filter((entry) => !isSplit(entry));
  const val = bestNamed(
    entries.filter((entry) => !train.includes(entry)),
    VAL_NAMES,
  );
  return { train: filesOfSplit(root, train, TRAIN_NAMES), val: filesOfSplit(root, val, VAL_NAMES) };
}
