// A filter's weights for each resized pixel along one axis, in Pillow's fixed point.

import type { Filter } from './filters.ts';

/** Along one axis: cut `length` pixels from `start`, scale them to `scaled`, and keep `kept` of those from `offset`. */
export interface Span {
  readonly start: number;
  readonly length: number;
  readonly scaled: number;
  readonly offset: number;
  readonly kept: number;
}

export interface Taps {
  /** For each output pixel, `stride` apart: its first source pixel after `start`, how many it reads, their weights. */
  readonly table: Int32Array;
  readonly stride: number;
  /** The source pixels that any of them reads. */
  readonly start: number;
  readonly length: number;
}

const FRACTION_BITS = 22;

export function tapsFor({ start, length, scaled, offset, kept }: Span, filter: Filter): Taps {
  const step = length / scaled;
  const reach = filter.reach(step);
  const exact = new Float64Array(2 * Math.ceil(reach) + 1);
  const stride = 2 + exact.length;
  const table = new Int32Array(kept * stride);
  let least = length;
  let most = 0;
  for (let pixel = 0, at = 0; pixel < kept; pixel++, at += stride) {
    const centre = (offset + pixel + 0.5) * step;
    const from = Math.floor(centre - reach + 0.5);
    const to = Math.floor(centre + reach + 0.5);
    const first = Math.max(0, from);
    for (let tap = 0; tap < exact.length; tap++) exact[tap] = 0;
    let sum = 0;
    for (let source = from; source < to; source++) {
      const inside = Math.max(0, Math.min(length - 1, source));
      if (inside !== source && !filter.repeatsEdges) continue;
      const weight = filter.weight(source - centre + 0.5, step);
      exact[inside - first] = exact[inside - first]! + weight;
      sum += weight;
    }
    // Pixels without weight at either end are not read, which makes a window at full scale a plain copy.
    let end = exact.length;
    while (end > 0 && exact[end - 1] === 0) end--;
    let skipped = 0;
    while (skipped < end && exact[skipped] === 0) skipped++;
    table[at] = first + skipped;
    table[at + 1] = end - skipped;
    for (let tap = skipped; tap < end; tap++) {
      const weight = (exact[tap]! / sum) * 2 ** FRACTION_BITS;
      table[at + 2 + tap - skipped] = weight + (weight < 0 ? -0.5 : 0.5);
    }
    least = Math.min(least, first + skipped);
    most = Math.max(most, first + end);
  }
  for (let at = 0; at < table.length; at += stride) table[at] = table[at]! - least;
  return { table, stride, start: start + least, length: most - least };
}

/** The same as a matrix, [scaled, length], for values that are not pixels. */
export function weightsFor(length: number, scaled: number, filter: Filter): number[] {
  const { table, stride, start } = tapsFor({ start: 0, length, scaled, offset: 0, kept: scaled }, filter);
  return Array.from({ length: scaled * length }, (_, index) => {
    const at = Math.floor(index / length) * stride;
    const tap = (index % length) - start - table[at]!;
    return tap >= 0 && tap < table[at + 1]! ? table[at + 2 + tap]! / 2 ** FRACTION_BITS : 0;
  });
}
