import type { DataType } from '../../graph/program.ts';
import { type Shape, sizeOf } from '../../graph/shape.ts';
import type { Allocation } from '../allocation.ts';

export type StorageType = DataType | 'float16';

const ELEMENT_BYTES: Record<StorageType, number> = { float32: 4, int32: 4, float16: 2, uint8: 1 };

/** A reshaped tensor shares its source's allocation. */
export interface Tensor {
  readonly shape: Shape;
  readonly type: StorageType;
  readonly allocation: Allocation;
}

/** Kernels work on quads: four neighbouring elements, as one vector. */
export function quadsIn(length: number): number {
  return Math.ceil(length / 4);
}

/** Rounded up to whole quads, so that the last can be read and written like the others. */
export function createTensor(shape: Shape, type: StorageType = 'float32'): Tensor {
  return { shape, type, allocation: { bytes: 4 * quadsIn(sizeOf(shape)) * ELEMENT_BYTES[type] } };
}

export function constantTensor(contents: Float32Array | Uint32Array): Tensor {
  const tensor = createTensor([contents.length], contents instanceof Float32Array ? 'float32' : 'int32');
  tensor.allocation.contents = contents;
  return tensor;
}
