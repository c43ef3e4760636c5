// CSV, TSV and JSON lines as titles and rows of cells.

import { cellsOf, PICTURE_NAME, type Row } from '../cells.ts';
import { isLabelTitle, isPathTitle } from './titles.ts';

export interface TableRow {
  readonly number: number;
  readonly text: string;
  readonly cells: readonly string[];
}

export interface Table {
  readonly titles: readonly string[];
  /** Rows from all over it, by which its columns are told. */
  readonly sample: readonly TableRow[];
  rows(): Iterable<TableRow>;
}

/** Each call begins at the top. */
export type Rows = () => Iterable<Row>;

/** A header is looked for in so many rows, since titles and remarks may come first. */
const HEAD_ROWS = 30;
const MOST_SAMPLED = 2000;
/** A quote that is still open after so many lines is a stray one. */
const MOST_LINES_IN_CELL = 100;

function headOf(rows: Iterable<Row>): Row[] {
  const head: Row[] = [];
  for (const row of rows) if (head.push(row) === HEAD_ROWS) break;
  return head;
}

/** Evenly spaced, since a table may be sorted by its label or its split. */
function sampleOf(rows: Iterable<Row>): Row[] {
  let [sample, stride, at] = [[] as Row[], 1, 0];
  for (const row of rows) {
    if (at++ % stride !== 0 || sample.push(row) < MOST_SAMPLED) continue;
    [sample, stride] = [sample.filter((_, place) => place % 2 === 0), 2 * stride];
  }
  return sample;
}

function tableOf(titles: readonly string[], body: Rows, cellsIn: (row: Row) => string[], sample = sampleOf(body())) {
  const parsed = (row: Row): TableRow => ({ number: row.number, text: row.text, cells: cellsIn(row) });
  function* rows(): Generator<TableRow, void> {
    for (const row of body()) yield parsed(row);
  }
  return { titles, sample: sample.map(parsed), rows };
}

const leavesCellOpen = (text: string): boolean =>
  text.includes('"') && text.split('"').length % 2 === 0 && /(^|[\t,;|] *)"(?:[^"]|"")*$/.test(text);

/** The rows below line `header`, without remarks. A cell in quotes may go on over several lines. */
function* bodyOf(rows: Iterable<Row>, header: number): Generator<Row, void> {
  let open: Row[] = [];
  for (const row of rows) {
    if (row.number <= header) continue;
    if (open.length === 0 && !leavesCellOpen(row.whole)) {
      if (!row.text.startsWith('# ')) yield row;
      continue;
    }
    open.push(row);
    const whole = open.map((each) => each.whole).join(' ');
    const isClosed = whole.split('"').length % 2 === 1;
    if (!isClosed && open.length < MOST_LINES_IN_CELL) continue;
    yield* isClosed ? [{ number: open[0]!.number, text: whole, whole }] : open;
    open = [];
  }
  yield* open;
}

/** The one that makes the most cells. */
function separatorOf({ whole }: Row): string | undefined {
  const counts = [...'\t;,|'].map((separator) => ({ separator, count: cellsOf(whole, separator).length }));
  return counts.filter(({ count }) => count > 1).sort((a, b) => b.count - a.count)[0]?.separator;
}

/** It is above the first image. It has a title that is known, or else words alone and as many cells as that image's row. */
export function headerIn(rows: Iterable<Row>): { number: number; separator: string; titles: string[] } | undefined {
  const head = headOf(rows);
  const first = head.find(({ text }) => PICTURE_NAME.test(text));
  const candidates = head.slice(0, first && head.indexOf(first)).flatMap((row) => {
    const separator = separatorOf(row);
    const titles = separator ? cellsOf(row.whole, separator) : [];
    return separator && titles.filter(Boolean).length > 1 ? { ...row, separator, titles } : [];
  });
  const inWords = candidates.filter(({ text }) => !text.startsWith('#'));
  const isAboveFirst = ({ titles, separator }: (typeof candidates)[number]): boolean =>
    first !== undefined &&
    cellsOf(first.whole, separator).length === titles.length &&
    !titles.some((title) => /^[\d.]+$/.test(title));
  return (
    candidates.find(({ titles }) => titles.some(isPathTitle) && titles.some(isLabelTitle)) ??
    (first ? inWords.findLast(({ titles }) => titles.some(isPathTitle)) : undefined) ??
    inWords.findLast(isAboveFirst) ??
    inWords.find(({ titles }) => titles.some((title) => isPathTitle(title) && !/[\d/]/.test(title)))
  );
}

function objectIn({ text }: Row): Record<string, unknown> | undefined {
  try {
    return text.startsWith('{') ? JSON.parse(text) : undefined;
  } catch {
    return undefined;
  }
}

function cellOf(value: unknown): string {
  if (Array.isArray(value) && value.length <= 1) return cellOf(value[0]);
  return typeof value === 'object' && value !== null ? JSON.stringify(value) : String(value ?? '').trim();
}

/** Undefined for a file that is neither JSON lines nor has a header. */
export function tableIn(rows: Rows): Table | undefined {
  if (headOf(rows()).some(objectIn)) {
    const sample = sampleOf(rows());
    const titles = [...new Set(sample.flatMap((row) => Object.keys(objectIn(row) ?? {})))];
    const cellsIn = (row: Row): string[] => {
      const object = objectIn(row);
      return object ? titles.map((title) => cellOf(object[title])) : [];
    };
    return tableOf(titles, rows, cellsIn, sample);
  }
  const header = headerIn(rows());
  if (!header) return undefined;
  return tableOf(
    header.titles,
    () => bodyOf(rows(), header.number),
    ({ whole }) => cellsOf(whole, header.separator),
  );
}

/** A file without a header, whose columns are called 1, 2 and on. Spaces may separate them. */
export function numberedTable(rows: Rows): Table {
  function* body(): Generator<Row, void> {
    for (const row of rows()) if (!row.text.startsWith('#')) yield row;
  }
  const [first] = body();
  const separator = first && separatorOf(first);
  const cellsIn = ({ whole, text }: Row): string[] => (separator ? cellsOf(whole, separator) : text.split(/\s+/));
  const titles = first ? cellsIn(first).map((_, at) => String(at + 1)) : [];
  return tableOf(titles, body, cellsIn);
}
