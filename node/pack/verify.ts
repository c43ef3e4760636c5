// Opening a pack looks at the ends of its shards. This reads them through.

import { createHash } from 'node:crypto';
import { createReadStream, existsSync } from 'node:fs';
import type { Problem } from '../../src/data/dataset.ts';
import { joinPath } from '../../src/data/files.ts';
import { inLanes } from '../../src/data/shards/lanes.ts';
import { MANIFEST } from '../../src/data/shards/manifest.ts';
import { RESTORE_SHARD, readFinishedManifest, SEAL_BYTES } from '../../src/data/shards/pack.ts';
import { counted, grouped } from '../../src/util/format.ts';
import { diskFiles, naming } from '../host/system/files.ts';
import { report } from '../host/system/report.ts';

const CHUNK_BYTES = 2 ** 20;
const ALTERED = `was altered after it was packed. ${RESTORE_SHARD}`;

async function digestOfStart(path: string, length: number): Promise<string> {
  const hash = createHash('sha256');
  const chunks = length > 0 ? createReadStream(path, { end: length - 1, highWaterMark: CHUNK_BYTES }) : [];
  for await (const chunk of chunks) hash.update(chunk);
  return hash.digest('hex');
}

/** None where `root` is no pack. */
export async function alteredShards(root: string): Promise<Problem[]> {
  if (!existsSync(joinPath(root, MANIFEST))) return [];
  const { train, val } = (await readFinishedManifest(diskFiles, root)).splits;
  const shards = [...train.shards, ...val.shards];
  const found = await inLanes(shards, async ({ file, size, sha256 }, at) => {
    report.progress('verifying', at / shards.length, `${grouped(at)}/${counted(shards.length, 'shard')}`);
    const path = joinPath(root, file);
    const digest = await naming(path, () => digestOfStart(path, size - SEAL_BYTES));
    return digest === sha256 ? [] : [{ file: path, problem: ALTERED }];
  });
  return found.flat();
}
