/** Upright values as a file stores them, row by row. */
export interface Stored {
  readonly values: Uint8Array | Uint16Array | Float32Array;
  /** Grey, grey and alpha, RGB, or RGBA. Alpha is not premultiplied. */
  readonly channels: number;
  /** The value that the format means as white, and as opaque. */
  readonly full: number;
}

/** Upright RGB pixels, row by row. */
export interface Picture {
  readonly width: number;
  readonly height: number;
  readonly data: Uint8Array;
  /** Where `data` is only one rendering of the file: it has transparency, or more than 8 bits. */
  readonly stored?: Stored;
}

export type Dimensions = Pick<Picture, 'width' | 'height'>;

export interface Box extends Dimensions {
  readonly left: number;
  readonly top: number;
}

export const REDUCTIONS = [1, 2, 4, 8] as const;

/** What is needed of an image. A decoder may give all of it at full size instead. */
export interface Needed extends Box {
  /** Squares of this side may be averaged to one pixel. The box is in those pixels. */
  readonly reduction?: (typeof REDUCTIONS)[number];
}

export function reducedBy({ width, height }: Dimensions, reduction = 1): Dimensions {
  return { width: Math.ceil(width / reduction), height: Math.ceil(height / reduction) };
}

/** What normalisation subtracts and then divides by: per channel, for pixels from 0 to 1. */
export interface ChannelSpread {
  readonly mean: readonly number[];
  readonly std: readonly number[];
}

export function wholeOf({ width, height }: Dimensions): Box {
  return { left: 0, top: 0, width, height };
}

/** Lays `part` on an image, which must hold all of it. */
export function paste(part: Picture, { width, data }: Picture, left: number, top: number): void {
  const line = part.width * 3;
  for (let row = 0; row < part.height; row++)
    data.set(part.data.subarray(row * line, (row + 1) * line), ((top + row) * width + left) * 3);
}

export const FORMAT_NAMES = 'JPEG, PNG, WebP, GIF, BMP, TIFF, PPM, PGM, AVIF or HEIC';
export type PictureFormat = 'jpeg' | 'png' | 'webp' | 'gif' | 'bmp' | 'tiff' | 'ppm' | 'pgm' | 'avif' | 'heic';

/** The runs that stored no split passed over these. */
export const LATER_EXTENSIONS = 'tiff?|p[pgn]m|avif|hei[cf]';
/** As a pattern. */
export const EXTENSIONS = `jpe?g|jfif|png|webp|gif|bmp|${LATER_EXTENSIONS}`;

/** How many of a file's first bytes `sniffFormat` needs. */
export const SIGNATURE_LENGTH = 32;

export function sniffFormat(bytes: Uint8Array): PictureFormat | null {
  const start = String.fromCharCode(...bytes.subarray(0, SIGNATURE_LENGTH));
  if (start.startsWith('\xff\xd8\xff')) return 'jpeg';
  if (start.startsWith('\x89PNG')) return 'png';
  if (start.startsWith('RIFF') && start.slice(8, 12) === 'WEBP') return 'webp';
  if (start.startsWith('GIF8')) return 'gif';
  // Two letters alone would match a text; the reserved field is all but always zero.
  if (start.startsWith('BM') && start.slice(6, 10).includes('\0')) return 'bmp';
  if (/^(II[*+]\0|MM\0[*+])/.test(start)) return 'tiff';
  if (/^P[36]\s+[#\d]/.test(start)) return 'ppm';
  if (/^P[25]\s+[#\d]/.test(start)) return 'pgm';
  // The two share a container, whose first box lists its brands.
  if (/^.{4}ftyp(.{4})*avi[fs]/s.test(start)) return 'avif';
  if (/^.{4}ftyp(.{4})*he[iv][cx]/s.test(start)) return 'heic';
  return null;
}

const PNG_DEPTH_AT = 24;

export function isDeepPng(bytes: Uint8Array): boolean {
  return bytes[PNG_DEPTH_AT] === 16 && sniffFormat(bytes) === 'png';
}

/** The plain conversion of Pillow and browsers, which uses no colour profile. */
export function cmykToRgb(cmyk: Uint8Array): Uint8Array {
  const rgb = new Uint8Array((cmyk.length / 4) * 3);
  for (let from = 0, to = 0; from < cmyk.length; from += 4) {
    for (let ink = from; ink < from + 3; ink++) rgb[to++] = ((255 - cmyk[ink]!) * (255 - cmyk[from + 3]!)) / 255 + 0.5;
  }
  return rgb;
}
