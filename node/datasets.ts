// Turns the DATA argument into a data set.

import { existsSync } from 'node:fs';
import { mkdir, rename, rm } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import sharp from 'sharp';
import type { Dataset } from '../src/data/dataset.ts';
import { readDataset } from '../src/data/formats.ts';
import { drawShape, GENERATED } from '../src/data/generated.ts';
import { shellWord } from '../src/report/format.ts';
import { tandemCache } from './cache.ts';
import { diskFiles } from './files.ts';
import { inTurn } from './lock.ts';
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

export async function openDataset(name: string): Promise<Dataset> {
  if (!isGenerated(name)) return readDataset(diskFiles, name.replace(/(?<=.)\/+$/, ''));
  const folder = join(tandemCache(), 'data', name);
  await inTurn(`${folder}.lock`, 'drawing the pictures', async () => {
    if (!existsSync(folder)) await writeGenerated(folder);
  });
  return { ...(await readDataset(diskFiles, folder)), layout: 'generated pictures, drawn by Tandem' };
}

const MOST_WARNINGS = 5;

export function warnOfProblems({ problems, root }: Dataset): void {
  for (const { file, problem } of problems.slice(0, MOST_WARNINGS)) terminal.warn(`${file} ${problem}.`);
  if (problems.length > MOST_WARNINGS) {
    terminal.warn(`${problems.length - MOST_WARNINGS} more problems. To list them: tandem data ${shellWord(root)}`);
  }
}
