// docs/data.md says what decoding must give, so that a browser can do the same.

import { decode as decodeBmp } from 'bmp-ts';
import sharp from 'sharp';
import { cmykToRgb, overWhite, type Picture, type PictureFormat, wholeOf } from '../../../src/augment/picture.ts';
import type { PictureReader } from '../../../src/data/batches/batches.ts';
import {
  damagedPicture,
  oversizedPicture,
  refuseOversized,
  requireFormat,
  UnreadablePicture,
} from '../../../src/data/batches/unreadable.ts';
import type { ByteRange } from '../../../src/data/files.ts';
import { readEncoded } from '../../../src/data/ranges.ts';
import { messageOf, UserError } from '../../../src/util/errors.ts';
import { MOST_PIXELS } from '../../../src/util/limits.ts';
import { fileErrorCause } from '../system/files.ts';
import { type Allocate, readNow, reusedBytes } from './bytes.ts';
import { decodePlainJpeg } from './jpeg.ts';

// Images are decoded side by side, and none is seen twice in a row.
sharp.concurrency(1);
sharp.cache(false);

/** Older BMP headers have no alpha mask. */
const BMP_HEADER_WITH_ALPHA = 56;
/** Where a BMP says how long its header is, and how many colours its palette has. */
const BMP_FIELD = { headerLength: 14, colours: 46 };

/** Whatever a library's decoder throws is taken for its verdict on the file. */
async function judged<Result>(format: PictureFormat, decode: () => Result | Promise<Result>): Promise<Result> {
  try {
    return await decode();
  } catch (error) {
    const reason = messageOf(error).split('\n')[0]!;
    throw /pixel limit|maximum resolution/.test(reason) ? oversizedPicture() : damagedPicture(format, reason);
  }
}

async function readBmp(bytes: Buffer): Promise<Picture> {
  const { width, height, data } = await judged('bmp', () => {
    // The decoder would make room for them first.
    if (bytes.readUInt32LE(BMP_FIELD.colours) > bytes.length) throw new Error('its palette is cut short');
    return decodeBmp(bytes, { toRGBA: true, maxResolutionInMP: MOST_PIXELS / 1e6 });
  });
  const hasMask = bytes.readUInt32LE(BMP_FIELD.headerLength) >= BMP_HEADER_WITH_ALPHA;
  // As in browsers, an alpha channel that is zero throughout is taken as unused.
  const hasAlpha = hasMask && data.some((value, i) => i % 4 === 3 && value > 0);
  for (let alpha = 3; !hasAlpha && alpha < data.length; alpha += 4) data[alpha] = 255;
  return { width, height, data: overWhite(data) };
}

async function readWithSharp(bytes: Buffer, format: PictureFormat): Promise<Picture> {
  const image = sharp(bytes, { autoOrient: true, ignoreIcc: true, failOn: 'error', limitInputPixels: MOST_PIXELS });
  const isCmyk = format === 'jpeg' && (await judged(format, () => image.metadata())).space === 'cmyk';
  // Left to itself, sharp would convert CMYK through a printer's profile.
  const converted = isCmyk ? image.pipelineColourspace('cmyk').toColourspace('cmyk') : image.toColourspace('srgb');
  const { data, info } = await judged(format, () => converted.raw().toBuffer({ resolveWithObject: true }));
  const rgb = isCmyk ? cmykToRgb(data) : info.channels === 4 ? overWhite(data) : data;
  return { width: info.width, height: info.height, data: new Uint8Array(rgb.buffer, rgb.byteOffset, rgb.length) };
}

async function decode(bytes: Buffer): Promise<Picture> {
  const format = requireFormat(bytes);
  const picture = await (format === 'bmp' ? readBmp(bytes) : readWithSharp(bytes, format));
  // The decoders have counted its pixels. To ask for its sides beforehand would cost every image a second call.
  refuseOversized(picture);
  return picture;
}

/** All of it, into new memory, unless told otherwise. */
export async function decodePicture(
  encoded: Uint8Array,
  needed: Parameters<PictureReader>[1] = wholeOf,
  allocate: Allocate = reusedBytes(),
): Promise<Picture> {
  const bytes = Buffer.from(encoded.buffer, encoded.byteOffset, encoded.length);
  return decodePlainJpeg(bytes, needed, allocate) ?? decode(bytes);
}

/** A reader for one image at a time, whose memory serves again. */
export function pictureReader(): PictureReader {
  const [forFile, forPixels] = [reusedBytes(), reusedBytes()];
  const read = async (path: string, range?: ByteRange): Promise<Uint8Array> => readNow(path, range, forFile);
  return async (file, needed) => {
    const encoded = await readEncoded({ read }, file).catch((error: unknown) => {
      const cause = fileErrorCause(error);
      if (!cause && !(error instanceof UserError) && !(error as NodeJS.ErrnoException).syscall) throw error;
      throw new UnreadablePicture(cause ?? `cannot be read (${messageOf(error)})`);
    });
    return decodePicture(encoded, needed, forPixels);
  };
}

/** A whole image, to keep. */
export function readPicture(file: string): Promise<Picture> {
  return pictureReader()(file, wholeOf);
}
