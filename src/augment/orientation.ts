import type { Dimensions } from './picture.ts';

/** For EXIF orientations 1 to 8, the matrix that takes stored pixels upright, about their centre. */
export const TURNS: readonly (readonly [number, number, number, number])[] = [
  [1, 0, 0, 1],
  [-1, 0, 0, 1],
  [-1, 0, 0, -1],
  [1, 0, 0, -1],
  [0, 1, 1, 0],
  [0, 1, -1, 0],
  [0, -1, -1, 0],
  [0, -1, 1, 0],
];

export function uprightSize({ width, height }: Dimensions, orientation: number): Dimensions {
  return TURNS[orientation - 1]![0] === 0 ? { width: height, height: width } : { width, height };
}

type Pixels = Uint8Array | Uint8ClampedArray | Uint16Array;

/** Of any number of channels. */
export function upright<Data extends Pixels>(
  stored: Dimensions & { readonly data: Data },
  orientation: number,
): Dimensions & { readonly data: Data } {
  if (orientation === 1) return stored;
  const channels = stored.data.length / (stored.width * stored.height);
  const [[a, b, c, d], { width, height }] = [TURNS[orientation - 1]!, uprightSize(stored, orientation)];
  // The matrix's inverse is its transpose.
  const [right, down] = [channels * (a + c * stored.width), channels * (b + d * stored.width)];
  const corner = Math.max(0, -right) * (width - 1) + Math.max(0, -down) * (height - 1);
  const [source, data] = [stored.data, stored.data.slice() as Data];
  for (let row = 0, to = 0; row < height; row++) {
    for (let column = 0, from = corner + row * down; column < width; column++, from += right) {
      for (let channel = 0; channel < channels; channel++) data[to++] = source[from + channel]!;
    }
  }
  return { width, height, data };
}
