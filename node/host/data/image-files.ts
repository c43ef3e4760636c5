// Turns the IMAGE arguments of `predict` into files.

import { realpath } from 'node:fs/promises';
import { FORMAT_NAMES } from '../../../src/augment/picture.ts';
import { PICTURE_EXTENSION } from '../../../src/data/cells.ts';
import type { DataOptions } from '../../../src/data/dataset.ts';
import { dataPath } from '../../../src/data/files.ts';
import { picturesUnder } from '../../../src/data/layouts/class-folders.ts';
import { someProblems } from '../../../src/data/problems.ts';
import { Samples } from '../../../src/data/samples.ts';
import { UserError } from '../../../src/util/errors.ts';
import { diskFiles, isFolder } from '../system/files.ts';
import { report } from '../system/report.ts';
import { openDataset } from './datasets.ts';

async function picturesIn(folder: string): Promise<string[]> {
  const { pictures, problems } = await picturesUnder(diskFiles, folder, await realpath(folder));
  for (const line of someProblems(problems)) report.warn(line);
  if (pictures.length === 0)
    throw new UserError('invalid-data', `${folder} holds no ${FORMAT_NAMES} images. Check the path.`);
  return pictures;
}

/** A file stands for itself, whatever it is, and a folder for the images in it and below, in the order of their names. */
export async function pictureFiles(paths: readonly string[]): Promise<string[]> {
  const found: string[][] = [];
  for (const path of paths.map(dataPath)) found.push((await isFolder(path)) ? await picturesIn(path) : [path]);
  return found.flat();
}

/** An image, a folder of images with labels or without, or any other data set. */
export async function imagesIn(data: string, options: DataOptions): Promise<Samples> {
  const path = dataPath(data);
  const files = PICTURE_EXTENSION.test(path)
    ? [path]
    : (await isFolder(path))
      ? (await picturesUnder(diskFiles, path, await realpath(path))).pictures
      : [];
  if (files.length > 0) return Samples.from(files.map((file) => ({ file, label: 0 })));
  const { train, val } = await openDataset(data, options);
  return Samples.from(train, val);
}
