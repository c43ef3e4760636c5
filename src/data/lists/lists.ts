// A list or a table of images and their labels as a data set.

import { listSome, UserError } from '../../util/errors.ts';
import { MOST_CLASSES } from '../../util/limits.ts';
import { excerpt, PICTURE_NAME, type Row, rowsIn } from '../cells.ts';
import { Column } from '../column.ts';
import type { DataOptions, Dataset } from '../dataset.ts';
import { type Files, joinPath, splitPath } from '../files.ts';
import { tooManyClasses } from '../labels/class-names.ts';
import { knownValidationSynset } from '../labels/imagenet.ts';
import { asSynsets, misnumbering } from '../labels/numbering.ts';
import { Samples } from '../samples.ts';
import { isTestName, TRAIN_NAMES, VAL_NAMES } from '../splits.ts';
import {
  type ColumnOptions,
  type Columns,
  chooseColumns,
  columnsOf,
  pathCandidates,
  titlesOf,
} from '../tables/columns.ts';
import { numberedTable, type Table, tableIn } from '../tables/table.ts';
import { devkitEntries, withoutDevkitIds } from './devkit.ts';
import { LineProblems } from './line-problems.ts';
import { ListEntries } from './list-entries.ts';
import { labelsOf } from './list-labels.ts';
import { type Listed, parseListLine } from './list-lines.ts';
import { type Found, findAt, Locator } from './locate.ts';
import { pathColumn, type TableEntries, tableEntries } from './table-entries.ts';

const FORM = "an image's path and its label, such as cats/1.jpg 0";

export interface ListOptions extends DataOptions, ColumnOptions {
  /** Further folders that its paths may start from. */
  readonly otherRoots?: readonly string[];
  /** Its rows, where they are not simply the file's. */
  readonly table?: Table;
}

export interface ListedData extends Dataset {
  /** The titles of the label's columns, if it is a table. */
  readonly labelTitles?: readonly string[];
}

interface Content extends TableEntries {
  readonly columns?: Columns;
}

function parseList(path: string, rows: Iterable<Row>, leftOut: LineProblems): ListEntries {
  const entries = new ListEntries();
  const known: Listed[] = [];
  const fault = ({ text }: Row): string => `${excerpt(text)} is not ${FORM}`;
  let firstOdd: Row | undefined;
  for (const row of rows) {
    const { text, number } = row;
    const listed = text.startsWith('# ') ? undefined : parseListLine(text);
    if (listed) {
      entries.push(listed, number);
      if (entries.classNameCount > MOST_CLASSES) throw tooManyClasses(path);
      if (knownValidationSynset(listed.path)) known.push(listed);
      continue;
    }
    const isTitle = entries.length === 0 && !PICTURE_NAME.test(text);
    if (isTitle || text.startsWith('#')) continue;
    firstOdd ??= row;
    leftOut.add(number, () => fault(row));
  }
  if (entries.length > leftOut.count) return withoutDevkitIds(path, entries, known);
  const cause = firstOdd
    ? `${path}, line ${firstOdd.number}: ${fault(firstOdd)}`
    : `${path} lists no images. Each line should be ${FORM}`;
  throw new UserError('invalid-data', `${cause}. A table with other columns needs a header, such as path,label,note.`);
}

async function parseTable(
  path: string,
  table: Table,
  options: ListOptions,
  locator: Locator,
  leftOut: LineProblems,
): Promise<Content> {
  const all = columnsOf(table);
  // A large table of which few images are here may show none in its sample.
  const images = (await pathColumn(path, all, locator)) ?? pathCandidates(all)[0]?.[0];
  if (!images?.values.length)
    throw new UserError('invalid-data', `${path} lists no images under ${titlesOf(all)}. Add a column of their paths.`);
  const columns = chooseColumns(path, all, images, options);
  return { ...tableEntries(path, table, columns, leftOut), columns };
}

