// What a line of a list of images says.

import { isOverlong, LONGEST_CLASS_NAME } from '../../util/limits.ts';
import { isSeparator, PICTURE_NAME, trimCells, unquoted } from '../cells.ts';
import { type Labels, summariseLabels } from '../labels/labels.ts';

export type Listed = { readonly path: string } & ({ readonly labels: Labels } | { readonly className: string });
export type ListEntry = Listed & { readonly line: number };

const NUMBER = /^[+-]?(\d+([.,]\d*)?|\.\d+)(e[+-]?\d+)?$|^nan$/i;
/** As in Kaggle's CSV, where boxes follow. The name may lack its extension. */
const PATH_AND_SYNSET = /^([^\s,;|]+)[\s,;|]+"?(n\d{8})(?=$|[\s",;|])/i;

/** What nearly every line of a long list is. The other rules come to the same, more slowly. */
const PLAIN_LINE = /^([\w./-]{1,4000}\.[a-zA-Z]{3,4})[ \t,](\d+)$/;

function numberIn(cell: string): number | undefined {
  const text = unquoted(cell.trim());
  if (!NUMBER.test(text)) return undefined;
  return Number(text.includes(',') ? text.replace(',', '.') : text);
}

function withLabels(path: string, values: readonly number[]): Listed {
  return { path, labels: summariseLabels(values.length, (index) => values[index]!) };
}

/** im2rec's form: a running number, the labels, the path. */
function numbersThenPath(text: string): Listed | undefined {
  const first = /^"?\d+(?:\.0)?"?( *[\t,;|]| )/.exec(text)?.[1]?.at(-1);
  if (first === undefined) return undefined;
  const cells = text.split(first);
  const values: number[] = [];
  let at = 1;
  for (; at < cells.length; at++) {
    const value = numberIn(cells[at]!);
    if (value !== undefined) values.push(value);
    else if (first !== ' ' || cells[at] !== '') break;
  }
  const path = cells.slice(at).join(first);
  // A label is empty or is no number.
  if (path.includes('\t') || path.startsWith(first)) return undefined;
  // "1 2 3.jpg 0" is a name with spaces, and its label.
  const nameEnd = PICTURE_NAME.exec(path);
  const endsWithPath = nameEnd ? nameEnd.index + nameEnd[0].length === path.length : first === '\t';
  return values.length > 0 && path !== '' && endsWithPath ? withLabels(path, values) : undefined;
}

/** Everyone else's form: the path, then its label. Only an image's extension tells where a path with spaces ends. */
function pathThenLabel(text: string): Listed | undefined {
  let cut = text.length;
  while (cut > 0 && !isSeparator(text[cut - 1]!)) cut--;
  const [before, last] = [trimCells(text.slice(0, cut)), numberIn(text.slice(cut))];
  const endsWithLabel =
    last !== undefined && before !== '' && (/\.\w{3,4}"?$/.test(before) || !PICTURE_NAME.test(text));
  if (endsWithLabel) return withLabels(before, [last]);
  const nameEnd = PICTURE_NAME.exec(text);
  if (!nameEnd) return undefined;
  const path = text.slice(0, nameEnd.index + nameEnd[0].length);
  const rest = trimCells(text.slice(path.length));
  if (rest === '') return undefined;
  const separator = /^ *([\t,;|]?)/.exec(text.slice(path.length))?.[1] || / +/;
  const values = rest.split(separator).map(numberIn);
  if (values.every((value) => value !== undefined)) return withLabels(path, values);
  // A further column may be the label as well as this one.
  const isOneCell = /^"[^"]*"$/.test(rest) || !/[\t,;|]/.test(rest);
  return isOneCell ? { path, className: unquoted(rest) } : undefined;
}

function tidied(listed: Listed | undefined): Listed | undefined {
  if (!listed || ('className' in listed && listed.className.length > LONGEST_CLASS_NAME)) return undefined;
  const bare = unquoted(listed.path.trim());
  const path = bare.includes('\\') ? bare.replaceAll('\\', '/') : bare;
  if (isOverlong(path)) return undefined;
  return path === listed.path ? listed : { ...listed, path };
}

/** Undefined for a line that is not an image with its label. */
export function parseListLine(line: string): Listed | undefined {
  const plain = PLAIN_LINE.exec(line);
  if (plain && !isOverlong(plain[1]!)) return withLabels(plain[1]!, [Number(plain[2])]);
  const text = /^"[^"]*"$/.test(line) ? unquoted(line) : line;
  const synset = PATH_AND_SYNSET.exec(text);
  if (synset) return tidied({ path: synset[1]!, className: synset[2]!.toLowerCase() });
  return tidied(numbersThenPath(text) ?? pathThenLabel(text));
}

/** An entry from a table's two cells. Kaggle's boxes follow a synset. */
export function listedCells(path: string, label: string, isList: boolean): Listed | undefined {
  if (isList) {
    const listed = tidied({ path, className: '' });
    return listed && { ...listed, className: label };
  }
  const number = numberIn(label);
  const className = /^n\d{8}(?= )/.exec(label)?.[0] ?? label;
  return tidied(number === undefined ? { path, className } : withLabels(path, [number]));
}
