// First weights are tens of millions of normal values, and a run's first step waits for them.

import { workspace } from '../augment/simd.ts';

interface Kernels {
  drawNormals(key: number, first: number, count: number, deviation: number, at: number): number;
}

const DRAWS_AT_ONCE = 4096;

/** What `new Random(key).normals` gives, several times as fast. Rounding may part one value in a billion by a bit. */
export function manyNormals(key: number, count: number, deviation: number): Float32Array {
  const { kernels, bytes, at } = workspace<Kernels, 'draws'>({ draws: 4 * DRAWS_AT_ONCE });
  const draws = new Float32Array(bytes.buffer, at.draws, DRAWS_AT_ONCE);
  const values = new Float32Array(count);
  for (let filled = 0, first = 0; filled < count; first += DRAWS_AT_ONCE) {
    const made = kernels.drawNormals(key, first, DRAWS_AT_ONCE, deviation, at.draws);
    values.set(draws.subarray(0, Math.min(made, count - filled)), filled);
    filled += made;
  }
  return values;
}
