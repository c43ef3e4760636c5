// Turns the DATA argument into a data set.

import { existsSync } from 'node:fs';
import { mkdir, rename, rm } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import sharp from 'sharp';
import type { DataOptions, Dataset } from '../src/data/dataset.ts';
import { readDataFile, readDataset } from '../src/data/formats.ts';
import { drawShape, GENERATED } from '../src/data/generated.ts';
import { holderOf } from '../src/data/recordio.ts';
import { UserError } from '../src/errors.ts';
import { counted, shellWord } from '../src/report/format.ts';
import { tandemCache } from './cache.ts';
import { isFolder } from './files.ts';
import { inTurn } from './lock.ts';
import { dataFiles } from './records.ts';
import { terminal } from './terminal/terminal.ts';

async function writeGenerated(folder: string): Promise<void> {
  const partial = `${folder}.partial`;
  await rm(partial, { recursive: true, force: true });
  for (const name of GENERATED.classes) {
    for (let index = 0; index < GENERATED.train + GENERATED.val; index++) {
      const classFolder = join(partial, index < GENERATED.train ? 'train' : 'val', name);
      await mkdir(classFolder, { recursive: true });
      const { width, height, data } = drawShape(name, index);
      await sharp(data, { raw: { width, height, channels: 3 } }).toFile(join(classFolder, `${index}.png`));
    }
  }
  await rename(partial, folder);
}

const isGenerated = (name: string): boolean => name === GENERATED.name && !existsSync(name);

/** `name` in a form that means the same from any working folder. */
export function lastingName(name: string): string {
  return isGenerated(name) ? name : resolve(name);
}

export function lastingOptions({ root, index }: DataOptions): DataOptions {
  return { root: root && resolve(root), index: index && resolve(index) };
}

const withoutLastSlash = (path: string): string => path.replace(/(?<=.)\/+$/, '');

async function openPath(path: string, { root, index }: DataOptions): Promise<Dataset> {
  const options = { root: root ? withoutLastSlash(root) : undefined, index };
  const dataset = await ((await isFolder(path)) ? readDataset : readDataFile)(dataFiles, path, options);
  if (index !== undefined && !dataset.train.concat(dataset.val).every(({ file }) => holderOf(file) !== file)) {
    throw new UserError(`--index is for RecordIO, but ${path} holds ${dataset.layout}. Leave it out.`);
  }
  return { ...dataset, options };
}

export async function openDataset(name: string, options: DataOptions = {}): Promise<Dataset> {
  if (!isGenerated(name)) return openPath(withoutLastSlash(name), options);
  const folder = join(tandemCache(), 'data', name);
  await inTurn(`${folder}.lock`, 'drawing the pictures', async () => {
    if (!existsSync(folder)) await writeGenerated(folder);
  });
  return { ...(await readDataset(dataFiles, folder)), layout: 'generated pictures, drawn by Tandem' };
}

const MOST_WARNINGS = 5;

export function warnOfProblems({ problems, root, options = {} }: Dataset): void {
  for (const { file, problem } of problems.slice(0, MOST_WARNINGS)) terminal.warn(`${file} ${problem}.`);
  if (problems.length > MOST_WARNINGS) {
    const flags = Object.entries(options).flatMap(([flag, value]) => (value ? [`--${flag}`, value] : []));
    const command = ['tandem', 'data', root, ...flags].map(shellWord).join(' ');
    terminal.warn(`${counted(problems.length - MOST_WARNINGS, 'more problem')}. To list them: ${command}`);
  }
}
