// A RecordIO file, or the chunks of one, as a data set. A file's index, if it has one, says which of its records count.

import { UserError } from '../../util/errors.ts';
import { counted, grouped } from '../../util/format.ts';
import { option, say } from '../../util/wording.ts';
import { excerpt, readRows } from '../cells.ts';
import { Column } from '../column.ts';
import type { DataFiles } from '../data-files.ts';
import type { Dataset, Problem } from '../dataset.ts';
import { type Files, findEntry, listVisible, splitPath } from '../files.ts';
import { readClassNames } from '../labels/class-names.ts';
import { classNumbers } from '../labels/labels.ts';
import { LineProblems } from '../lists/line-problems.ts';
import { recordName } from '../ranges.ts';
import { type Names, Samples } from '../samples.ts';
import { type RecordRow, type RecordTable, rowAt, rowCount } from './recordio.ts';

const WITHOUT_INDEX = 'Restore the index, or do without it: the records are found all the same.';

interface Chosen {
  /** Rows of the table. */
  readonly rows: Uint32Array;
  readonly problems: Problem[];
}

/** The file beside `path` that has its name and this extension. */
export async function sibling(files: Files, path: string, extension: string): Promise<string | undefined> {
  const { folder, prefix, name } = splitPath(path);
  const entries = await listVisible(files, folder);
  const wanted = name.replace(/(\.[^.]*)?$/, extension);
  const entry = entries.find((each) => each.name === wanted) ?? findEntry(entries, 'file', wanted.toLowerCase());
  return entry && prefix + entry.name;
}

/** An index's offsets, and the line that names each. */
interface Index {
  readonly path: string;
  readonly offsets: Float64Array;
  readonly lines: Uint32Array;
}

async function readIndex(files: Files, index: string): Promise<Index> {
  const [offsets, lines] = [new Column(Float64Array), new Column(Uint32Array)];
  for (const { text, number } of await readRows(files, index)) {
    const offset = /^[^\s,;|]+[\s,;|]+"?(\d+)(?:\.0*)?"?$/.exec(text)?.[1];
    if (offset !== undefined) {
      offsets.push(Number(offset));
      lines.push(number);
    } else if (!text.startsWith('#') && (lines.length > 0 || /^\d/.test(text))) {
      throw new UserError(
        'invalid-data',
        `${index}, line ${number}: ${excerpt(text)} is not a key and a byte offset. ${WITHOUT_INDEX}`,
      );
    }
  }
  if (lines.length > 0) return { path: index, offsets: offsets.view(), lines: lines.view() };
  throw new UserError('invalid-data', `${index} is empty. ${WITHOUT_INDEX}`);
}

function everyRecord(path: string, table: RecordTable): Chosen {
  const rows = new Column(Uint32Array);
  const problems: Problem[] = [];
  for (let row = 0; row < rowCount(table); row++) {
    const { start, end, count } = rowAt(table, row);
    if (count > 0) rows.push(row);
    else
      problems.push({
        file: path,
        problem: `is damaged or cut short in bytes ${start}-${end}, so the records there are left out`,
      });
  }
  return { rows: rows.toArray(), problems };
}

/** Where `value` is among numbers that ascend, or -1. An index mostly ascends too, so `guess` is tried first. */
function placeAmong(ascending: Float64Array, value: number, guess: number): number {
  if (ascending[guess] === value) return guess;
  let [low, high] = [0, ascending.length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (ascending[middle]! < value) low = middle + 1;
    else high = middle;
  }
  return ascending[low] === value ? low : -1;
}

