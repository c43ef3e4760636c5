// From the values that a file stores to 8-bit RGB, for images that have transparency or more than 8 bits.

import type { Dimensions, Picture, Stored } from './picture.ts';

export type ValueRange = readonly [low: number, high: number];

export interface Rendering {
  /** The grey behind transparent pixels. */
  readonly background: number;
  /** The stored values that become black and white, where they have more than 8 bits. Null is from 0 to `full`. */
  readonly valueRange: ValueRange | null;
}

export const WHITE = 255;
/** What an image looks like on a page. */
const PLAIN: Rendering = { background: WHITE, valueRange: null };

export const isDeep = ({ values }: Stored): boolean => values.BYTES_PER_ELEMENT > 1;
export const hasAlpha = ({ channels }: Stored): boolean => channels % 2 === 0;
export const coloursOf = ({ channels }: Stored): number => (channels < 3 ? 1 : 3);

/** Cuts the range into 256 equal parts, so all of 16 bits gives the high byte. What is not a number is black. */
function levelsOver([low, high]: ValueRange): (value: number) => number {
  return (value) => (value > low ? Math.min(255, Math.floor(((value - low) * 256) / (high - low))) : 0);
}

export function render(stored: Stored, { background, valueRange }: Rendering): Uint8Array {
  const { values, channels, full } = stored;
  const [colours, isBlended, isScaled] = [coloursOf(stored), hasAlpha(stored), isDeep(stored)];
  const [levelOf, opacityOf] = [levelsOver(valueRange ?? [0, full]), levelsOver([0, full])];
  const rgb = new Uint8Array((values.length / channels) * 3);
  for (let from = 0, to = 0; from < values.length; from += channels) {
    const alpha = !isBlended ? 255 : isScaled ? opacityOf(values[from + colours]!) : values[from + colours]!;
    for (let channel = 0; channel < 3; channel++) {
      const value = values[from + (colours === 1 ? 0 : channel)]!;
      const level = isScaled ? levelOf(value) : value;
      rgb[to++] = background - ((background - level) * alpha) / 255 + 0.5;
    }
  }
  return rgb;
}

export function isOpaque(stored: Stored): boolean {
  const { values, channels, full } = stored;
  if (!hasAlpha(stored)) return true;
  for (let at = channels - 1; at < values.length; at += channels) if (values[at]! < full) return false;
  return true;
}

/** A decoder's result. It keeps the stored values only if another rendering would differ. */
export function pictureOf({ width, height }: Dimensions, stored: Stored): Picture {
  if (isDeep(stored) || !isOpaque(stored)) return { width, height, data: render(stored, PLAIN), stored };
  const { values, channels } = stored;
  return { width, height, data: values instanceof Uint8Array && channels === 3 ? values : render(stored, PLAIN) };
}

export function pictureOfBytes(size: Dimensions, values: Uint8Array | Uint8ClampedArray, channels: number): Picture {
  return pictureOf(size, {
    values: new Uint8Array(values.buffer, values.byteOffset, values.length),
    channels,
    full: 255,
  });
}

export function rendered(picture: Picture, { background = WHITE, valueRange = null }: Partial<Rendering>): Picture {
  const { width, height, stored } = picture;
  if (!stored || (background === WHITE && !valueRange)) return picture;
  return { width, height, data: render(stored, { background, valueRange }) };
}
