// Reads an image between its pixels, as Pillow's `transform` does. Unlike resizing, this never antialiases.

import type { Interpolation } from './filters.ts';
import type { Picture } from './picture.ts';

/**
 * Writes the colour at each of `points` (x, y, x, y, …) into `line`, and skips those outside the image.
 * `rounding` is added to a level before its fraction is cut off.
 */
type Sampler = (picture: Picture, points: Float64Array, line: Uint8Array, rounding: number) => void;

function isInside(x: number, y: number, width: number, height: number): boolean {
  return x >= 0 && x < width && y >= 0 && y < height;
}

/** The pixels at the edges go on beyond them. */
function within(place: number, length: number): number {
  return place < 0 ? 0 : place < length ? place : length - 1;
}

const sampleNearest: Sampler = ({ width, height, data }, points, line) => {
  for (let point = 0, to = 0; point < points.length; point += 2, to += 3) {
    const x = points[point]!;
    const y = points[point + 1]!;
    if (!isInside(x, y, width, height)) continue;
    const from = ((y | 0) * width + (x | 0)) * 3;
    for (let channel = 0; channel < 3; channel++) line[to + channel] = data[from + channel]!;
  }
};

export const sampleBilinear: Sampler = ({ width, height, data }, points, line, rounding) => {
  for (let point = 0, to = 0; point < points.length; point += 2, to += 3) {
    const x = points[point]!;
    const y = points[point + 1]!;
    if (!isInside(x, y, width, height)) continue;
    // The last pixel whose centre lies before the point.
    const column = Math.floor(x - 0.5) | 0;
    const row = Math.floor(y - 0.5) | 0;
    const dx = x - 0.5 - column;
    const dy = y - 0.5 - row;
    const toRight = column >= 0 && column + 1 < width ? 3 : 0;
    const toBelow = row >= 0 && row + 1 < height ? width * 3 : 0;
    const from = (within(row, height) * width + within(column, width)) * 3;
    for (let channel = 0; channel < 3; channel++) {
      const at = from + channel;
      const upper = data[at]! + dx * (data[at + toRight]! - data[at]!);
      const lower = data[at + toBelow]! + dx * (data[at + toBelow + toRight]! - data[at + toBelow]!);
      line[to + channel] = upper + dy * (lower - upper) + rounding;
    }
  }
};

/** Keys' cubic with a = -1, at `t` of the way from `b` to `c`. Pillow resizes with another. */
function cubic(a: number, b: number, c: number, d: number, t: number): number {
  return b + t * (c - a + t * (2 * (a - b) + c - d + t * (b - a - c + d)));
}

const sampleBicubic: Sampler = ({ width, height, data }, points, line, rounding) => {
  const across = new Float64Array(4);
  for (let point = 0, to = 0; point < points.length; point += 2, to += 3) {
    const x = points[point]!;
    const y = points[point + 1]!;
    if (!isInside(x, y, width, height)) continue;
    const column = Math.floor(x - 0.5) | 0;
    const row = Math.floor(y - 0.5) | 0;
    const dx = x - 0.5 - column;
    const dy = y - 0.5 - row;
    const first = within(column - 1, width) * 3;
    const second = within(column, width) * 3;
    const third = within(column + 1, width) * 3;
    const fourth = within(column + 2, width) * 3;
    // A shear or a shift stays on the pixels' centres along one axis, and then needs 4 of the 16.
    const fromTap = dy === 0 ? 1 : 0;
    const toTap = dy === 0 ? 2 : 4;
    for (let channel = 0; channel < 3; channel++) {
      for (let tap = fromTap; tap < toTap; tap++) {
        const at = within(row - 1 + tap, height) * width * 3 + channel;
        across[tap] =
          dx === 0
            ? data[at + second]!
            : cubic(data[at + first]!, data[at + second]!, data[at + third]!, data[at + fourth]!, dx);
      }
      const level = dy === 0 ? across[1]! : cubic(across[0]!, across[1]!, across[2]!, across[3]!, dy);
      line[to + channel] = within((level + rounding) | 0, 256);
    }
  }
};

/** Pillow warps with three filters only. The other two get the one that is most like them. */
const SAMPLERS: Record<Interpolation, Sampler> = {
  nearest: sampleNearest,
  bilinear: sampleBilinear,
  box: sampleBilinear,
  bicubic: sampleBicubic,
  lanczos: sampleBicubic,
};

/** The point (x, y) of the result shows the image's (ax + by + c, dx + ey + f). */
type Affine = readonly [a: number, b: number, c: number, d: number, e: number, f: number];

export interface WarpStyle {
  readonly interpolation: Interpolation;
  /** The colour of what the image leaves bare. */
  readonly fill: ArrayLike<number>;
}

/** Anticlockwise, about the centre. The entries are rounded as Pillow's are, which decides ties. */
export function turnOf({ width, height }: Picture, degrees: number): Affine {
  const radians = (degrees < 0 ? degrees + 360 : degrees) * (Math.PI / 180);
  const [cosine, sine] = [Number(Math.cos(radians).toFixed(15)), Number(Math.sin(radians).toFixed(15))];
  const [x, y] = [width / 2, height / 2];
  return [cosine, -sine, sine * y - cosine * x + x, sine, cosine, y - (sine * x + cosine * y)];
}

/** In place. */
export function warp(picture: Picture, [a, b, c, d, e, f]: Affine, { interpolation, fill }: WarpStyle): void {
  const { width, height, data } = picture;
  const before = { width, height, data: new Uint8Array(data) };
  const bare = new Uint8Array(width * 3).map((_, at) => fill[at % 3]!);
  const points = new Float64Array(2 * width);
  for (let row = 0; row < height; row++) {
    for (let column = 0; column < width; column++) {
      points[2 * column] = a * (column + 0.5) + b * (row + 0.5) + c;
      points[2 * column + 1] = d * (column + 0.5) + e * (row + 0.5) + f;
    }
    const line = data.subarray(row * bare.length, (row + 1) * bare.length);
    line.set(bare);
    SAMPLERS[interpolation](before, points, line, 0);
  }
}
