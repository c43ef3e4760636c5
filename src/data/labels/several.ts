// Several labels for one image, written as a list in one cell.

import { labelText } from '../cells.ts';
import { compareNames } from '../files.ts';
import { NO_LABEL } from '../samples.ts';
import type { Labelling } from './labels.ts';

/** As JSON and Python write one, or within an object as Label Studio does. */
const BRACKETS = /^(?:\{"\w+": ?)?\[(.*)\]\}?$/;
const ITEM = /"((?:[^"\\]|\\.)*)"|'((?:[^'\\]|\\.)*)'|([^\s,'"][^,]*)/g;

function itemsIn(list: string): string[] {
  return Array.from(list.matchAll(ITEM), ([, double, single, bare]) =>
    (double ?? single ?? bare!).replace(/\\u([\da-f]{4})|\\(.)/gi, (_, code?: string, plain = '') =>
      code ? String.fromCharCode(Number.parseInt(code, 16)) : plain,
    ),
  );
}

/** Whether lists are the rule among these different cells. One "apple pie" beside "apple" and "pie" is none. */
export function areLists(cells: readonly string[]): boolean {
  if (cells.some((cell) => itemsIn(BRACKETS.exec(cell)?.[1] ?? '').length > 1)) return true;
  const parts = new Map(cells.map((cell) => [cell, cell.split(/[|;,]/.test(cell) ? / *[|;,] */ : / +/)]));
  const ofOthers = cells.filter(
    (cell) => parts.get(cell)!.length > 1 && parts.get(cell)!.every((part) => parts.has(part)),
  );
  const isRule = 4 * ofOthers.length >= cells.length && ofOthers.length > 1;
  // Tags that never stand alone show by how few words make how many cells, of any length.
  const words = new Set([...parts.values()].flat());
  const lengths = new Set([...parts.values()].map(({ length }) => length));
  const areTags = 2 * words.size < cells.length && lengths.size > 2;
  return isRule || areTags || ofOthers.some((cell) => /[|;,]/.test(cell));
}

/** One form holds for all the cells, so that a label may have spaces where something else separates them. */
function splitterFor(cells: readonly string[]): (cell: string) => string[] {
  if (cells.some((cell) => BRACKETS.test(cell)))
    return (cell) => (BRACKETS.test(cell) ? itemsIn(BRACKETS.exec(cell)![1]!) : [cell]);
  const separator = [...'|;,'].find((each) => cells.some((cell) => cell.includes(each))) ?? ' ';
  return (cell) => cell.split(separator);
}

/** `cells` are the different ones among the images'. `known` are classes even if no image has them. */
export function labelSetsOf(
  cells: readonly string[],
  length: number,
  cellAt: (at: number) => string,
  known: readonly string[] = [],
): Labelling {
  const split = splitterFor(cells);
  const named = cells.map((cell) => new Set(split(cell).flatMap((name) => labelText(name).trim() || [])));
  const classes = [...new Set([...known, ...named.flatMap((names) => [...names])])].sort(compareNames);
  const numbers = new Map(classes.map((name, label) => [name, label]));
  const byCell = new Map(
    cells.map((cell, at) => [cell, Array.from(named[at]!, (name) => numbers.get(name)!).sort((a, b) => a - b)]),
  );
  const sets = Array.from({ length }, (_, at) => byCell.get(cellAt(at))!);
  const counts = new Uint32Array(classes.length);
  for (const set of sets) for (const label of set) counts[label]!++;
  const rarest = (set: readonly number[]): number =>
    set.reduce((least, label) => (counts[label]! < counts[least]! ? label : least), set[0] ?? NO_LABEL);
  return { classes, labels: Int32Array.from(sets, rarest), multi: { classCount: classes.length, sets }, problems: [] };
}
