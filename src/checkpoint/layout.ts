// Files hold PyTorch's layouts. Only filters differ from the device's, and they alone have four axes:
// [out, in, height, width] in a file, [height, width, in, out] on the device.

import type { Shape } from '../graph/shape.ts';
import type { StoredTensor } from './safetensors.ts';

const TO_FILE = [3, 2, 0, 1];
/** Blocks of this side stay in the processor's cache, which makes a transposition three to four times as fast. */
const TILE = 32;

export function fileShape(deviceShape: Shape): Shape {
  return deviceShape.length === 4 ? TO_FILE.map((axis) => deviceShape[axis]!) : deviceShape;
}

/** From three axes of these lengths to the same three in the opposite order. */
function reverseAxes(values: Float32Array, first: number, middle: number, last: number): Float32Array {
  const result = new Float32Array(values.length);
  for (let b0 = 0; b0 < middle; b0 += TILE) {
    const run = Math.min(TILE, middle - b0);
    for (let a0 = 0; a0 < first; a0 += TILE) {
      for (let c0 = 0; c0 < last; c0 += TILE) {
        const aEnd = Math.min(first, a0 + TILE);
        const cEnd = Math.min(last, c0 + TILE);
        for (let a = a0; a < aEnd; a++) {
          for (let c = c0; c < cEnd; c++) {
            const from = (a * middle + b0) * last + c;
            const to = (c * middle + b0) * first + a;
            for (let b = 0; b < run; b++) result[to + b * first] = values[from + b * last]!;
          }
        }
      }
    }
  }
  return result;
}

type FilterShape = readonly [number, number, number, number];

export function toFileLayout(tensor: StoredTensor): StoredTensor {
  if (tensor.shape.length !== 4) return tensor;
  const [height, width, inputs, outputs] = tensor.shape as FilterShape;
  return { shape: fileShape(tensor.shape), values: reverseAxes(tensor.values, height * width, inputs, outputs) };
}

export function toDeviceLayout(tensor: StoredTensor): StoredTensor {
  if (tensor.shape.length !== 4) return tensor;
  const [outputs, inputs, height, width] = tensor.shape as FilterShape;
  const values = reverseAxes(tensor.values, outputs, inputs, height * width);
  return { shape: [height, width, inputs, outputs], values };
}
