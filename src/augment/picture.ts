/** Upright RGB pixels, row by row. */
export interface Picture {
  readonly width: number;
  readonly height: number;
  readonly data: Uint8Array;
}

export type Dimensions = Pick<Picture, 'width' | 'height'>;

export interface Box extends Dimensions {
  readonly left: number;
  readonly top: number;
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

export const FORMAT_NAMES = 'JPEG, PNG, WebP, GIF or BMP';
export type PictureFormat = 'jpeg' | 'png' | 'webp' | 'gif' | 'bmp';

/** How many of a file's first bytes `sniffFormat` needs. */
export const SIGNATURE_LENGTH = 12;

export function sniffFormat(bytes: Uint8Array): PictureFormat | null {
  const start = String.fromCharCode(...bytes.subarray(0, SIGNATURE_LENGTH));
  if (start.startsWith('\xff\xd8\xff')) return 'jpeg';
  if (start.startsWith('\x89PNG')) return 'png';
  if (start.startsWith('RIFF') && start.slice(8) === 'WEBP') return 'webp';
  if (start.startsWith('GIF8')) return 'gif';
  // Two letters alone would match a text; the reserved field is all but always zero.
  if (start.startsWith('BM') && start.slice(6, 10).includes('\0')) return 'bmp';
  return null;
}

/** Lays RGBA pixels, not premultiplied, over white: what an image looks like on a page. */
export function overWhite(rgba: Uint8Array): Uint8Array {
  return toRgb(rgba, (colour, alpha) => 255 - ((255 - colour) * alpha) / 255);
}

/** The plain conversion of Pillow and browsers, which uses no colour profile. */
export function cmykToRgb(cmyk: Uint8Array): Uint8Array {
  return toRgb(cmyk, (ink, black) => ((255 - ink) * (255 - black)) / 255);
}

function toRgb(quads: Uint8Array, combine: (channel: number, fourth: number) => number): Uint8Array {
  const rgb = new Uint8Array((quads.length / 4) * 3);
  for (let from = 0, to = 0; from < quads.length; from += 4) {
    for (let channel = 0; channel < 3; channel++) rgb[to++] = combine(quads[from + channel]!, quads[from + 3]!) + 0.5;
  }
  return rgb;
}
