// Firefox gives what it could decode of a cut JPEG, PNG or GIF, as if that were the image.

import type { PictureFormat } from '../../../src/augment/picture.ts';

const [END_OF_JPEG, START_OF_SCAN, END_OF_GIF] = [0xd9, 0xda, 0x3b];
/** The name and the checksum of a PNG's last chunk. */
const END_OF_PNG = [0x49, 0x45, 0x4e, 0x44, 0xae, 0x42, 0x60, 0x82];

/** A sound file may have more after its end, so only a decoder can say for sure. */
export function mayBeCut(bytes: Uint8Array, format: PictureFormat): boolean {
  if (format === 'gif') return bytes.at(-1) !== END_OF_GIF;
  if (format === 'png') return END_OF_PNG.some((byte, at) => bytes.at(at - END_OF_PNG.length) !== byte);
  if (format !== 'jpeg') return false;
  const isMarker = (byte: number, at: number): boolean =>
    bytes[at - 1] === 0xff && (byte === END_OF_JPEG || byte === START_OF_SCAN);
  return bytes.findLast(isMarker) !== END_OF_JPEG;
}
