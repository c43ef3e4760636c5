import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { fileShape, toDeviceLayout } from '../../src/checkpoint/layout.ts';
import { decodeSafetensors } from '../../src/checkpoint/safetensors.ts';
import { sizeOf } from '../../src/graph/shape.ts';
import { hash, uniformAt } from '../../src/util/random.ts';
import { ROOT } from './paths.ts';

export const VALUES = join(ROOT, 'test/oracle/values');

export function readOracle(name) {
  const { tensors, metadata } = decodeSafetensors(readFileSync(join(VALUES, `${name}.safetensors`)), name);
  return { tensors, ...JSON.parse(metadata.description) };
}

/** The same values as `drawn` in test/oracle/common.py. */
export function drawn(name, shape, low = -1, high = 1) {
  const key = hash(name);
  const values = new Float32Array(sizeOf(shape));
  for (let i = 0; i < values.length; i++) values[i] = low + (high - low) * uniformAt(key, i);
  return values;
}

/** The same as `first_values` in test/oracle/common.py. */
export function drawnInFile(name, shape) {
  const bound = Math.sqrt(3 / sizeOf(shape.slice(1)));
  const range = shape.length > 1 ? [-bound, bound] : /(weight|running_var)$/.test(name) ? [0.5, 1.5] : [-0.3, 0.3];
  return { shape, values: drawn(name, shape, ...range) };
}

/** Those, laid out for the device. */
export function drawnWeights({ tensors }) {
  return Object.fromEntries(
    tensors.map(({ name, shape }) => [name, toDeviceLayout(drawnInFile(name, fileShape(shape))).values]),
  );
}

/** Each value is within `relative` of the largest expected magnitude, plus `absolute`. */
export function expectClose(actual, expected, { relative = 0, absolute = 0 }, what = 'values') {
  expect(actual.length, `${what}: length`).toBe(expected.length);
  const scale = expected.reduce((most, value) => Math.max(most, Math.abs(value)), 0);
  const worst = expected.reduce((most, value, i) => Math.max(most, Math.abs(actual[i] - value)), 0);
  expect(worst, `${what}: largest difference`).toBeLessThanOrEqual(relative * scale + absolute);
}

/** To the nearest, and away from zero on a tie, as a product's factors are. */
export const toBfloat16 = (values) =>
  new Float32Array(new Uint32Array(values.buffer).map((bits) => (bits + 0x8000) & 0xffff0000).buffer);

export const ONE_PIXEL = { kernel: [1, 1], stride: [1, 1], padding: [0, 0, 0, 0] };
