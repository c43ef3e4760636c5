// Files hold PyTorch's layouts. Only filters differ from the device's, and they alone have four axes:
// [out, in, height, width] in a file, [height, width, in, out] on the device.

import type { Shape } from '../graph/shape.ts';
import type { StoredTensor } from './safetensors.ts';

const TO_FILE = [3, 2, 0, 1];
const TO_DEVICE = [2, 3, 1, 0];

export function fileShape(deviceShape: Shape): Shape {
  return deviceShape.length === 4 ? TO_FILE.map((axis) => deviceShape[axis]!) : deviceShape;
}

function transposeFilter({ shape, values }: StoredTensor, order: readonly number[]): StoredTensor {
  type Four = [number, number, number, number];
  const [, second, third, fourth] = shape as Four;
  const strides = [second * third * fourth, third * fourth, fourth, 1];
  const lengths = order.map((axis) => shape[axis]) as Four;
  const steps = order.map((axis) => strides[axis]) as Four;
  const result = new Float32Array(values.length);
  let to = 0;
  for (let a = 0; a < lengths[0]; a++) {
    for (let b = 0; b < lengths[1]; b++) {
      for (let c = 0; c < lengths[2]; c++) {
        const from = a * steps[0] + b * steps[1] + c * steps[2];
        for (let d = 0; d < lengths[3]; d++) result[to++] = values[from + d * steps[3]]!;
      }
    }
  }
  return { shape: lengths, values: result };
}

export function toFileLayout(tensor: StoredTensor): StoredTensor {
  return tensor.shape.length === 4 ? transposeFilter(tensor, TO_FILE) : tensor;
}

export function toDeviceLayout(tensor: StoredTensor): StoredTensor {
  return tensor.shape.length === 4 ? transposeFilter(tensor, TO_DEVICE) : tensor;
}
