// Which of a table's columns names images, which holds the label and which the split.

import { listSome, UserError } from '../../util/errors.ts';
import { option, say } from '../../util/wording.ts';
import { PICTURE_EXTENSION } from '../cells.ts';
import type { DataOptions } from '../dataset.ts';
import { areLists } from '../labels/several.ts';
import { isMaskName, splitWordOf } from '../splits.ts';
import type { Table } from './table.ts';
import { isBookkeeping, isLabelTitle, isPathTitle, isSplitTitle, labelRank, pathRank, titleKey } from './titles.ts';

export interface TableColumn {
  readonly at: number;
  readonly title: string;
  /** In the table's sample. */
  readonly cells: readonly string[];
  /** The different ones among those, without the empty one. */
  readonly values: readonly string[];
}

export interface ColumnOptions extends Pick<DataOptions, 'labelColumn' | 'multiLabel' | 'splitColumn' | 'group'> {
  /** The titles of the training table's labels, where this one is for validation. */
  readonly trainedOn?: readonly string[];
  readonly isTest?: boolean;
}

export interface Columns {
  readonly path: TableColumn;
  /** Where there are several, each is a class, and says yes or no. */
  readonly labels: readonly TableColumn[];
  /** As stated, or true if the table's sample shows it. */
  readonly multiLabel?: boolean;
  readonly split?: TableColumn;
  readonly group?: TableColumn;
  /** One that is called a split, but whose values name none. */
  readonly oddSplit?: TableColumn;
}

/** As a competition's table of test images is. */
export class NoLabelColumn extends UserError {}

export function columnsOf({ titles, sample }: Table): TableColumn[] {
  return titles.map((title, at) => {
    const cells = sample.map((row) => row.cells[at] ?? '');
    return { at, title, cells, values: [...new Set(cells)].filter(Boolean) };
  });
}

export const titlesOf = (columns: readonly TableColumn[]): string =>
  listSome(
    columns.map(({ title }) => JSON.stringify(title)),
    20,
  );

const hasImageNames = ({ values }: TableColumn): boolean =>
  2 * values.filter((value) => PICTURE_EXTENSION.test(value)).length > values.length;

const mostlyDiffer = ({ values, cells }: TableColumn): boolean => values.length > 0.9 * cells.length;

/** The columns that may name images, in groups of equally likely ones, the likeliest first. */
export function pathCandidates(columns: readonly TableColumn[]): TableColumn[][] {
  const rankOf = (column: TableColumn): number =>
    (isMaskName(column.title) ? 100 : hasImageNames(column) ? 0 : 10) + Math.min(9, pathRank(column.title));
  const candidates = columns.filter(
    (column) =>
      hasImageNames(column) || (!isLabelTitle(column.title) && (isPathTitle(column.title) || mostlyDiffer(column))),
  );
  const ranks = [...new Set(candidates.map(rankOf))].sort((a, b) => a - b);
  return ranks.map((rank) => candidates.filter((column) => rankOf(column) === rank));
}

export const isYes = (cell: string): boolean => /^(1([.,]0*)?|true|yes)$/i.test(cell);
const isYesOrNo = (cell: string): boolean => isYes(cell) || /^(0([.,]0*)?|false|no)$/i.test(cell);

/** CelebA writes -1 for no. Beside a 0 it means something else, such as "uncertain". */
const isFlag = ({ values }: TableColumn): boolean =>
  values.every(isYesOrNo) || values.every((value) => /^-?1$/.test(value));

/** For each row of the sample, how many of these columns say yes. */
const marksIn = (flags: readonly TableColumn[]): number[] =>
  flags[0]?.cells.map((_, at) => flags.filter(({ cells }) => isYes(cells[at]!)).length) ?? [];

function showsSeveral(labels: readonly TableColumn[]): boolean {
  if (labels.length > 1) return marksIn(labels).some((count) => count > 1);
  // Kaggle's boxes follow a synset.
  return areLists(labels[0]!.values.filter((value) => !/^n\d{8} \d/.test(value)));
}

/** The split that a cell names. Under a title such as `is_valid`, it says yes or no. */
export function splitIn(title: string, cell: string): string | undefined {
  if (!isYesOrNo(cell)) return splitWordOf(cell);
  const asked = /^is(train|val|test)|^(train)testsplit$/.exec(titleKey(title))?.slice(1).join('');
  return asked && (isYes(cell) ? asked : asked === 'train' ? 'test' : 'train');
}

/** Under any title if all its values name splits. Under a split's title, one will do. */
function namesSplits({ title, values }: TableColumn): boolean {
  const namesOne = (cell: string): boolean => splitIn(title, cell) !== undefined;
  if (isSplitTitle(title)) return values.some(namesOne);
  return values.length > 0 && values.every(namesOne);
}

/** Whether the two sort the rows alike, as a class's name and its number do. */
function areAlike(a: TableColumn, b: TableColumn): boolean {
  const pairs = new Set(a.cells.flatMap((cell, at) => (cell && b.cells[at] ? `${cell}\n${b.cells[at]}` : [])));
  return pairs.size === a.values.length && pairs.size === b.values.length;
}

