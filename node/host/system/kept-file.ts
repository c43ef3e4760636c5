// What took long to find or to compile, kept in Tandem's cache. A file that is missing, damaged or unwritable costs only time.

import { createHash, randomUUID } from 'node:crypto';
import { mkdir, open, readdir, rm, stat, utimes, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { crc32 } from 'node:zlib';
import { messageOf } from '../../../src/util/errors.ts';
import { tandemCache } from './cache.ts';
import { explainFileError, LONGEST_READ, PARTIAL, readRange } from './files.ts';
import { inTurn } from './lock.ts';
import { move } from './move.ts';
import { report } from './report.ts';

/** Data files smaller than this are scanned each time. */
export const LEAST_KEPT_BYTES = 2 ** 28;
/** Of each kind. Those used longest ago go first, and the latest always stays. */
const MOST_KEPT = { files: 100, bytes: 2 ** 30 };
const CHECKSUM_BYTES = 4;

/** It starts from 1, so that zeros do not pass. */
const checksumOf = (bytes: Uint8Array): Buffer => Buffer.from(Uint32Array.of(crc32(bytes, 1)).buffer);

async function readChecked(path: string): Promise<Uint8Array | undefined> {
  const file = await open(path);
  try {
    const length = (await file.stat()).size - CHECKSUM_BYTES;
    if (length <= 0 || length > LONGEST_READ) return undefined;
    const bytes = await readRange(file, 0, length);
    return checksumOf(bytes).equals(await readRange(file, length, CHECKSUM_BYTES)) ? bytes : undefined;
  } finally {
    await file.close();
  }
}

/** Another process may be doing the same. */
async function prune(folder: string): Promise<void> {
  const found = await Promise.all(
    (await readdir(folder)).map((name) =>
      stat(join(folder, name)).then(
        ({ size, mtimeMs }) => [{ name, size, mtimeMs }],
        () => [],
      ),
    ),
  );
  const latestFirst = found.flat().sort((a, b) => b.mtimeMs - a.mtimeMs);
  let total = 0;
  for (const [place, { name, size }] of latestFirst.entries()) {
    const isFirst = total === 0;
    total += size;
    if (place >= MOST_KEPT.files || (total > MOST_KEPT.bytes && !isFirst))
      await rm(join(folder, name), { force: true });
  }
}

export class KeptFile {
  private readonly file: string;

  /** `kind` is a folder in the cache, `key` all that the result depends on, and `what` that result in words. */
  constructor(
    kind: string,
    key: readonly unknown[],
    private readonly what: string,
  ) {
    this.file = join(tandemCache(), kind, createHash('sha256').update(JSON.stringify(key)).digest('hex'));
  }

  /** The bytes fill their buffer, so that any typed array can be laid over it. */
  async read(): Promise<Uint8Array | undefined> {
    const bytes = await readChecked(this.file).catch(() => undefined);
    if (bytes) await utimes(this.file, new Date(), new Date()).catch(() => {});
    return bytes;
  }

  /** Any number of processes may write at once. */
  async write(bytes: Uint8Array): Promise<void> {
    const partial = `${this.file}.${randomUUID()}${PARTIAL}`;
    try {
      await mkdir(dirname(partial), { recursive: true });
      await writeFile(partial, [bytes, checksumOf(bytes)]);
      await move(partial, this.file);
      await prune(dirname(partial));
    } catch (error) {
      await rm(partial, { force: true }).catch(() => {});
      const cause = messageOf(explainFileError(error, dirname(partial)));
      report.warn(`The ${this.what} cannot be kept for next time. ${cause} TANDEM_CACHE moves the cache.`);
    }
  }

  async forget(): Promise<void> {
    await rm(this.file, { force: true }).catch(() => {});
  }

  /** What is kept, or else what `scan` gives. Of several processes, one scans and the others wait for it. */
  async orElse(scan: () => Promise<Uint8Array>): Promise<Uint8Array> {
    let making: Promise<Uint8Array> | undefined;
    const make = (): Promise<Uint8Array> => {
      making ??= this.read().then(async (kept) => {
        const bytes = kept ?? (await scan());
        if (!kept) await this.write(bytes);
        return bytes;
      });
      return making;
    };
    // Where the lock cannot be had, each scans for itself. A scan that has failed is not tried again.
    return (await this.read()) ?? inTurn(`${this.file}.lock`, `the ${this.what}`, make).catch(make);
  }
}