/** In the file's order, so that an index of all the records changes nothing. */
function indexedRecords(
  path: string,
  table: RecordTable,
  sound: Uint32Array,
  { path: index, offsets, lines }: Index,
): Chosen {
  const starts = new Float64Array(sound).map((row) => rowAt(table, row).start);
  const isNamed = new Uint8Array(sound.length);
  const leftOut = new LineProblems(index);
  for (let at = 0, place = -1; at < offsets.length; at++) {
    place = placeAmong(starts, offsets[at]!, place + 1);
    if (place >= 0) isNamed[place] = 1;
    else leftOut.add(lines[at]!, () => `${path} has no whole record at byte ${offsets[at]}`);
  }
  const rows = sound.filter((_, place) => isNamed[place]);
  if (rows.length < leftOut.count) {
    throw new UserError(
      'invalid-data',
      `${index} does not fit ${path}: ${grouped(rows.length)} of its ${counted(rows.length + leftOut.count, 'offset')} lead to a record. ` +
        `It is another file's index, or ${path} is cut short. Restore them, or do without the index.`,
    );
  }
  const problems = leftOut.list();
  if (rows.length < sound.length) {
    const share = `${grouped(rows.length)} of the ${counted(sound.length, 'record')}`;
    problems.push({ file: index, problem: `names ${share} in ${path}, so the others are left out` });
  }
  return { rows, problems };
}

interface Chunk {
  readonly path: string;
  readonly table: RecordTable;
  /** Rows are numbered through all the chunks. */
  readonly firstRow: number;
}

const chunkOf = (chunks: readonly Chunk[], row: number): Chunk => chunks.findLast(({ firstRow }) => firstRow <= row)!;

function recordAt(chunks: readonly Chunk[], row: number): RecordRow {
  const { table, firstRow } = chunkOf(chunks, row);
  return rowAt(table, row - firstRow);
}

/** Each is made when it is asked for. In a function of its own, so that it keeps nothing else alive. */
function namesOfRecords(chunks: readonly Chunk[]): Names {
  const byteLength = chunks.reduce((sum, { table }) => sum + table.byteLength, 0);
  return { at: (row) => recordName(chunkOf(chunks, row).path, recordAt(chunks, row)), byteLength };
}

async function readChunk(
  files: DataFiles,
  path: string,
  givenIndex?: string,
): Promise<Chosen & { table: RecordTable }> {
  const indexPath = givenIndex ?? (await sibling(files, path, '.idx'));
  const index = indexPath === undefined ? undefined : await readIndex(files, indexPath);
  const table = await files.records(path);
  const sound = everyRecord(path, table);
  if (sound.rows.length === 0) {
    throw new UserError(
      'invalid-data',
      `${path} holds no RecordIO record of an image. Copy it again, or pack it again with im2rec.`,
    );
  }
  return { table, ...(index ? indexedRecords(path, table, sound.rows, index) : sound) };
}

export async function readRecords(files: DataFiles, paths: readonly string[], givenIndex?: string): Promise<Dataset> {
  const [first, last] = [splitPath(paths[0]!), splitPath(paths.at(-1)!)];
  const where = paths.length === 1 ? first.name : `${first.name} to ${last.name} (${paths.length})`;
  if (givenIndex !== undefined && paths.length > 1) {
    throw new UserError(
      'invalid-option',
      say`${option('index')} is for one file, not ${where}. Leave it out: each file's own .idx is found.`,
    );
  }
  // The small files come first, since a mistake in them should not wait for a long scan.
  const named = await readClassNames(files, paths[0]!);
  const [chunks, chosen, problems] = [[] as Chunk[], new Column(Uint32Array), [] as Problem[][]];
  let firstRow = 0;
  for (const path of paths) {
    const { table, ...found } = await readChunk(files, path, givenIndex);
    chunks.push({ path, table, firstRow });
    for (const row of found.rows) chosen.push(firstRow + row);
    problems.push(found.problems);
    firstRow += rowCount(table);
  }
  const [root, rows, names] = [paths.length === 1 ? paths[0]! : first.folder, chosen.toArray(), namesOfRecords(chunks)];
  const labelsAt = (at: number): RecordRow => recordAt(chunks, rows[at]!);
  const { labels, ...labelling } = classNumbers(root, rows.length, labelsAt, named, (at) => names.at(rows[at]!));
  return {
    layout: `RecordIO in ${where}`,
    root,
    ...labelling,
    train: new Samples(names, labels, rows),
    val: Samples.NONE,
    problems: [...labelling.problems, ...problems.flat()],
  };
}