function onlyOne(file: string, rivals: readonly TableColumn[], role: 'label' | 'split'): TableColumn | undefined {
  if (rivals.every((rival) => rival === rivals[0] || areAlike(rival, rivals[0]!))) return rivals[0];
  throw new UserError(
    'invalid-data',
    say`${file} has several columns that could be the ${role}: ${titlesOf(rivals)}. Name one with ${option(`${role}Column`)}${rivals.filter(isFlag).length > 1 && role === 'label' ? ', or several 0/1 columns with commas between them' : ''}.`,
  );
}

function labelsAmong(
  file: string,
  columns: readonly TableColumn[],
  { trainedOn, isTest }: ColumnOptions,
): TableColumn[] {
  const filled = columns.filter(({ values }) => values.length > 0);
  const others = filled.filter(({ title }) => !isBookkeeping(title));
  const flags = others.filter(isFlag);
  const isOneHot = flags.length > 1 && marksIn(flags).every((count) => count === 1);
  const best = Math.min(...filled.map(({ title }) => labelRank(title)));
  const titled = filled.filter(({ title }) => isLabelTitle(title) && labelRank(title) === best);
  // One of the classes may be called "target".
  if (titled.length > 0 && !(isOneHot && flags.length > 2 && flags.includes(titled[0]!)))
    return [onlyOne(file, titled, 'label')!];
  if (flags.length > 1 && (flags.length === others.length || (isOneHot && flags.length > 2))) return flags;
  // A competition's test table has the training table's columns, but for the label.
  if (trainedOn && isTest) return [];
  const mayBeClasses = (column: TableColumn): boolean =>
    column.values.length > 1 && !mostlyDiffer(column) && !column.values.some((value) => /^-?\d*\.\d*[1-9]/.test(value));
  const likely = others.filter(mayBeClasses);
  // Numbers beside many flags are grades or summaries of them. Words beside flags may well be the label.
  const rivals = likely.filter((column) => !flags.includes(column));
  const areNumbers = rivals.every(({ values }) => values.every((value) => /^\d+$/.test(value)));
  if (flags.length > Math.max(2, rivals.length) && areNumbers && showsSeveral(flags)) return flags;
  const label = onlyOne(file, likely.length > 0 ? likely : others, 'label');
  return label ? [label] : [];
}

export function chooseColumns(
  file: string,
  columns: readonly TableColumn[],
  path: TableColumn,
  options: ColumnOptions,
): Columns {
  const called = (title?: string): TableColumn | undefined =>
    columns.find((column) => column.title === title) ??
    columns.find((column) => title !== undefined && titleKey(column.title) === titleKey(title));
  const missing = (name: 'labelColumn' | 'splitColumn') =>
    say`${file} has no column "${options[name]!}". Give ${option(name)} one of ${titlesOf(columns)}.`;
  const [named, namedSplit, group] = [options.labelColumn, options.splitColumn, options.group].map(called);
  const listed = named ? [named] : (options.labelColumn?.split(',').map((title) => called(title.trim())) ?? []);
  if (!listed.every((column) => column !== undefined))
    throw new NoLabelColumn('invalid-option', missing('labelColumn'));
  const odd = listed.length > 1 && listed.find((column) => !isFlag(column));
  if (odd)
    throw new UserError(
      'invalid-data',
      say`${file} has ${listSome(odd.values)} under "${odd.title}". Each of several columns in ${option('labelColumn')} must hold 0 or 1.`,
    );
  if (options.splitColumn !== undefined && !namedSplit) throw new UserError('invalid-option', missing('splitColumn'));
  if (namedSplit && !namedSplit.values.some((value) => splitIn(namedSplit.title, value))) {
    throw new UserError(
      'invalid-data',
      `${file} has ${listSome(namedSplit.values)} under "${namedSplit.title}". Write train, val or test there.`,
    );
  }
  const known = options.trainedOn?.map(called) ?? [];
  const given = listed.length === 0 && known.every((column) => column !== undefined) ? known : listed;
  const free = columns.filter((column) => ![path, ...given, namedSplit, group].includes(column));
  // The only column there is may be the label, with a class called train.
  const splits = free.filter(
    (column) =>
      namesSplits(column) && (isSplitTitle(column.title) || (!isLabelTitle(column.title) && columns.length > 2)),
  );
  const titledSplits = splits.filter(({ title }) => isSplitTitle(title));
  const split = namedSplit ?? onlyOne(file, titledSplits.length > 0 ? titledSplits : splits, 'split');
  const rest = free.filter((column) => !splits.includes(column) && !hasImageNames(column));
  const labels = given.length > 0 ? given : labelsAmong(file, rest, options);
  if (labels.length === 0) {
    throw new NoLabelColumn(
      'invalid-data',
      say`${file} has no labels among its columns, ${titlesOf(columns)}. Add them, or name their column with ${option('labelColumn')}.`,
    );
  }
  const oddSplit = rest.find((column) => !split && isSplitTitle(column.title) && !labels.includes(column));
  const multiLabel =
    options.multiLabel ?? (showsSeveral(labels) || (listed.length > 1 && marksIn(labels).includes(0)) || undefined);
  return { path, labels, multiLabel, split, group, oddSplit };
}
