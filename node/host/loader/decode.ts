// docs/data.md says what decoding must give, so that a browser can do the same.

import { decode as decodeBmp } from 'bmp-ts';
import sharp, { type Metadata, type Sharp } from 'sharp';
import { withEndMarker } from '../../../src/augment/jpeg-end.ts';
import { decodeNetpbm } from '../../../src/augment/netpbm.ts';
import { cmykToRgb, isDeepPng, type Picture, type PictureFormat, wholeOf } from '../../../src/augment/picture.ts';
import { pictureOf, pictureOfBytes } from '../../../src/augment/rendering.ts';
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
import { heicDecoder } from './heic.ts';
import { decodePlainJpeg } from './jpeg.ts';
import { shortTag } from './tiff-tag.ts';

// Images are decoded side by side, and none is seen twice in a row.
sharp.concurrency(1);
sharp.cache(false);

/** Older BMP headers have no alpha mask. */
const BMP_HEADER_WITH_ALPHA = 56;
/** Where a BMP says how long its header is, and how many colours its palette has. */
const BMP_FIELD = { headerLength: 14, colours: 46 };
/** A TIFF says here whether a channel after the colours is alpha, or just another band, such as infrared. */
const EXTRA_SAMPLES = { tag: 338, band: 0 };
const SIXTEEN_BITS = { full: 0xffff, half: 0x8000 };

/** Whatever a library's decoder throws is taken for its verdict on the file. */
async function judged<Result>(format: PictureFormat, decode: () => Result | Promise<Result>): Promise<Result> {
  try {
    return await decode();
  } catch (error) {
    if (error instanceof UnreadablePicture) throw error;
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
  return pictureOfBytes({ width, height }, data, 4);
}

/** Without the conversion to sRGB, which would keep 8 bits. */
async function readDeep(image: Sharp, { space, depth }: Metadata): Promise<Picture> {
  // sharp would cut a signed value off at zero.
  const shift = depth === 'short' ? SIXTEEN_BITS.half : 0;
  const isWord = depth === 'ushort';
  const unconverted = image.pipelineColourspace(space);
  const { data, info } = await (shift ? unconverted.linear(1, shift) : unconverted)
    .toColourspace(space)
    .raw({ depth: isWord ? 'ushort' : 'float' })
    .toBuffer({ resolveWithObject: true });
  const { buffer } = new Uint8Array(data);
  const values = isWord ? new Uint16Array(buffer) : new Float32Array(buffer).map((value) => value - shift);
  const full = depth === 'float' || depth === 'double' ? 1 : SIXTEEN_BITS.full;
  return pictureOf(info, { values, channels: info.channels, full });
}

function refuseBands(tiff: Buffer, { channels, space }: Metadata): void {
  const isBigTiff = tiff.subarray(2, 4).includes('+');
  const hasBand = !isBigTiff && shortTag(tiff, EXTRA_SAMPLES.tag) === EXTRA_SAMPLES.band;
  if (channels > 4 || (hasBand && space !== 'cmyk'))
    throw new UnreadablePicture(`has ${channels} bands, of which one or three must be chosen first`);
}

async function readWithSharp(bytes: Buffer, format: PictureFormat): Promise<Picture> {
  const ended = format === 'jpeg' ? withEndMarker(bytes) : undefined;
  const failOn = ended ? 'warning' : 'error';
  // Too many channels are refused below, in words that say so.
  const limits = { limitInputPixels: MOST_PIXELS, limitInputChannels: false };
  const image = sharp(ended ?? bytes, { autoOrient: true, ignoreIcc: true, failOn, ...limits });
  // This is a second call, which the other files are spared.
  const header = format === 'jpeg' || format === 'tiff' || isDeepPng(bytes) ? await image.metadata() : undefined;
  if (header && format === 'tiff') refuseBands(bytes, header);
  const isCmyk = header?.space === 'cmyk';
  if (header && header.depth !== 'uchar' && !isCmyk && !header.space.startsWith('lab')) return readDeep(image, header);
  // Left to itself, sharp would convert CMYK through a printer's profile.
  const converted = isCmyk ? image.pipelineColourspace('cmyk').toColourspace('cmyk') : image.toColourspace('srgb');
  const { data, info } = await converted.raw().toBuffer({ resolveWithObject: true });
  return isCmyk ? pictureOfBytes(info, cmykToRgb(data), 3) : pictureOfBytes(info, data, info.channels);
}

function readAs(format: PictureFormat, bytes: Buffer): Promise<Picture> {
  if (format === 'bmp') return readBmp(bytes);
  if (format === 'ppm' || format === 'pgm') return judged(format, () => decodeNetpbm(bytes, refuseOversized));
  if (format !== 'heic') return judged(format, () => readWithSharp(bytes, format));
  const decodeHeic = heicDecoder();
  return judged(format, () => decodeHeic(bytes, refuseOversized));
}

async function decode(bytes: Buffer): Promise<Picture> {
  const format = requireFormat(bytes);
  const picture = await readAs(format, bytes);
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
