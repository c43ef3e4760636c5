import type { Dimensions, Picture } from './picture.ts';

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

export function upright(stored: Picture, orientation: number): Picture {
  const [[a, b, c, d], { width, height }] = [TURNS[orientation - 1]!, uprightSize(stored, orientation)];
  // The matrix's inverse is its transpose.
  const [right, down] = [3 * (a + c * stored.width), 3 * (b + d * stored.width)];
  const corner = Math.max(0, -right) * (width - 1) + Math.max(0, -down) * (height - 1);
  const [source, data] = [stored.data, new Uint8Array(3 * width * height)];
  for (let row = 0, to = 0; row < height; row++) {
    for (let column = 0, from = corner + row * down; column < width; column++, from += right) {
      data[to++] = source[from]!;
      data[to++] = source[from + 1]!;
      data[to++] = source[from + 2]!;
    }
  }
  return { width, height, data };
}
