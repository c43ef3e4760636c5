// PPM and PGM, binary and plain: three numbers, and then the values. The libraries for them lose values past 8 bits.

import type { Dimensions, Picture } from './picture.ts';
import { pictureOf } from './rendering.ts';

const GAP = String.raw`(?:\s|#[^\n\r]*[\n\r])+`;
const HEADER = new RegExp(String.raw`^P([2356])${GAP}(\d+)${GAP}(\d+)${GAP}(\d+)\s`);
const LONGEST_HEADER = 4096;
const [ZERO, SPACE] = [0x30, 0x20];

/** Gives how many it found. */
function readPlain(text: Uint8Array, values: Uint16Array): number {
  let [count, value] = [0, -1];
  for (let at = 0; at <= text.length && count < values.length; at++) {
    const byte = text[at] ?? SPACE;
    if (byte >= ZERO && byte <= ZERO + 9) value = 10 * Math.max(0, value) + byte - ZERO;
    else if (byte > SPACE) throw new Error('a value is not a number');
    else if (value >= 0) [values[count++], value] = [value, -1];
  }
  return count;
}

/** Throws the reason if the file is damaged. `checkSize` is called before any room is made. */
export function decodeNetpbm(bytes: Uint8Array, checkSize: (size: Dimensions) => void): Picture {
  const header = HEADER.exec(String.fromCharCode(...bytes.subarray(0, LONGEST_HEADER)));
  const [kind = 0, width = 0, height = 0, full = 0] = header?.slice(1).map(Number) ?? [];
  if (!header || width * height * full === 0 || full > 0xffff) throw new Error('its header is broken');
  checkSize({ width, height });
  const [channels, isPlain, isWide] = [kind % 3 === 0 ? 3 : 1, kind < 5, full > 255];
  const [body, count] = [bytes.subarray(header[0].length), width * height * channels];
  if (body.length < (isWide && !isPlain ? 2 : 1) * count) throw new Error('it is cut short');

  const values = new Uint16Array(count);
  if (isPlain) {
    if (readPlain(body, values) < count) throw new Error('it is cut short');
  } else if (isWide) for (let at = 0; at < count; at++) values[at] = 256 * body[2 * at]! + body[2 * at + 1]!;
  else values.set(body.subarray(0, count));
  if (isWide) return pictureOf({ width, height }, { values, channels, full });
  const levels = full === 255 ? values : values.map((value) => Math.min(255, Math.round((value * 255) / full)));
  return pictureOf({ width, height }, { values: new Uint8Array(levels), channels, full: 255 });
}