/** In a function of its own, so that the file's bytes are freed once they are parsed. */
async function readContent(
  files: Files,
  path: string,
  options: ListOptions,
  locator: Locator,
  leftOut: LineProblems,
): Promise<Content> {
  const bytes = await files.read(path);
  const rows = (): Iterable<Row> => rowsIn(bytes, path);
  const [first] = rows();
  if (first && /^(\[\s*(\{|$)|\{$)/.test(first.text))
    throw new UserError(
      'invalid-data',
      `${path} is one JSON value. Save it as CSV, or as JSON lines: an object to a line.`,
    );
  const ofKit = devkitEntries(path, rows());
  const isNumbered = [options.labelColumn, options.splitColumn].some((title) => /^\d+$/.test(title ?? ''));
  const table = ofKit ? undefined : (options.table ?? tableIn(rows) ?? (isNumbered ? numberedTable(rows) : undefined));
  if (table) return parseTable(path, table, options, locator, leftOut);
  const entries = ofKit ?? parseList(path, rows(), leftOut);
  // "Bengal_100 6 1 2" is a name with spaces and a label, unless only the first word is an image.
  const [word, ...more] = entries.paths.at(0).split(/[\s,;|]/);
  const hasColumns = more.length > 0 && !(await locator.locate(entries.paths)) && (await locator.locate([word!]));
  if (hasColumns) return parseTable(path, numberedTable(rows), options, locator, leftOut);
  return { entries, splits: [], groups: [] };
}

/** The entries of one split, and where their images are. */
interface Part {
  readonly word: string;
  readonly root: string;
  readonly found: Found;
}

/** The words of the splits that are used: those for training, and the best for validation. */
function usedSplits(splits: readonly string[]): string[] {
  const words = new Set(splits);
  const val = VAL_NAMES.find((word) => words.has(word));
  return [...TRAIN_NAMES.filter((word) => words.has(word)), ...(val ? [val] : [])];
}

function describe(path: string, columns: Columns | undefined, used: readonly string[], isMulti: boolean): string {
  const listed = `${isMulti ? 'multi-label ' : ''}images listed in ${splitPath(path).name}`;
  if (!columns) return listed;
  const { labels, split, group } = columns;
  const taken = [
    `images: ${columns.path.title}`,
    labels.length > 1 && !isMulti
      ? `labels: ${labels.length} one-hot columns`
      : `labels: ${listSome(labels.map(({ title }) => title))}`,
    split && `splits: ${used.join(' and ')} under ${split.title}`,
    group && `groups: ${group.title}`,
  ];
  return `${listed} (${taken.filter(Boolean).join('; ')})`;
}

/** Relative paths start from `options.root`, which is the list's own folder unless given. */
export async function readList(files: Files, path: string, options: ListOptions = {}): Promise<ListedData> {
  const { root = splitPath(path).folder, otherRoots = [] } = options;
  const leftOut = new LineProblems(path);
  const locator = await Locator.open(files, root, splitPath(path).name, otherRoots);
  const { entries, splits, groups, columns } = await readContent(files, path, options, locator, leftOut);

  const used = usedSplits(splits);
  const parts = new Map<string | undefined, Part>();
  for (const word of columns?.split ? used : [undefined]) {
    // Each split may have a folder of its own.
    const own = word ? await Locator.open(files, root, word, otherRoots) : locator;
    const paths = word ? splits.flatMap((each, at) => (each === word ? entries.paths.at(at) : [])) : entries.paths;
    const location = (await own.locate(paths)) ?? (word && (await locator.locate(paths)));
    if (!location) throw own.noneThere(path, paths.at(0)!);
    parts.set(word, {
      word: word ?? '',
      root: location.finders[0]!.root,
      found: await findAt(location, entries.paths),
    });
  }
  const whole = parts.get(undefined);
  const partAt = (place: number): Part | undefined => whole ?? parts.get(splits[place]);

  const counted = new Column(Uint32Array);
  for (let at = 0; at < entries.length; at++) {
    const part = partAt(at);
    if (!part) continue;
    const isThere = part.found.has(at);
    if (!isThere)
      leftOut.add(entries.lines.at(at), () => `${joinPath(part.root, entries.paths.at(at))} does not exist`);
    // A missing image's class still counts, but a title such as "Survey 2024" has none.
    if (isThere || PICTURE_NAME.test(entries.paths.at(at))) counted.push(at);
  }
  const places = counted.view();
  const labelTitles = columns?.labels.map(({ title }) => title);
  const { labels, multi, classes, ...labelling } = await labelsOf(files, path, entries, places, {
    isTable: columns !== undefined,
    isNamed: columns !== undefined && options.labelColumn !== undefined,
    multiLabel: columns?.multiLabel ?? options.multiLabel,
    flags: labelTitles?.length === 1 ? undefined : labelTitles,
  });
  const samplesOf = (words: readonly string[]): Samples[] =>
    [...parts.values()]
      .filter(({ word }) => words.includes(word))
      .map((part) =>
        new Samples(part.found, labels, places, multi).where(
          (_, at) => partAt(places[at]!) === part && part.found.has(places[at]!),
        ),
      );
  const [[train = Samples.NONE], [val = Samples.NONE]] = [samplesOf(['', ...TRAIN_NAMES]), samplesOf(VAL_NAMES)];

  const problems = leftOut.list();
  const doubt = labelling.namesFile && misnumbering(train, classes);
  if (doubt) problems.unshift({ file: path, problem: `${doubt} in ${labelling.namesFile}. Correct one of them` });
  if (columns?.oddSplit) {
    const { title, values } = columns.oddSplit;
    const problem = `has ${listSome(values)} under "${title}", which name no splits, so every row is used. Write train, val or test there`;
    problems.unshift({ file: path, problem });
  }
  const grouped = groups.flatMap((group, at) =>
    group && partAt(at)?.found.has(at) ? [[partAt(at)!.found.at(at), group] as const] : [],
  );
  return {
    ...labelling,
    layout: describe(path, columns, used, multi !== undefined),
    root: path,
    classes: labelling.hasNumbers ? asSynsets(classes, train.length > 0 ? train : val) : classes,
    hasList: true,
    train,
    val,
    ...(used.some(isTestName) && { isTest: true }),
    ...(columns?.group && { groups: new Map(grouped) }),
    ...(columns && { labelTitles }),
    problems: [...labelling.problems, ...problems],
  };
}
