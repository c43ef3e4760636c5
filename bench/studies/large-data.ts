// How long `tandem train` takes from the start of its process to the end of its first step, on data of ImageNet's size
// and on ten times that.

import { existsSync, mkdirSync, readdirSync, renameSync, rmSync, symlinkSync } from 'node:fs';
import { join, resolve } from 'node:path';
import sharp from 'sharp';
import { openDataset } from '../../node/host/data/datasets.ts';
import { tandemCache } from '../../node/host/system/cache.ts';
import { bytes, grouped } from '../../src/util/format.ts';
import { temporaryFolder } from '../folders.ts';
import { markdownTable } from '../markdown.ts';
import { firstStep } from '../observed.ts';
import { passedOptions } from '../part.ts';
import { writeFolders, writeList, writeRecords } from './large-data-files.ts';

const RUN = '--model mobilenet0.25 --size 32 --batch-size 32 --device cpu'.split(' ');

const options = passedOptions();
const folder = options.keep ? resolve(options.keep) : temporaryFolder();
mkdirSync(folder, { recursive: true });

function made(name: string, write: (path: string) => void): string {
  const path = join(folder, name);
  if (existsSync(path)) return path;
  console.error(`Making ${path}`);
  rmSync(`${path}.partial`, { recursive: true, force: true });
  write(`${path}.partial`);
  renameSync(`${path}.partial`, path);
  return path;
}

const picture = await sharp({ create: { width: 8, height: 8, channels: 3, background: 'teal' } })
  .webp()
  .toBuffer();
const pictures = (): string => made('folders', (path) => writeFolders(path, picture));
const CASES = {
  list: () => made('list', (path) => writeList(path, pictures(), 1)),
  'list, ten times': () => made('list-10', (path) => writeList(path, pictures(), 10)),
  'class folders': pictures,
  RecordIO: () => made('records', (path) => writeRecords(path, picture, 1)),
  'RecordIO, ten times': () => made('records-10', (path) => writeRecords(path, picture, 10)),
};

// A cache of its own, with the user's runtime and none of the user's scans.
const cache = temporaryFolder();
for (const name of existsSync(tandemCache()) ? readdirSync(tandemCache()) : []) {
  if (name !== 'folders' && name !== 'records') symlinkSync(join(tandemCache(), name), join(cache, name));
}
process.env.TANDEM_CACHE = cache;

const rows = [['Data', 'Pictures', 'First step, s', 'With the kept scan', 'Peak memory', 'Index']];
for (const [name, make] of Object.entries(CASES)) {
  if (!name.match(options.cases ?? '')) continue;
  const data = make();
  console.error(`Timing ${name}`);
  const runs = [await firstStep([data, ...RUN]), await firstStep([data, ...RUN])];
  const { train } = await openDataset(data);
  const peak = Math.max(...runs.map(({ peakMemoryBytes }) => peakMemoryBytes));
  rows.push([
    name,
    grouped(train.length),
    ...runs.map(({ end }) => end.toFixed(1)),
    bytes(peak),
    bytes(train.byteLength),
  ]);
  console.error(rows.at(-1)!.join('  '));
}
console.log(markdownTable(rows));
console.log(
  '\nEvery file that is named exists, as a hard link to a small picture, and the system has the folders in memory.\n' +
    'The longer list reaches them through ten symbolic links, and each of its 10,000 folders is listed.',
);
