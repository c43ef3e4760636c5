// Lines of text as scripts, people and spreadsheets write them.

import { type Files, type Line, readLines } from './files.ts';

const EXTENSIONS = 'jpe?g|jfif|png|webp|gif|bmp';

/** These are taken without being opened, which keeps a scan quick. Decoding goes by content all the same. */
export const PICTURE_EXTENSION = new RegExp(`\\.(${EXTENSIONS})$`, 'i');
/** The end of a picture's name, anywhere in a line. */
export const PICTURE_NAME = new RegExp(`\\.(?:${EXTENSIONS})"?(?=$|[\\s,;|])`, 'i');

export const isSeparator = (character: string): boolean => /[\s,;|]/.test(character);

/** Without the separators at either end, which are a spreadsheet's empty cells. */
export function trimCells(text: string): string {
  let [start, end] = [0, text.length];
  while (start < end && isSeparator(text[start]!)) start++;
  while (start < end && isSeparator(text[end - 1]!)) end--;
  return text.slice(start, end);
}

export function unquoted(cell: string): string {
  return /^".*"$/.test(cell) ? cell.slice(1, -1).replaceAll('""', '"').trim() : cell;
}

export interface Row extends Line {
  /** `text` with its empty cells. */
  readonly whole: string;
}

/** The lines that have a cell with something in it. */
export async function readRows(files: Files, path: string): Promise<Row[]> {
  const lines = await readLines(files, path);
  return lines
    .map(({ text, number }) => ({ text: trimCells(text), whole: text, number }))
    .filter(({ text }) => text !== '' && !/^sep=$/i.test(text));
}

/** A separator within quotes is part of its cell. */
export function cellsOf(text: string, separator: string): string[] {
  const cells = [''];
  for (const [at, piece] of text.split('"').entries()) {
    const [first, ...more] = at % 2 === 0 ? piece.split(separator) : [`"${piece}"`];
    cells[cells.length - 1] += first!;
    for (const cell of more) cells.push(cell);
  }
  return cells.map((cell) => unquoted(cell.trim()));
}

/** The start of a line, for a message. */
export function excerpt(text: string): string {
  return JSON.stringify(text.length > 60 ? `${text.slice(0, 60)}…` : text);
}
