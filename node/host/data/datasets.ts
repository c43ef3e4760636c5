// Turns the DATA argument into a data set.

import { existsSync } from 'node:fs';
import { dirname, relative, resolve } from 'node:path';
import type { DataOptions, Dataset } from '../../../src/data/dataset.ts';
import { dataOptionsOf } from '../../../src/data/dataset.ts';
import { dataPath } from '../../../src/data/files.ts';
import { readDataFile, readDataset } from '../../../src/data/formats.ts';
import { GENERATED } from '../../../src/data/generated.ts';
import { locate } from '../../../src/data/ranges.ts';
import { didYouMean, UserError } from '../../../src/util/errors.ts';
import { option, say } from '../../../src/util/wording.ts';
import { isFolder } from '../system/files.ts';
import { withKeptIndex } from './kept-index.ts';
import { ARCHIVES, isDataName, namedFolder } from './named-data.ts';

/** `name` in a form that means the same from any working folder. */
export function lastingName(name: string): string {
  return isDataName(name) ? name : resolve(name);
}

/** The file or folder that `name` stands for. */
export async function placeOf(name: string): Promise<string> {
  if (isDataName(name)) return dataPath(await namedFolder(name));
  const hint = /^[\w-]{6,}$/.test(name) && !existsSync(name) && didYouMean(name, [...ARCHIVES.keys(), GENERATED.name]);
  if (hint) throw new UserError('not-found', `${name} does not exist.${hint} Otherwise check the path.`);
  return dataPath(name);
}

export async function openDataset(name: string, given: DataOptions = {}): Promise<Dataset> {
  const { root, index } = given;
  const path = await placeOf(name);
  const options = { ...dataOptionsOf(given), root: root ? dataPath(root) : undefined, index: index && dataPath(index) };
  const read = (await isFolder(path)) ? readDataset : readDataFile;
  const dataset = await withKeptIndex(path, options, (files) => read(files, path, options));
  const { file } = (dataset.train.length > 0 ? dataset.train : dataset.val).at(0);
  if (index !== undefined && !locate(file)?.isRecord) {
    throw new UserError(
      'invalid-option',
      say`${option('index')} is for RecordIO, but ${path} has ${dataset.layout}. Leave it out.`,
    );
  }
  const isDrawn = name === GENERATED.name && path !== name;
  return { ...dataset, options, ...(isDrawn && { layout: 'generated images, drawn by Tandem' }) };
}

/** The validation images, one to a line, by their paths from the data's folder. */
export async function validationList({ root, val, options }: Dataset): Promise<string> {
  const from = options?.root ?? ((await isFolder(root)) ? root : dirname(root));
  // `relative` is too slow to be asked for each of a million images.
  const prefixes = new Map<string, string>();
  return Array.from(val.labels, (_, at) => {
    const [prefix, name] = val.partsAt(at);
    if (!prefixes.has(prefix)) {
      const folder = dataPath(relative(from, prefix));
      prefixes.set(prefix, folder && `${folder}/`);
    }
    return `${prefixes.get(prefix)}${name}\n`;
  }).join('');
}
