// Antialiased resampling with Pillow's arithmetic, since published weights were trained and scored on its pixels:
// rows, then columns, with fixed-point weights and 8-bit values between the two.

import type { Picture } from './picture.ts';

export const INTERPOLATIONS = ['bilinear', 'bicubic'] as const;
export type Interpolation = (typeof INTERPOLATIONS)[number];

/** Along one axis: cut `length` pixels from `start`, scale them to `scaled`, and keep `kept` of those from `offset`. */
export interface Span {
  readonly start: number;
  readonly length: number;
  readonly scaled: number;
  readonly offset: number;
  readonly kept: number;
}

export interface View {
  readonly rows: Span;
  readonly columns: Span;
  readonly flip: boolean;
}

const FILTERS: Record<Interpolation, { radius: number; weight(distance: number): number }> = {
  bilinear: { radius: 1, weight: (x) => Math.max(0, 1 - x) },
  // Keys' cubic with a = -0.5.
  bicubic: {
    radius: 2,
    weight: (x) => (x < 1 ? (1.5 * x - 2.5) * x * x + 1 : x < 2 ? -0.5 * (((x - 5) * x + 8) * x - 4) : 0),
  },
};

const FRACTION_BITS = 22;
const HALF = 1 << (FRACTION_BITS - 1);

/** For each output pixel: its first source pixel, how many it reads, and their weights, `stride` apart. */
interface Taps {
  readonly first: Int32Array;
  readonly count: Int32Array;
  readonly weights: Int32Array;
  readonly stride: number;
}

function tapsFor({ start, length, scaled, offset, kept }: Span, interpolation: Interpolation): Taps {
  const filter = FILTERS[interpolation];
  const step = length / scaled;
  const spread = Math.max(1, step);
  const reach = filter.radius * spread;
  const stride = 2 * Math.ceil(reach) + 1;
  const taps = {
    first: new Int32Array(kept),
    count: new Int32Array(kept),
    weights: new Int32Array(kept * stride),
    stride,
  };
  const exact = new Float64Array(stride);
  for (let pixel = 0; pixel < kept; pixel++) {
    const centre = (offset + pixel + 0.5) * step;
    const first = Math.max(0, Math.trunc(centre - reach + 0.5));
    const count = Math.min(length, Math.trunc(centre + reach + 0.5)) - first;
    let sum = 0;
    for (let tap = 0; tap < count; tap++) {
      exact[tap] = filter.weight(Math.abs((first + tap - centre + 0.5) / spread));
      sum += exact[tap]!;
    }
    for (let tap = 0; tap < count; tap++) {
      const weight = (exact[tap]! / sum) * 2 ** FRACTION_BITS;
      taps.weights[pixel * stride + tap] = weight + (weight < 0 ? -0.5 : 0.5);
    }
    taps.first[pixel] = start + first;
    taps.count[pixel] = count;
  }
  return taps;
}

/** Resamples `height` rows, starting with row `top`, along their length. */
function resampleRows(picture: Picture, top: number, height: number, taps: Taps, flip: boolean): Uint8ClampedArray {
  const { data } = picture;
  const { first, count, weights, stride } = taps;
  const width = first.length;
  const result = new Uint8ClampedArray(height * width * 3);
  for (let row = 0; row < height; row++) {
    for (let column = 0; column < width; column++) {
      let red = HALF;
      let green = HALF;
      let blue = HALF;
      let from = ((top + row) * picture.width + first[column]!) * 3;
      for (let tap = column * stride, end = tap + count[column]!; tap < end; tap++, from += 3) {
        const weight = weights[tap]!;
        red = (red + Math.imul(data[from]!, weight)) | 0;
        green = (green + Math.imul(data[from + 1]!, weight)) | 0;
        blue = (blue + Math.imul(data[from + 2]!, weight)) | 0;
      }
      const to = (row * width + (flip ? width - 1 - column : column)) * 3;
      result[to] = red >> FRACTION_BITS;
      result[to + 1] = green >> FRACTION_BITS;
      result[to + 2] = blue >> FRACTION_BITS;
    }
  }
  return result;
}

/** Writes the view of a picture into `target`, as RGB rows. */
export function resample(picture: Picture, view: View, interpolation: Interpolation, target: Uint8Array): void {
  const { first, count, weights, stride } = tapsFor(view.rows, interpolation);
  const top = first[0]!;
  const height = first.at(-1)! + count.at(-1)! - top;
  const rows = resampleRows(picture, top, height, tapsFor(view.columns, interpolation), view.flip);

  const rowLength = view.columns.kept * 3;
  const clamped = new Uint8ClampedArray(target.buffer, target.byteOffset, target.length);
  const sums = new Int32Array(rowLength);
  for (let row = 0; row < view.rows.kept; row++) {
    sums.fill(HALF);
    for (let tap = 0; tap < count[row]!; tap++) {
      const weight = weights[row * stride + tap]!;
      const from = (first[row]! - top + tap) * rowLength;
      for (let i = 0; i < rowLength; i++) sums[i] = sums[i]! + Math.imul(rows[from + i]!, weight);
    }
    for (let i = 0; i < rowLength; i++) clamped[row * rowLength + i] = sums[i]! >> FRACTION_BITS;
  }
}
