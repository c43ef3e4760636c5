// A zip is read where it lies, a file at a time.

import { BlobReader, BlobWriter, configure, type FileEntry, ZipReader } from '@zip.js/zip.js/lib/zip-core-native.js';
import { RECORD_FILE } from '../../../../src/data/layouts/split-files.ts';
import { UserError } from '../../../../src/util/errors.ts';
import { isOvergrown, isOverlong, OVERLONG_PATH } from '../../../../src/util/limits.ts';
import { explainReading, reasonOf } from '../failures.ts';
import type { Source } from '../source.ts';
import { LINK, Tree } from '../tree.ts';
import { damaged, overgrown, UNPACK_IT } from './wording.ts';

// This is a worker already.
configure({ useWebWorkers: false });

/** A file is unpacked in memory. zip.js stops one that outgrows the size it declares. */
const MOST_FILE_MIB = 256;

/** But RecordIO, whose images hardly compress, may be of any size: the browser keeps a large blob on the disk. */
const MOST_RECORD_GROWTH = 4;

const FILE_TYPE = { mask: 0o170000, link: 0o120000 };

const utf8 = new TextDecoder('utf-8', { fatal: true });

/** macOS and Linux write UTF-8 without saying so. Anything else is left to the format's own code page. */
function decodeText(bytes: Uint8Array): string | undefined {
  try {
    return utf8.decode(bytes);
  } catch {
    return undefined;
  }
}

function explain(error: unknown, name: string): UserError {
  return error instanceof DOMException ? explainReading(error, name) : damaged(name, reasonOf(error));
}

async function unzip(entry: FileEntry, path: string): Promise<Blob> {
  const isLarge = entry.uncompressedSize > MOST_FILE_MIB * 2 ** 20;
  if (isLarge && !(RECORD_FILE.test(path) && entry.uncompressedSize <= MOST_RECORD_GROWTH * entry.compressedSize)) {
    throw new UserError(
      'invalid-data',
      `${path} is over ${MOST_FILE_MIB} MiB when unpacked. Take it out of the archive.`,
    );
  }
  try {
    if (isLarge) return await entry.getData(new BlobWriter(), { checkSignature: true });
    return new Blob([await entry.arrayBuffer({ checkSignature: true })]);
  } catch (error) {
    throw explain(error, path);
  }
}

export async function openZip(
  file: File,
  name: string,
  onShare: (share: number) => void,
): Promise<{ root: string; source: Source }> {
  const tree = new Tree(unzip);
  const reader = new ZipReader(new BlobReader(file), { decodeText });
  let unpacked = 0;
  try {
    for await (const entry of reader.getEntriesGenerator({ onprogress: (done, all) => onShare(done / all) })) {
      if (entry.encrypted) throw new UserError('invalid-data', `${file.name} has a password. To use it, ${UNPACK_IT}.`);
      const isLink = ((entry.externalFileAttributes >>> 16) & FILE_TYPE.mask) === FILE_TYPE.link;
      // Windows PowerShell writes backslashes.
      const path = entry.filename.replaceAll('\\', '/');
      if (isOverlong(path)) throw new Error(`it has ${OVERLONG_PATH}`);
      unpacked += entry.uncompressedSize;
      if (isOvergrown(file.size, unpacked)) throw overgrown(file.name);
      tree.add(path, entry.directory || path.endsWith('/') ? undefined : isLink ? LINK : entry);
    }
  } catch (error) {
    throw error instanceof UserError ? error : explain(error, file.name);
  }
  return tree.asArchive(name);
}
