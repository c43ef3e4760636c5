// The classes of a list's or a table's entries.

import { UserError } from '../../util/errors.ts';
import { excerpt, labelText } from '../cells.ts';
import type { DataOptions, Problem } from '../dataset.ts';
import { compareNames, type Files } from '../files.ts';
import { readClassNames } from '../labels/class-names.ts';
import { areSparse, classNumbers, type Labelling } from '../labels/labels.ts';
import { areLists, labelSetsOf } from '../labels/several.ts';
import type { ListEntries } from './list-entries.ts';

/** "Cat" beside "cat" is a slip more often than not, but "A" beside "a" may be meant. */
function lookAlikes(file: string, classes: readonly string[]): Problem[] {
  const seen = new Map<string, string>();
  return classes.flatMap((name) => {
    const key = name
      .normalize('NFKC')
      .toLowerCase()
      .replace(/[\s._-]/g, '');
    const other = seen.get(key);
    seen.set(key, name);
    return other === undefined ? [] : { file, problem: `has both ${other} and ${name}, which count as two classes` };
  });
}

/** Angles, years or a catalogue's ids are names. Undefined for numbers that count the classes. */
function sparseNumbers(entries: ListEntries, places: Uint32Array): Labelling | undefined {
  const numbers = Array.from(places, (place) => entries.labelsAt(place).first);
  const ascending = [...new Set(numbers)].sort((a, b) => a - b);
  if (!areSparse(ascending)) return undefined;
  const labels = new Map(ascending.map((number, label) => [number, label]));
  const classes = ascending.map(String);
  return { labels: Int32Array.from(numbers, (number) => labels.get(number)!), classes, problems: [] };
}

interface Kind extends Pick<DataOptions, 'multiLabel'> {
  readonly isTable: boolean;
  /** Whether the user chose the column, so that names and numbers may stand side by side in it. */
  readonly isNamed: boolean;
  /** The titles of 0/1 columns. */
  readonly flags?: readonly string[];
}

/** Of the entries at `places`. */
export async function labelsOf(
  files: Files,
  path: string,
  entries: ListEntries,
  places: Uint32Array,
  { isTable, isNamed, multiLabel, flags }: Kind,
): Promise<Labelling> {
  const worded = places.find((place) => entries.classNameAt(place) !== undefined);
  if (worded === undefined && !multiLabel) {
    const named = await readClassNames(files, path);
    const placeOf = (at: number): string => `${path}, line ${entries.lines.at(places[at]!)}`;
    return (
      (isTable && !named && sparseNumbers(entries, places)) ||
      classNumbers(path, places.length, (at) => entries.labelsAt(places[at]!), named, placeOf)
    );
  }
  const textAt = (place: number): string => entries.classNameAt(place) ?? String(entries.labelsAt(place).first);
  const names = new Set<string>();
  for (const place of places) names.add(textAt(place));
  const classes = [...names].sort(compareNames);
  if (multiLabel ?? areLists(classes)) {
    const labelling = labelSetsOf(classes, places.length, (at) => textAt(places[at]!), flags?.map(labelText));
    return { ...labelling, problems: lookAlikes(path, labelling.classes) };
  }
  const numbered =
    isNamed || multiLabel === false ? undefined : places.find((place) => entries.classNameAt(place) === undefined);
  if (numbered !== undefined) {
    throw new UserError(
      'invalid-data',
      `${path}, line ${entries.lines.at(worded!)}: the label ${excerpt(textAt(worded!))} is not a number, ` +
        `but that of line ${entries.lines.at(numbered)} is. Give every image a number, or every image a name.`,
    );
  }
  const numbers = new Map(classes.map((name, label) => [name, label]));
  const labels = new Int32Array(places.length).map((_, at) => numbers.get(textAt(places[at]!))!);
  return { labels, classes, problems: lookAlikes(path, classes) };
}
