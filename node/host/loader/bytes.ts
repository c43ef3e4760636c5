// A loader thread's memory and reads. Neither goes through anything that threads share: malloc, or libuv's pool.

import { closeSync, fstatSync, openSync, readFileSync, readSync } from 'node:fs';
import type { ByteRange } from '../../../src/data/files.ts';

/** Gives bytes that may hold anything. */
export type Allocate = (length: number) => Uint8Array;

/** Rare, and too much for each of many threads to keep. */
const MOST_BYTES_KEPT = 2 ** 23;

/** Each array is good until the next is asked for. */
export function reusedBytes(): Allocate {
  let kept = new Uint8Array(0);
  return (length) => {
    if (length > MOST_BYTES_KEPT) return new Uint8Array(length);
    if (length > kept.length) kept = new Uint8Array(length);
    return kept.subarray(0, length);
  };
}

/** `readBytes`, on this thread. */
export function readNow(path: string, range: ByteRange | undefined, allocate: Allocate): Uint8Array {
  const file = openSync(path, 'r');
  try {
    const { size } = fstatSync(file);
    // A pipe has no size, and Node refuses a file that is too large.
    if (!range && (size === 0 || size > MOST_BYTES_KEPT)) return readFileSync(file);
    const { offset, length } = range ?? { offset: 0, length: size };
    const bytes = allocate(Math.max(0, Math.min(length, size - offset)));
    let filled = 0;
    for (let count = 1; count > 0 && filled < bytes.length; filled += count) {
      count = readSync(file, bytes, filled, bytes.length - filled, offset + filled);
    }
    return bytes.subarray(0, filled);
  } finally {
    closeSync(file);
  }
}
