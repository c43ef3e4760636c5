// Finds the images in tars. What large ones hold is kept in the cache, since the scan reads every header.

import { open, realpath, stat } from 'node:fs/promises';
import { basename } from 'node:path';
import { deserialize, serialize } from 'node:v8';
import { inLanes } from '../../../src/data/shards/lanes.ts';
import { scanTars, type TarScan, type TarSet, type WithTar } from '../../../src/data/shards/scan.ts';
import { bytes, counted } from '../../../src/util/format.ts';
import { naming, readRange } from '../system/files.ts';
import { KeptFile, LEAST_KEPT_BYTES } from '../system/kept-file.ts';
import { report } from '../system/report.ts';

/** Of the scan's form and rules. */
const VERSION = 2;

const withTar: WithTar = (path, work) =>
  naming(path, async () => {
    const file = await open(path);
    try {
      return await work((offset, length) => readRange(file, offset, length), (await file.stat()).size);
    } finally {
      await file.close();
    }
  });

export async function scanOfTars(set: TarSet): Promise<TarScan> {
  const { paths, labelField } = set;
  const stamps = await inLanes(paths, (path) =>
    naming(path, async () => {
      const { size, mtimeMs } = await stat(path);
      return { name: basename(path), real: await realpath(path), size, mtimeMs };
    }),
  );
  const total = stamps.reduce((sum, { size }) => sum + size, 0);
  if (total < LEAST_KEPT_BYTES) return scanTars(set, withTar, () => {});
  const what = paths.length === 1 ? basename(paths[0]!) : counted(paths.length, 'shard');
  const onShare = (share: number): void =>
    report.progress(`reading ${what}`, share, `${bytes(share * total)} of ${bytes(total)}`);
  const kept = new KeptFile('tars', [VERSION, process.versions.v8, labelField, stamps], `list of images in ${what}`);
  return deserialize(await kept.orElse(async () => serialize(await scanTars(set, withTar, onShare))));
}
