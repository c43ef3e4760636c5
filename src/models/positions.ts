// Position embeddings on another grid, as timm resamples them: bicubic, and widened where the grid shrinks.

import { FILTERS } from '../augment/filters.ts';
import { weightsFor } from '../augment/taps.ts';
import type { ProgramBuilder } from '../graph/builder.ts';
import type { Value } from '../graph/program.ts';
import { type Pair, sameShape, sizeOf } from '../graph/shape.ts';

/** [to, from] */
function resampling(from: number, to: number): number[] {
  return weightsFor(from, to, FILTERS.pillow.bicubic);
}

/** Along the middle axis of [outer, from, inner]. */
function resampledAxis(values: Float32Array, from: number, to: number, inner: number): Float32Array {
  const [weights, outer] = [resampling(from, to), values.length / from / inner];
  const result = new Float32Array(outer * to * inner);
  for (let row = 0; row < outer * to; row++) {
    for (let tap = 0; tap < from; tap++) {
      const [weight, source] = [weights[(row % to) * from + tap]!, (Math.floor(row / to) * from + tap) * inner];
      if (weight !== 0) for (let i = 0; i < inner; i++) result[row * inner + i]! += weight * values[source + i]!;
    }
  }
  return result;
}

/** Of rows of `channels`. Those before the grid's, such as a class token's, stay as they are. */
export function resampledPositions(values: Float32Array, channels: number, from: Pair, to: Pair): Float32Array {
  if (sameShape(from, to)) return values;
  const before = values.length - sizeOf(from) * channels;
  const across = resampledAxis(values.subarray(before), from[1], to[1], channels);
  const result = new Float32Array(before + sizeOf(to) * channels);
  result.set(values.subarray(0, before));
  result.set(resampledAxis(across, from[0], to[0], to[1] * channels), before);
  return result;
}

/** The same within a program, so that one embedding trains at several sizes. Gives [rows, channels]. */
export function tracePositions(builder: ProgramBuilder, stored: Value, from: Pair, to: Pair): Value {
  const [, rows, channels] = stored.shape as [number, number, number];
  const table = builder.reshape(stored, [rows, channels]);
  if (sameShape(from, to)) return table;
  const matrix = (axis: 0 | 1): Value =>
    builder.reshape(builder.constant(resampling(from[axis], to[axis])), [to[axis], from[axis]]);
  const before = rows - sizeOf(from);
  const grid = builder.reshape(builder.slice(table, before, sizeOf(from), 0), [from[0], from[1] * channels]);
  const down = builder.reshape(builder.matmul(matrix(0), grid), [to[0], from[1], channels]);
  const across = builder.matmul(builder.map(matrix(1), [...to, from[1]]), down);
  const places = builder.reshape(across, [sizeOf(to), channels]);
  return before > 0 ? builder.concat([builder.slice(table, 0, before, 0), places], 0) : places;
}
