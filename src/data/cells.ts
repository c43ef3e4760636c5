// Lines of text as scripts, people and spreadsheets write them.

import { EXTENSIONS } from '../augment/picture.ts';
import { type Files, type Line, linesIn } from './files.ts';

/** These are taken without being opened, which keeps a scan quick. Decoding goes by content all the same. */
export const PICTURE_EXTENSION = new RegExp(`\\.(${EXTENSIONS})$`, 'i');
/** The end of an image's name, anywhere in a line. */
export const PICTURE_NAME = new RegExp(`\\.(?:${EXTENSIONS})"?(?=$|[\\s,;|])`, 'i');

const SEPARATOR = /[\s,;|]/;

/** Digits and letters are told without the pattern, which is slow for millions of lines. */
export function isSeparator(character: string): boolean {
  const code = character.charCodeAt(0);
  return (code < 0x30 || code === 0x3b || code > 0x7a) && SEPARATOR.test(character);
}

/** Without the separators at either end, which are a spreadsheet's empty cells. */
export function trimCells(text: string): string {
  let [start, end] = [0, text.length];
  while (start < end && isSeparator(text[start]!)) start++;
  while (start < end && isSeparator(text[end - 1]!)) end--;
  return text.slice(start, end);
}

export function unquoted(cell: string): string {
  return cell[0] === '"' && /^".*"$/.test(cell) ? cell.slice(1, -1).replaceAll('""', '"').trim() : cell;
}

export interface Row extends Line {
  /** `text` with its empty cells. */
  readonly whole: string;
}

/** The lines that have a cell with something in it. */
export function* rowsIn(bytes: Uint8Array, path: string): Generator<Row, void> {
  for (const { untrimmed: whole, number } of linesIn(bytes, path)) {
    const text = trimCells(whole);
    if (text !== '' && !(text.length === 4 && text.toLowerCase() === 'sep=')) yield { text, whole, number };
  }
}

/** They can be gone through once. */
export async function readRows(files: Files, path: string): Promise<Iterable<Row>> {
  return rowsIn(await files.read(path), path);
}

/** A separator within quotes is part of its cell. A quote in the middle of a cell, as in 5" wide, opens nothing. */
export function cellsOf(text: string, separator: string): string[] {
  if (!text.includes('"')) return text.split(separator).map((cell) => cell.trim());
  const cells: string[] = [];
  let isOpen = false;
  for (const piece of text.split(separator)) {
    const hasOddQuotes = piece.split('"').length % 2 === 0;
    if (isOpen) cells[cells.length - 1] += separator + piece;
    else cells.push(piece);
    if (hasOddQuotes) isOpen = !isOpen && piece.trimStart().startsWith('"');
  }
  return cells.map((cell) => unquoted(cell.trim()));
}

/** A label as it counts: in one Unicode form, and with a plain space for a no-break one. */
export const labelText = (text: string): string => text.normalize().replace(/[\u00a0\u2007\u202f]/g, ' ');

/** The start of a line, for a message. */
export function excerpt(text: string): string {
  return JSON.stringify(text.length > 60 ? `${text.slice(0, 60)}…` : text);
}
