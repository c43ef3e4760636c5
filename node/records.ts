// Finds a RecordIO file's records. A large file's are kept in the cache, since the scan reads a little of each.

import { createHash } from 'node:crypto';
import { open, readFile, realpath } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { type RandomAccess, type RecordTable, scanRecords } from '../src/data/recordio.ts';
import type { DataFiles } from '../src/data/records.ts';
import { messageOf } from '../src/errors.ts';
import { bytes } from '../src/report/format.ts';
import { tandemCache } from './cache.ts';
import { diskFiles, explainFileError, naming, readRange, replaceFile } from './files.ts';
import { inTurn } from './lock.ts';
import { terminal } from './terminal/terminal.ts';

const LEAST_CACHED_BYTES = 2 ** 28;
/** Of the table's form. */
const VERSION = 1;

/** A cache that cannot be written costs only time. */
async function cached(file: string, path: string, scan: () => Promise<RecordTable>): Promise<RecordTable> {
  const kept = (): Promise<RecordTable> =>
    readFile(file).then((stored) => new Float64Array(new Uint8Array(stored).buffer));
  let scanning: Promise<RecordTable> | undefined;
  const make = async (): Promise<RecordTable> => {
    scanning = scan();
    await replaceFile(file, new Uint8Array((await scanning).buffer));
    return scanning;
  };
  try {
    return await kept().catch(() => inTurn(`${file}.lock`, `reading ${path}`, () => kept().catch(make)));
  } catch (error) {
    const table = await (scanning ?? scan());
    terminal.warn(`The list of records in ${path} cannot be kept for next time. ${messageOf(explainFileError(error))}`);
    return table;
  }
}

async function recordsOf(path: string): Promise<RecordTable> {
  const file = await open(path);
  try {
    const { size, mtimeMs } = await file.stat();
    const access: RandomAccess = { size, read: (offset, length) => readRange(file, offset, length) };
    if (size < LEAST_CACHED_BYTES) return await scanRecords(access, () => {});
    const scan = (): Promise<RecordTable> =>
      scanRecords(access, (share) =>
        terminal.progress(`reading ${basename(path)}`, share, `${bytes(share * size)} of ${bytes(size)}`),
      );
    const key = createHash('sha256').update(JSON.stringify([VERSION, await realpath(path), size, mtimeMs]));
    return await cached(join(tandemCache(), 'records', key.digest('hex')), path, scan);
  } finally {
    terminal.clearProgress();
    await file.close();
  }
}

export const dataFiles: DataFiles = { ...diskFiles, records: (path) => naming(path, () => recordsOf(path)) };
