// What a line of a list of pictures says.

import { isSeparator, PICTURE_NAME, trimCells, unquoted } from './cells.ts';
import { type Labels, summariseLabels } from './labels.ts';

export type Listed = { readonly path: string } & ({ readonly labels: Labels } | { readonly className: string });
export type ListEntry = Listed & { readonly line: number };

const LONGEST_PATH = 4096;
const NUMBER = /^[+-]?(\d+([.,]\d*)?|\.\d+)(e[+-]?\d+)?$|^nan$/i;
/** As in Kaggle's CSV, where boxes follow. The name may lack its extension. */
const PATH_AND_SYNSET = /^([^\s,;|]+)[\s,;|]+"?(n\d{8})(?=$|[\s",;|])/i;

function numberIn(cell: string): number | undefined {
  const text = unquoted(cell.trim());
  return NUMBER.test(text) ? Number(text.replace(',', '.')) : undefined;
}

function withLabels(path: string, values: readonly number[]): Listed {
  return { path, labels: summariseLabels(values.length, (index) => values[index]!) };
}

/** im2rec's form: a running number, the labels, the path. */
function numbersThenPath(text: string): Listed | undefined {
  const first = /^"?\d+"?( *[\t,;|]| )/.exec(text)?.[1]?.at(-1);
  if (first === undefined) return undefined;
  const cells = text.split(first);
  const values: number[] = [];
  let at = 1;
  for (; at < cells.length; at++) {
    const value = numberIn(cells[at]!);
    if (value !== undefined) values.push(value);
    else if (cells[at]!.trim() !== '') break;
  }
  const path = cells.slice(at).join(first);
  // "1 2 3.jpg 0" is a name with spaces, and its label.
  const nameEnd = PICTURE_NAME.exec(path);
  const endsWithPath = nameEnd ? nameEnd.index + nameEnd[0].length === path.length : first === '\t';
  return values.length > 0 && path !== '' && endsWithPath ? withLabels(path, values) : undefined;
}

/** Everyone else's form: the path, then its label. Only a picture's extension tells where a path with spaces ends. */
function pathThenLabel(text: string): Listed | undefined {
  let cut = text.length;
  while (cut > 0 && !isSeparator(text[cut - 1]!)) cut--;
  const [before, last] = [trimCells(text.slice(0, cut)), numberIn(text.slice(cut))];
  const nameEnd = PICTURE_NAME.exec(text);
  const endsName = /\.\w{3,4}"?$/.test(before) || !nameEnd;
  if (last !== undefined && before !== '' && endsName) return withLabels(before, [last]);
  if (!nameEnd) return undefined;
  const path = text.slice(0, nameEnd.index + nameEnd[0].length);
  const rest = trimCells(text.slice(path.length));
  if (rest === '') return undefined;
  const values = rest.split(text[path.length] === ',' ? /[\s,]+/ : /[\s;|]+/).map(numberIn);
  if (values.every((value) => value !== undefined)) return withLabels(path, values);
  // A further column may be the label as well as this one.
  const isOneCell = /^"[^"]*"$/.test(rest) || (values[0] === undefined && !/[\t,;|]/.test(rest));
  return isOneCell ? { path, className: unquoted(rest) } : undefined;
}

/** Undefined for a line that is not a picture with its label. */
export function parseListLine(text: string): Listed | undefined {
  const synset = PATH_AND_SYNSET.exec(text);
  const listed = synset
    ? { path: synset[1]!, className: synset[2]!.toLowerCase() }
    : (numbersThenPath(text) ?? pathThenLabel(text));
  if (!listed || listed.path.length > LONGEST_PATH) return undefined;
  return { ...listed, path: unquoted(listed.path.trim()).replaceAll('\\', '/') };
}
