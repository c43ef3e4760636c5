// Weights in 16 or 8 bits, for exports.

import { UserError } from '../util/errors.ts';
import { ELEMENTS, readFloats } from './elements.ts';
import type { StoredTensor } from './safetensors.ts';

export const WEIGHT_TYPES = ['fp32', 'fp16', 'int8'] as const;
export type WeightType = (typeof WEIGHT_TYPES)[number];

/** A smaller tensor stays in fp32: it would save little, and depthwise and first filters lose most by rounding. */
const LEAST_NARROWED = { size: 4096, eachOutput: 32 };
const [LARGEST_HALF, LARGEST_BYTE] = [65504, 127];

export interface Narrow {
  readonly values: Uint16Array | Int8Array;
  /** For int8, what each output's values are multiplied by. */
  readonly scales?: Float32Array;
}

/** To the nearest. */
function halfBits(value: number): number {
  const magnitude = Math.abs(value);
  if (!(magnitude <= LARGEST_HALF))
    throw new UserError('cannot-export', `A weight of ${value} does not fit fp16. Export it in fp32 or int8.`);
  const exponent = Math.max(-14, Math.floor(Math.log2(magnitude)));
  return (value < 0 ? 0x8000 : 0) | (1024 * (exponent + 14) + Math.round(magnitude * 2 ** (10 - exponent)));
}

/** Of a filter or a matrix whose outputs lie along its first axis or its last. Undefined if it stays in fp32. */
export function narrowed({ shape, values }: StoredTensor, type: WeightType, axis: 0 | -1 = 0): Narrow | undefined {
  const outputs = shape.at(axis)!;
  const each = values.length / outputs;
  const isWeight = (shape.length === 2 || shape.length === 4) && values.length >= LEAST_NARROWED.size;
  if (type === 'fp32' || !isWeight || (type === 'int8' && each < LEAST_NARROWED.eachOutput)) return undefined;
  if (type === 'fp16') return { values: Uint16Array.from(values, halfBits) };
  const outputOf = (at: number): number => (axis === 0 ? Math.floor(at / each) : at % outputs);
  const largest = new Float32Array(outputs);
  for (let at = 0; at < values.length; at++)
    largest[outputOf(at)] = Math.max(largest[outputOf(at)]!, Math.abs(values[at]!));
  const scales = largest.map((most) => most / LARGEST_BYTE || 1);
  return {
    values: new Int8Array(values.length).map((_, at) => Math.round(values[at]! / scales[outputOf(at)]!)),
    scales,
  };
}

/** In place, with the outputs along the first axis. */
export function scaleRows(values: Float32Array, scales: Float32Array): Float32Array {
  const each = values.length / scales.length;
  for (const [row, scale] of scales.entries())
    for (let at = row * each; at < (row + 1) * each; at++) values[at]! *= scale;
  return values;
}

/** A tensor in a file's layout, as a runtime gets it back. */
export function rounded(tensor: StoredTensor, type: WeightType): StoredTensor {
  const { values, scales } = narrowed(tensor, type) ?? {};
  if (!values) return tensor;
  const floats = scales
    ? scaleRows(Float32Array.from(values), scales)
    : readFloats(ELEMENTS.f2, new Uint8Array(values.buffer));
  return { shape: tensor.shape, values: floats };
}
