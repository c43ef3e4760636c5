// An image as a pack holds it.

import sharp from 'sharp';
import { type Picture, sniffFormat } from '../../src/augment/picture.ts';
import { problemOf } from '../../src/data/batches/unreadable.ts';
import { readEncoded } from '../../src/data/ranges.ts';
import type { PackOptions } from '../../src/data/shards/manifest.ts';
import { messageOf, UserError } from '../../src/util/errors.ts';
import { decodePicture } from '../host/loader/decode.ts';
import { fileErrorCause, readBytes } from '../host/system/files.ts';

export type Packed =
  | { readonly bytes: Uint8Array; readonly extension: string; readonly isResized: boolean }
  /** Worded to follow the image's name. */
  | { readonly problem: string };

const LONGEST_JPEG_SIDE = 65_500;

/** The long side is rounded down, as evaluation rounds it, so that a centre crop takes the same part of the image. */
function cappedSize({ width, height }: Picture, cap: number): { width: number; height: number } | undefined {
  const short = Math.min(width, height);
  const size = { width: Math.floor((width * cap) / short), height: Math.floor((height * cap) / short) };
  return short > cap && Math.max(size.width, size.height) <= LONGEST_JPEG_SIDE ? size : undefined;
}

/** Every image is decoded, as training would, so that a bad one is found now. */
export async function packPicture(file: string, { shortSide, quality }: PackOptions): Promise<Packed> {
  let bytes: Uint8Array;
  let picture: Picture;
  try {
    bytes = await readEncoded({ read: readBytes }, file);
  } catch (error) {
    const problem = fileErrorCause(error);
    if (problem) return { problem };
    // A failing disk or network is no fault of the image, which must not be left out for good.
    throw new UserError('file-system', `${file} cannot be read (${messageOf(error)}). Check the disk that it is on.`);
  }
  try {
    picture = await decodePicture(bytes);
  } catch (error) {
    return { problem: problemOf(error) };
  }
  // A JPEG would lose transparency, and all but 8 bits.
  const size = shortSide === null || picture.stored ? undefined : cappedSize(picture, shortSide);
  if (!size) return { bytes, extension: sniffFormat(bytes)!.replace('jpeg', 'jpg'), isResized: false };
  const { width, height, data } = picture;
  // Upright, baseline, with halved colour planes and no metadata: the JPEG that is least work to decode.
  const jpeg = await sharp(data, { raw: { width, height, channels: 3 }, limitInputPixels: false })
    .resize({ ...size, fit: 'fill', kernel: 'cubic' })
    .jpeg({ quality: quality!, progressive: false, chromaSubsampling: '4:2:0' })
    .toBuffer();
  return { bytes: jpeg, extension: 'jpg', isResized: true };
}
