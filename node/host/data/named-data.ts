// The data sets that go by a name. Each is drawn or downloaded into the cache when it is first used.

import { existsSync } from 'node:fs';
import { mkdir, rm, stat } from 'node:fs/promises';
import { join } from 'node:path';
import sharp from 'sharp';
import { drawShape, GENERATED } from '../../../src/data/generated.ts';
import { messageOf, UserError } from '../../../src/util/errors.ts';
import { counted } from '../../../src/util/format.ts';
import { isOvergrown, OVERGROWN } from '../../../src/util/limits.ts';
import { tandemCache } from '../system/cache.ts';
import { download } from '../system/download.ts';
import { fileErrorCause, requireWritable } from '../system/files.ts';
import { inTurn } from '../system/lock.ts';
import { move } from '../system/move.ts';
import { report } from '../system/report.ts';
import { untar } from '../system/untar.ts';

/** A gzipped tar of one folder. */
interface Archive {
  readonly site: string;
  readonly file: string;
  readonly md5: string;
}

export const ARCHIVES: ReadonlyMap<string, Archive> = new Map([
  [
    'food-101',
    { site: 'https://data.vision.ee.ethz.ch/cvl', file: 'food-101.tar.gz', md5: '85eeb15f3717b99a5da872d97d918f87' },
  ],
  [
    'imagenette',
    {
      site: 'https://s3.amazonaws.com/fast-ai-imageclas',
      file: 'imagenette2-320.tgz',
      md5: '3df6f0d01a2c9592104656642f5e78a3',
    },
  ],
]);

const TIMEOUT_SECONDS = 60;

async function draw(folder: string): Promise<void> {
  for (const name of GENERATED.classes) {
    for (let index = 0; index < GENERATED.train + GENERATED.val; index++) {
      const classFolder = join(folder, index < GENERATED.train ? 'train' : 'val', name);
      await mkdir(classFolder, { recursive: true });
      const { width, height, data } = drawShape(name, index);
      await sharp(data, { raw: { width, height, channels: 3 } }).toFile(join(classFolder, `${index}.png`));
    }
  }
}

async function unpack(archive: string, folder: string, label: string): Promise<void> {
  const { size } = await stat(archive);
  let [files, unpacked] = [0, 0];
  await untar(archive, folder, (memberSize) => {
    unpacked += memberSize;
    if (isOvergrown(size, unpacked)) throw new Error(`it ${OVERGROWN}`);
    // Images hardly compress, so their sizes tell how far it has come.
    report.progress(`unpacking ${label}`, Math.min(0.99, unpacked / size), counted(++files, 'file'));
  });
}

async function fetchArchive({ site, file, md5 }: Archive, folder: string): Promise<void> {
  const archive = join(folder, '..', file);
  const url = `${(process.env.TANDEM_DATA_MIRROR || site).replace(/\/+$/, '')}/${file}`;
  const otherwise = ` If ${url} is out of reach, set TANDEM_DATA_MIRROR to an address that has ${file}, or give the unpacked folder.`;
  const checksum = { algorithm: 'md5', hex: md5 } as const;
  if (!existsSync(archive)) {
    await download({ url, label: file, size: 0, checksum, timeoutSeconds: TIMEOUT_SECONDS, otherwise }, archive);
  }
  await unpack(archive, folder, file).catch((error: unknown) => {
    if (fileErrorCause(error)) throw error;
    throw new UserError(
      'download-failed',
      `${archive} cannot be unpacked (${messageOf(error)}). Delete it, and run the command again.`,
    );
  });
  await rm(archive);
}

/** A file or folder of that name comes first. */
export function isDataName(name: string): boolean {
  return (name === GENERATED.name || ARCHIVES.has(name)) && !existsSync(name);
}

/** The folder of a named data set, which exists only once it is whole. */
export async function namedFolder(name: string): Promise<string> {
  const folder = join(tandemCache(), 'data', name);
  if (existsSync(folder)) return folder;
  await requireWritable(folder, 'set TANDEM_CACHE to another folder');
  const archive = ARCHIVES.get(name);
  await inTurn(`${folder}.lock`, archive ? `downloading ${name}` : 'drawing the images', async () => {
    if (existsSync(folder)) return;
    const partial = `${folder}.partial`;
    await rm(partial, { recursive: true, force: true });
    await mkdir(partial);
    await (archive ? fetchArchive(archive, partial) : draw(partial));
    await move(partial, folder);
  });
  return folder;
}
