// Resampling with Pillow's arithmetic, since published weights were trained and scored on its pixels:
// rows, then columns, with fixed-point weights and 8-bit values between the two.

import type { Filter } from './filters.ts';
import type { Picture } from './picture.ts';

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

const FRACTION_BITS = 22;
const HALF = 1 << (FRACTION_BITS - 1);

/** For each output pixel: its first source pixel, how many it reads, and their weights, `stride` apart. */
interface Taps {
  readonly first: Int32Array;
  readonly count: Int32Array;
  readonly weights: Int32Array;
  readonly stride: number;
}

function tapsFor({ start, length, scaled, offset, kept }: Span, filter: Filter): Taps {
  const step = length / scaled;
  const reach = filter.reach(step);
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
    const [from, to] = [Math.floor(centre - reach + 0.5), Math.floor(centre + reach + 0.5)];
    const first = Math.max(0, from);
    exact.fill(0);
    let sum = 0;
    for (let source = from; source < to; source++) {
      const inside = Math.max(0, Math.min(length - 1, source));
      if (inside !== source && !filter.repeatsEdges) continue;
      const weight = filter.weight(source - centre + 0.5, step);
      exact[inside - first] = exact[inside - first]! + weight;
      sum += weight;
    }
    // Pixels without weight at either end are not read, which makes a window at full scale a plain copy.
    const skipped = exact.findIndex((weight) => weight !== 0);
    const count = exact.findLastIndex((weight) => weight !== 0) + 1 - skipped;
    for (let tap = 0; tap < count; tap++) {
      const weight = (exact[skipped + tap]! / sum) * 2 ** FRACTION_BITS;
      taps.weights[pixel * stride + tap] = weight + (weight < 0 ? -0.5 : 0.5);
    }
    taps.first[pixel] = start + first + skipped;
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
export function resample(picture: Picture, view: View, filter: Filter, target: Uint8Array): void {
  const { first, count, weights, stride } = tapsFor(view.rows, filter);
  const top = Math.min(...first);
  const height = Math.max(...first.map((row, at) => row + count[at]!)) - top;
  const rows = resampleRows(picture, top, height, tapsFor(view.columns, filter), view.flip);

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
