// The file of class names that may lie beside a RecordIO file or a list.

import { UserError } from '../../util/errors.ts';
import { grouped } from '../../util/format.ts';
import { LONGEST_CLASS_NAME, MOST_CLASSES } from '../../util/limits.ts';
import { labelText, PICTURE_NAME, readRows, unquoted } from '../cells.ts';
import { type Files, findEntry, listVisible, splitPath } from '../files.ts';
import type { ClassNames } from './labels.ts';

/** In order of preference. */
const FILE_NAMES = [
  'classes.txt',
  'synsets.txt',
  'synset_words.txt',
  'synset.txt',
  'loc_synset_mapping.txt',
  'class_names.txt',
  'label_list.txt',
  'labels.txt',
];

const HEADER = /^((id|index|class|label|name|category|synset|wnid|words|description)(e?s)?[\s,;_"]*){1,4}$/i;
const SYNSET_FIRST = /^"?(n\d{8})(?!\w)/i;
const NUMBER_FIRST = /^"?(?<number>\d+(?:\.0+)?)"?[\s,;:]+(?<name>.+)$/;
/** As im2rec prints them. */
const NUMBER_LAST = /^(?<name>.*[^\s,;:])[\s,;:]+"?(?<number>\d+)"?$/;

/** The names in the order of their numbers, if most lines have this form and the numbers start at 0. */
function inNumberOrder(file: string, lines: readonly string[], form: RegExp): string[] | undefined {
  const parsed = lines.map((line) => form.exec(line)?.groups);
  const byNumber = new Map(
    parsed.flatMap((line) => (line ? [[Number(line.number), unquoted(line.name!)] as const] : [])),
  );
  // "type 0" and "type 1" are names as they stand.
  if (!byNumber.has(0) || 2 * new Set(byNumber.values()).size <= lines.length) return undefined;
  // Any lines before the numbered ones are titles.
  return parsed.slice(parsed.findIndex(Boolean)).map((_, number) => {
    const name = byNumber.get(number);
    if (name !== undefined) return name;
    throw new UserError(
      'invalid-data',
      `${file} numbers its classes, but has no class ${number}. Number them from 0, without gaps.`,
    );
  });
}

/** The names by their numbers, if every line has this form with a number of its own, as where they count from 1. */
function byOwnNumbers(lines: readonly string[], form: RegExp): Map<number, string> | undefined {
  const parsed = lines.map((line) => form.exec(line)?.groups);
  const numbered = parsed.slice(parsed.findIndex(Boolean));
  if (!numbered.every((line) => line !== undefined)) return undefined;
  const sorted = numbered.toSorted((a, b) => Number(a.number) - Number(b.number));
  const names = sorted.map(({ name }) => unquoted(name!));
  const byNumber = new Map(tidied(names).map((name, at) => [Number(sorted[at]!.number), name]));
  return byNumber.size === names.length && 2 * new Set(names).size > lines.length ? byNumber : undefined;
}

const tidied = (names: readonly string[]): string[] =>
  distinct(names.map((name) => SYNSET_FIRST.exec(name)?.[1]?.toLowerCase() ?? name));

/** ImageNet has two classes called crane. */
function distinct(names: readonly string[]): string[] {
  const seen = new Set<string>();
  return names.map((name, label) => (seen.size < seen.add(name).size ? name : `${name} (${label})`));
}

export function tooManyClasses(file: string): UserError {
  return new UserError(
    'invalid-data',
    `${file} names more than ${grouped(MOST_CLASSES)} classes. Check that it is the right file.`,
  );
}

/** Undefined for a list of images, which is given such a name too. */
async function readNameLines(files: Files, file: string): Promise<string[] | undefined> {
  const lines: string[] = [];
  for (const { text } of await readRows(files, file)) {
    if (text.startsWith('# ')) continue;
    if (PICTURE_NAME.test(text)) return undefined;
    if (lines.push(labelText(text)) > MOST_CLASSES) throw tooManyClasses(file);
  }
  return lines;
}

/** Undefined if there is no such file beside `path`. */
export async function readClassNames(files: Files, path: string): Promise<ClassNames | undefined> {
  const { folder, prefix } = splitPath(path);
  const entries = await listVisible(files, folder, ({ name }) => /\.txt$/i.test(name));
  for (const { name } of FILE_NAMES.flatMap((known) => findEntry(entries, 'file', known) ?? [])) {
    const file = prefix + name;
    if (file === path) continue;
    const lines = await readNameLines(files, file);
    if (!lines) continue;
    if (HEADER.test(lines[0] ?? '')) lines.shift();
    if (lines.length === 0 || lines.some(({ length }) => length > LONGEST_CLASS_NAME)) {
      throw new UserError(
        'invalid-data',
        `${file} does not name the classes. Give it one name to a line, or remove it.`,
      );
    }
    const fromZero = inNumberOrder(file, lines, NUMBER_FIRST) ?? inNumberOrder(file, lines, NUMBER_LAST);
    if (fromZero) return { file, names: tidied(fromZero) };
    const byNumber = byOwnNumbers(lines, NUMBER_FIRST) ?? byOwnNumbers(lines, NUMBER_LAST);
    return { file, names: tidied(lines.map(unquoted)), byNumber };
  }
  return undefined;
}
