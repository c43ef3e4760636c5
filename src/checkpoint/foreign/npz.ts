// NumPy's .npz: a zip with one .npy file per array.

import type { FileEntry } from '@zip.js/zip.js/lib/zip-core-native.js';
import { messageOf, UserError } from '../../util/errors.ts';
import { grouped } from '../../util/format.ts';
import { isOvergrown, OVERGROWN } from '../../util/limits.ts';
import { damaged } from '../damaged.ts';
import { type NpyArray, parseNpy } from '../npy.ts';
import { pickleRefusal } from './refusals.ts';

/** Each array's name, and a function that unpacks it. */
export type Npz = ReadonlyMap<string, () => Promise<NpyArray>>;

const SIGNATURE = [0x50, 0x4b, 3, 4];
const MAX_UNPACKED_GIB = 2;
/** The most that deflate can achieve. */
const MAX_COMPRESSION = 1032;
const MAX_ARRAYS = 100_000;

export function isZip(bytes: Uint8Array): boolean {
  return SIGNATURE.every((byte, index) => bytes[index] === byte);
}

async function listFiles(bytes: Uint8Array): Promise<FileEntry[]> {
  const { Uint8ArrayReader, ZipReader } = await import('@zip.js/zip.js/lib/zip-core-native.js');
  const reader = new ZipReader(new Uint8ArrayReader(bytes), { useWebWorkers: false, checkCrc32: true });
  const files: FileEntry[] = [];
  for await (const entry of reader.getEntriesGenerator()) {
    if (!entry.directory && files.push(entry) > MAX_ARRAYS)
      throw new Error(`it has more than ${grouped(MAX_ARRAYS)} files`);
  }
  return files;
}

export async function openNpz(bytes: Uint8Array, source: string): Promise<Npz> {
  const refuse = (what: string) => (error: unknown) => {
    throw damaged(source, `${what} cannot be read (${messageOf(error)})`);
  };
  const files = await listFiles(bytes).catch(refuse('its list of contents'));
  if (files.some(({ filename }) => /(^|\/)data\.pkl$/.test(filename))) throw pickleRefusal(source);
  const arrays = files.filter(({ filename }) => filename.endsWith('.npy'));
  if (arrays.length === 0)
    throw new UserError('invalid-weights', `${source} is a zip, not a file of weights. Unpack it first.`);
  // zip.js stops a file that outgrows the size it declares.
  const unpacked = arrays.reduce((sum, { uncompressedSize }) => sum + uncompressedSize, 0);
  if (unpacked > MAX_COMPRESSION * bytes.length) throw damaged(source, 'it claims to hold more than it can');
  if (isOvergrown(bytes.length, unpacked)) {
    throw new UserError(
      'invalid-weights',
      `${source} ${OVERGROWN}. If you trust it, save it again with numpy.savez, uncompressed.`,
    );
  }
  if (unpacked > MAX_UNPACKED_GIB * 2 ** 30) {
    throw new UserError(
      'invalid-weights',
      `${source} unpacks to over ${MAX_UNPACKED_GIB} GiB, the most that is read. Check that it is the right file.`,
    );
  }
  return new Map(
    arrays.map((file) => {
      const name = file.filename.slice(0, -'.npy'.length);
      const unpack = async (): Promise<NpyArray> =>
        parseNpy(new Uint8Array(await file.arrayBuffer().catch(refuse(name))), `${source} (${name})`);
      return [name, unpack];
    }),
  );
}
