// Limits on input that several readers share. docs/limits.md lists these, and each format's own.

import { grouped } from './format.ts';

/** Of an image. A 200-megapixel phone camera fits. */
export const MOST_PIXELS = 2 ** 28;
/** What a JPEG or a GIF can have. Resampling takes memory by the length of a row. */
export const LONGEST_SIDE = 65_535;

/** That weights, a `config.json`, a list's names or a file of names may have. */
export const MOST_CLASSES = 1_000_000;
/** In characters. */
export const LONGEST_CLASS_NAME = 1000;

/** Linux's length. Finding a file takes time by the square of its depth. */
const MOST_IN_PATH = { characters: 4096, folders: 64 };
export const OVERLONG_PATH = `a path of more than ${grouped(MOST_IN_PATH.characters)} characters or ${MOST_IN_PATH.folders} folders`;

/** For a path in a list or an archive. */
export function isOverlong(path: string): boolean {
  const { characters, folders } = MOST_IN_PATH;
  return path.length > characters || (path.length > 2 * folders && path.split('/').length > folders + 1);
}

/** Images and weights hardly compress, so an archive that grows past both of these holds something else. */
const MOST_GROWTH = { factor: 100, bytes: 2 ** 28 };
/** Worded to follow an archive's name. */
export const OVERGROWN = `grows to over ${MOST_GROWTH.factor} times its size, which images and weights do not`;

export function isOvergrown(packedBytes: number, unpackedBytes: number): boolean {
  return unpackedBytes > Math.max(MOST_GROWTH.bytes, MOST_GROWTH.factor * packedBytes);
}

/** Of a safetensors file: what an array holds in Node 20. A large ViT with AdamW's state takes most of that. */
export const MOST_CHECKPOINT_BYTES = 2 ** 32 - 1;
