// Reads an image between its pixels, as Pillow's `transform` does. Unlike resizing, this never antialiases.

import type { Interpolation } from './filters.ts';
import type { Picture } from './picture.ts';
import { workspace } from './simd.ts';

type Sample = (points: number, count: number, line: number) => void;

/** assembly/warp.ts */
interface Kernels extends Record<'sampleNearest' | 'sampleBilinear' | 'sampleBicubic', Sample> {
  setWarped(pixels: number, width: number, height: number, rounding: number): void;
}

/** Pillow warps with three filters only. The other two get the one that is most like them. */
const SAMPLERS = {
  nearest: 'sampleNearest',
  bilinear: 'sampleBilinear',
  box: 'sampleBilinear',
  bicubic: 'sampleBicubic',
  lanczos: 'sampleBicubic',
} as const satisfies Record<Interpolation, keyof Kernels>;

interface Sampler {
  /** x, y, x, y, … for the caller to fill. */
  readonly points: Float64Array;
  /** Writes the colour at each point into `line`, and skips those outside the image. */
  draw(line: Uint8Array): void;
}

/** It has a copy of the image until the workspace is next used. `rounding` is added before a fraction is cut off. */
export function samplerOf(
  { width, height, data }: Picture,
  interpolation: Interpolation,
  count: number,
  rounding: number,
): Sampler {
  const sizes = { image: data.length, points: 16 * count, line: 3 * count };
  const { kernels, bytes, at } = workspace<Kernels, keyof typeof sizes>(sizes);
  bytes.set(data, at.image);
  kernels.setWarped(at.image, width, height, rounding);
  const own = bytes.subarray(at.line, at.line + sizes.line);
  return {
    points: new Float64Array(bytes.buffer, at.points, 2 * count),
    draw(line) {
      own.set(line.subarray(0, own.length));
      kernels[SAMPLERS[interpolation]](at.points, count, at.line);
      line.set(own);
    },
  };
}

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
  const { points, draw } = samplerOf(picture, interpolation, width, 0);
  const bare = new Uint8Array(width * 3).map((_, at) => fill[at % 3]!);
  for (let row = 0; row < height; row++) {
    for (let column = 0; column < width; column++) {
      points[2 * column] = a * (column + 0.5) + b * (row + 0.5) + c;
      points[2 * column + 1] = d * (column + 0.5) + e * (row + 0.5) + f;
    }
    const line = data.subarray(row * bare.length, (row + 1) * bare.length);
    line.set(bare);
    draw(line);
  }
}
