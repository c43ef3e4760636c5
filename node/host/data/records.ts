// Finds a RecordIO file's records. A large file's are kept in the cache, since the scan reads a little of each.

import { open, realpath } from 'node:fs/promises';
import { basename } from 'node:path';
import type { DataFiles } from '../../../src/data/data-files.ts';
import { type RandomAccess, type RecordTable, scanRecords } from '../../../src/data/layouts/recordio.ts';
import { bytes } from '../../../src/util/format.ts';
import { diskFiles, naming, readRange } from '../system/files.ts';
import { KeptFile, LEAST_KEPT_BYTES } from '../system/kept-file.ts';
import { report } from '../system/report.ts';
import { scanOfTars } from './tars.ts';

/** Of the table's form. */
const VERSION = 1;

async function recordsOf(path: string): Promise<RecordTable> {
  const file = await open(path);
  try {
    const { size, mtimeMs } = await file.stat();
    const access: RandomAccess = { size, read: (offset, length) => readRange(file, offset, length) };
    if (size < LEAST_KEPT_BYTES) return await scanRecords(access, () => {});
    const onShare = (share: number): void =>
      report.progress(`reading ${basename(path)}`, share, `${bytes(share * size)} of ${bytes(size)}`);
    const kept = new KeptFile('records', [VERSION, await realpath(path), size, mtimeMs], `list of records in ${path}`);
    const table = await kept.orElse(async () => new Uint8Array((await scanRecords(access, onShare)).buffer));
    return new Float64Array(table.buffer);
  } finally {
    await file.close();
  }
}

export const dataFiles: DataFiles = {
  ...diskFiles,
  records: (path) => naming(path, () => recordsOf(path)),
  tars: scanOfTars,
};
