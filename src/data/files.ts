import { UserError } from '../util/errors.ts';
import { isWindows } from '../util/platform.ts';
import { partsOf } from './paths.ts';

export type Entry =
  | { readonly kind: 'file'; readonly name: string }
  /** Two entries that lead to one folder have one identity. */
  | { readonly kind: 'folder'; readonly name: string; readonly identity: string }
  | { readonly kind: 'unusable'; readonly name: string; readonly reason: string };

export interface ByteRange {
  readonly offset: number;
  readonly length: number;
}

/** What a runtime supplies for reading data. Paths are joined with `/`. Failures are `UserError`s that name the path. */
export interface Files {
  list(folder: string): Promise<Entry[]>;
  /** The whole file, or as much of a range as it has. */
  read(path: string, range?: ByteRange): Promise<Uint8Array>;
}

/** A drive, or a network share. */
const WINDOWS_ROOT = /^(?:[a-z]:|\/\/[^/]+\/[^/]+)\//i;

/** What an absolute path begins with, through its slash. Empty for a relative one. */
export function rootOf(path: string): string {
  return (isWindows() && WINDOWS_ROOT.exec(path)?.[0]) || (path.startsWith('/') ? '/' : '');
}

/** A path that a user typed, as `Files` has them: with `/` between its names, and none after the last. */
export function dataPath(typed: string): string {
  const path = isWindows() ? typed.replaceAll('\\', '/') : typed;
  const root = rootOf(path);
  return root + path.slice(root.length).replace(/\/+$/, '');
}

/** `prefix` is what comes before the name: nothing, or the folder and a slash. */
export function splitPath(path: string): { folder: string; prefix: string; name: string } {
  const [prefix, name] = partsOf(path);
  return { folder: prefix === rootOf(prefix) ? prefix || '.' : prefix.slice(0, -1), prefix, name };
}

export function joinPath(folder: string, path: string): string {
  if (path === '') return folder;
  return folder === '.' || rootOf(path) ? path : folder.endsWith('/') ? folder + path : `${folder}/${path}`;
}

/** What operating systems and archivers leave in folders. */
const CLUTTER = /^(\..*|__MACOSX|Icon\r|Thumbs\.db|desktop\.ini|@eaDir|\$RECYCLE\.BIN)$/i;

export const isClutter = (name: string): boolean => CLUTTER.test(name);

const BEYOND_ASCII = /[^\0-\x7f]/;

/** JavaScript compares UTF-16's units, in which an emoji comes before some letters that its code point comes after. */
function sortKey(name: string): string {
  return BEYOND_ASCII.test(name) ? name.normalize().replace(/[\ud800-\udbff]/g, '\uffff$&') : name;
}

const compareUnits = (a: string, b: string): number => (a < b ? -1 : a > b ? 1 : 0);

/** Orders names as Python's `sorted` does, whatever the locale. The Unicode form only settles a tie. */
export function compareNames(a: string, b: string): number {
  return compareUnits(sortKey(a), sortKey(b)) || compareUnits(a, b);
}

/** A folder's entries in a fixed order, without hidden files and clutter. `isWanted` spares sorting the others. */
export async function listVisible(
  files: Files,
  folder: string,
  isWanted: (entry: Entry) => boolean = () => true,
): Promise<Entry[]> {
  const entries = await files.list(folder);
  return entries
    .filter((entry) => isWanted(entry) && !isClutter(entry.name))
    .sort((a, b) => compareNames(a.name, b.name));
}

/** Nothing for a folder that is missing or cannot be opened. */
export function entriesIfAny(files: Files, folder: string, isWanted?: (entry: Entry) => boolean): Promise<Entry[]> {
  return listVisible(files, folder, isWanted).catch((error: unknown) =>
    error instanceof UserError ? [] : Promise.reject(error),
  );
}

/** `name` is in lower case, and matches any. */
export function findEntry(entries: readonly Entry[], kind: Entry['kind'], name: string): Entry | undefined {
  return entries.find((entry) => entry.kind === kind && entry.name.toLowerCase() === name);
}

export function decodeText(bytes: Uint8Array, path: string): string {
  try {
    return new TextDecoder('utf-8', { fatal: true }).decode(bytes);
  } catch {
    throw new UserError('invalid-data', `${path} is not UTF-8 text. Save it again with the UTF-8 encoding.`);
  }
}

/** Excel's "Unicode text" is UTF-16, and begins with a mark that says so. */
export function utf16In([first, second]: Uint8Array): string | undefined {
  return first === 0xff && second === 0xfe ? 'utf-16le' : first === 0xfe && second === 0xff ? 'utf-16be' : undefined;
}

/** Excel's plain CSV is Windows-1252: beyond ASCII, nothing in it is valid UTF-8. Damaged UTF-8 has some that is. */
function decodeLines(bytes: Uint8Array, path: string): string {
  const text = new TextDecoder().decode(bytes);
  if (!text.includes('\ufffd')) return text;
  if (/[^\0-\x7f\ufffd]/.test(text)) return decodeText(bytes, path);
  // Unless it streams, Node 20 takes this encoding for Latin-1.
  return new TextDecoder('windows-1252').decode(bytes, { stream: true });
}

export interface Line {
  readonly text: string;
  readonly number: number;
}

/** A large file is decoded a piece at a time, since it may hold more than a string can. */
const PIECE_BYTES = { usual: 2 ** 16, most: 2 ** 24 };
/** Normalising a name takes time by the square of their number. The first test is the quicker. */
const hasPiledAccents = (text: string): boolean => /[\u0300-\uffff]{100}/.test(text) && /\p{M}{100}/u.test(text);
const [CR, LF] = [13, 10];

/** The end of the line that goes on at `from`, with its line ending. */
function endOfLine(bytes: Uint8Array, from: number): number {
  const limit = Math.min(bytes.length, from + PIECE_BYTES.most);
  let at = from;
  while (at < limit && bytes[at] !== CR && bytes[at] !== LF) at++;
  return Math.min(bytes.length, at + (bytes[at] === CR && bytes[at + 1] === LF ? 2 : 1));
}

/** The lines that hold something, trimmed. They keep their Unicode form, which may tell two files apart. */
export function* linesIn(file: Uint8Array, path: string): Generator<Line & { untrimmed: string }, void> {
  const wide = utf16In(file);
  const bytes = wide ? new TextEncoder().encode(new TextDecoder(wide).decode(file)) : file;
  for (let start = 0, number = 1; start < bytes.length; ) {
    const end = endOfLine(bytes, start + PIECE_BYTES.usual);
    if (end - start > PIECE_BYTES.most) {
      throw new UserError('invalid-data', `${path} has a line of more than 16 MiB. Check that it is the right file.`);
    }
    const piece = decodeLines(bytes.subarray(start, end), path);
    if (hasPiledAccents(piece)) {
      throw new UserError(
        'invalid-data',
        `${path} has a letter with 100 accents or more. Check that it is the right file.`,
      );
    }
    const lines = piece.split(/\r\n?|\n/);
    for (let at = 0; at < lines.length; at++) {
      const text = lines[at]!.trim();
      if (text !== '') yield { text, number: number + at, untrimmed: lines[at]! };
    }
    number += lines.length - 1;
    start = end;
  }
}
