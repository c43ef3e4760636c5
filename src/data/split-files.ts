// The RecordIO files or the lists in a folder that are its splits.

import { listSome, UserError } from '../errors.ts';
import { PICTURE_NAME } from './cells.ts';
import { type Entry, type Files, joinPath, listVisible } from './files.ts';
import { columnReader, parseListLine } from './list-lines.ts';
import { bestNamed, isNamed, TRAIN_NAMES, VAL_NAMES } from './splits.ts';

export const RECORD_FILE = /\.rec$/i;

const HEAD_BYTES = 4096;
/** A folder with more text files than this keeps notes or boxes in them, and only those named as splits are opened. */
const MOST_OPENED = 20;

const isSplit = (entry: Entry): boolean => isNamed(entry, [...TRAIN_NAMES, ...VAL_NAMES]);

export function recordFiles(entries: readonly Entry[]): Entry[] {
  return entries.filter(({ kind, name }) => kind === 'file' && RECORD_FILE.test(name));
}

/** The text files that begin as a list of labelled pictures does. */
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

function onlyOne(root: string, rivals: readonly Entry[], words: readonly string[]): string | undefined {
  const plain = rivals.filter(({ name }) => words.includes(name.toLowerCase().replace(/(_list)?\.\w+$/, '')));
  const chosen = plain.length === 1 ? plain : rivals;
  if (chosen.length <= 1) return chosen[0] && joinPath(root, chosen[0].name);
  throw new UserError(
    `${root} has several files that could be meant: ${listSome(chosen.map(({ name }) => name))}. ` +
      'Name one of them instead of the folder, or call the two to use train and val.',
  );
}

/** Where none is named as the training split, one that is named as no split at all stands for it. */
export function chooseSplits(root: string, entries: readonly Entry[]): { train?: string; val?: string } {
  const named = bestNamed(entries, TRAIN_NAMES);
  const train = named.length > 0 ? named : entries.filter((entry) => !isSplit(entry));
  const val = bestNamed(
    entries.filter((entry) => !train.includes(entry)),
    VAL_NAMES,
  );
  return { train: onlyOne(root, train, TRAIN_NAMES), val: onlyOne(root, val, VAL_NAMES) };
}
