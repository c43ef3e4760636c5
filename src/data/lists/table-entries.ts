// What the rows of a table say, by its columns.

import { UserError } from '../../util/errors.ts';
import { MOST_CLASSES } from '../../util/limits.ts';
import { excerpt, PICTURE_EXTENSION } from '../cells.ts';
import { tooManyClasses } from '../labels/class-names.ts';
import { knownValidationSynset } from '../labels/imagenet.ts';
import { type Columns, isYes, pathCandidates, splitIn, type TableColumn, titlesOf } from '../tables/columns.ts';
import type { Table, TableRow } from '../tables/table.ts';
import { withoutDevkitIds } from './devkit.ts';
import type { LineProblems } from './line-problems.ts';
import { ListEntries } from './list-entries.ts';
import { type Listed, listedCells, parseListLine } from './list-lines.ts';
import type { Locator } from './locate.ts';

/** What pandas, spreadsheets and databases write for an empty cell. */
const NO_VALUE = /^(|nan|null|#n\/a)$/i;

/** What keeps a spreadsheet from running a cell, in the tables that Tandem and others write. */
const AGAINST_FORMULAS = /^'(?=[-=+@＝＋－＠])/;

export interface TableEntries {
  readonly entries: ListEntries;
  /** The word for each entry's split, and its group, where the table has such columns. */
  readonly splits: readonly string[];
  readonly groups: readonly string[];
}

/** The likeliest column whose cells are images that are there, or undefined for none. */
export async function pathColumn(
  file: string,
  columns: readonly TableColumn[],
  locator: Locator,
): Promise<TableColumn | undefined> {
  for (const rivals of pathCandidates(columns)) {
    const present = new Map<string | undefined, TableColumn>();
    for (const column of rivals) {
      const paths = column.values.map((value) => value.replaceAll('\\', '/'));
      if (!(await locator.locate(paths))) continue;
      // Two columns may give one image, by its path and by its name.
      const name = paths[0]!.split('/').at(-1);
      if (!present.has(name)) present.set(name, column);
    }
    const found = [...present.values()];
    if (found.length === 1) return found[0];
    if (found.length > 1) {
      throw new UserError(
        'invalid-data',
        `${file} has several columns that name images: ${titlesOf(found)}. Call the one to use "path", and the others something else.`,
      );
    }
  }
  return undefined;
}

/** A row's image and label, or else what is wrong with it. */
function readRow(width: number, { path, labels, multiLabel }: Columns, row: TableRow): Listed | string {
  const { cells, text } = row;
  // A separator in a name that has no quotes shifts the cells. Of two, the end of the image's name tells them apart.
  if ((cells.length <= 1 && !(multiLabel && PICTURE_EXTENSION.test(text))) || cells.slice(width).some(Boolean))
    return (width === 2 && path.at === 0 && parseListLine(text)) || `${excerpt(text)} does not fit the columns`;
  const image = cells[path.at];
  if (!image) return `${excerpt(text)} names no image`;
  const marked = labels.length > 1 ? labels.filter(({ at }) => isYes(cells[at] ?? '')).map(({ title }) => title) : [];
  const isList = multiLabel ?? marked.length > 1;
  const cell =
    labels.length === 1 ? (cells[labels[0]!.at] ?? '') : isList ? JSON.stringify(marked) : marked.join(' + ');
  const label = NO_VALUE.test(cell) ? '' : cell.replace(AGAINST_FORMULAS, '');
  if (!label && !isList) return `${excerpt(image)} has no label`;
  return listedCells(image, label, isList) ?? `${excerpt(text)} has too long a path or label`;
}

export function tableEntries(file: string, table: Table, columns: Columns, leftOut: LineProblems): TableEntries {
  const [entries, splits, groups] = [new ListEntries(), [] as string[], [] as string[]];
  const { split, group } = columns;
  const known: Listed[] = [];
  const header = table.titles.join();
  for (const row of table.rows()) {
    // Tables that were joined end to end repeat their header.
    if (row.cells[0] === table.titles[0] && row.cells.join() === header) continue;
    const listed = readRow(table.titles.length, columns, row);
    const word = split && splitIn(split.title, row.cells[split.at] ?? '');
    if (typeof listed === 'string') {
      if (!row.text.startsWith('#')) leftOut.add(row.number, () => listed);
    } else if (split && !word) {
      leftOut.add(row.number, () => `${excerpt(row.cells[split.at] ?? '')} is none of train, val and test`);
    } else {
      entries.push(listed, row.number);
      if (entries.classNameCount > MOST_CLASSES) throw tooManyClasses(file);
      if (knownValidationSynset(listed.path)) known.push(listed);
      if (word) splits.push(word);
      if (group) groups.push(row.cells[group.at] ?? '');
    }
  }
  if (entries.length > 0) return { entries: withoutDevkitIds(file, entries, known), splits, groups };
  throw new UserError('invalid-data', `${file} lists no images with labels. Give each row an image and its label.`);
}
