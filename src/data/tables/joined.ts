// A table that is kept as one file for each column, with an image's id before each value. CUB-200 and NABirds do so.

import { PICTURE_EXTENSION, readRows } from '../cells.ts';
import { type Entry, type Files, joinPath } from '../files.ts';
import type { Table } from './table.ts';

const ID_AND_VALUE = /^([\w-]+)\s+(\S+)$/;

/** Undefined unless every line has an id and one value. */
async function readColumn(files: Files, path: string): Promise<Map<string, string> | undefined> {
  const values = new Map<string, string>();
  for (const { text } of await readRows(files, path)) {
    const [, id, value] = ID_AND_VALUE.exec(text) ?? [];
    if (id === undefined) return undefined;
    values.set(id, value!);
  }
  return values;
}

/** The columns are called as their files are. `path` is that of the images' column. */
export async function joinedTable(
  files: Files,
  folder: string,
  texts: readonly Entry[],
): Promise<{ path: string; table: Table } | undefined> {
  const columns: { name: string; values: Map<string, string> }[] = [];
  for (const { name } of texts) {
    const values = await readColumn(files, joinPath(folder, name));
    if (values?.size) columns.push({ name, values });
  }
  const images = columns.find(({ values }) => [...values.values()].every((value) => PICTURE_EXTENSION.test(value)));
  if (!images) return undefined;
  const ids = [...images.values.keys()];
  const joined = columns.filter(({ values }) => ids.every((id) => values.has(id)));
  if (joined.length < 2) return undefined;
  const rows = ids.map((id, at) => ({
    number: at + 1,
    text: images.values.get(id)!,
    cells: joined.map(({ values }) => values.get(id)!),
  }));
  const titles = joined.map(({ name }) => name.replace(/\.\w+$/, ''));
  return { path: joinPath(folder, images.name), table: { titles, sample: rows, rows: () => rows } };
}
