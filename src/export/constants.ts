// Arithmetic on weights, done once, when a model is exported.

import type { StoredTensor } from '../checkpoint/safetensors.ts';
import { broadcast, type Shape, sameShape, sizeOf } from '../graph/shape.ts';
import type { ForwardOperator } from './steps.ts';

export type ComputedOperator = Exclude<ForwardOperator, 'erf'>;

const FUNCTIONS: Record<ComputedOperator, (a: number, b: number, c: number) => number> = {
  add: (a, b) => a + b,
  subtract: (a, b) => a - b,
  multiply: (a, b) => a * b,
  divide: (a, b) => a / b,
  power: (a, b) => a ** b,
  exp: Math.exp,
  log: Math.log,
  sqrt: Math.sqrt,
  sigmoid: (x) => 1 / (1 + Math.exp(-x)),
  relu: (x) => Math.max(x, 0),
  relu6: (x) => Math.min(Math.max(x, 0), 6),
  greater: (a, b) => Number(a > b),
  equal: (a, b) => Number(a === b),
  where: (condition, chosen, otherwise) => (condition === 0 ? otherwise : chosen),
};

export function filled(shape: Shape, value: number): StoredTensor {
  return { shape, values: new Float32Array(sizeOf(shape)).fill(value) };
}

export function withRank(shape: Shape, rank: number): Shape {
  return [...Array<number>(rank - shape.length).fill(1), ...shape];
}

function stridesOf(shape: Shape): number[] {
  return shape.map((length, axis) => (length === 1 ? 0 : sizeOf(shape.slice(axis + 1))));
}

/** A tensor of `shape`, along each of whose axes `source` is read with a stride. */
function strided(source: Float32Array, shape: Shape, strides: readonly number[], start = 0): StoredTensor {
  const values = new Float32Array(sizeOf(shape));
  let to = 0;
  const copy = (axis: number, from: number): void => {
    const [length = 1, stride = 0] = [shape[axis], strides[axis]];
    if (axis < shape.length - 1) for (let i = 0; i < length; i++) copy(axis + 1, from + i * stride);
    else for (let i = 0; i < length; i++) values[to++] = source[from + i * stride]!;
  };
  copy(0, start);
  return { shape, values };
}

export function stretched(tensor: StoredTensor, shape: Shape): StoredTensor {
  if (sameShape(tensor.shape, shape)) return tensor;
  return strided(tensor.values, shape, stridesOf(withRank(tensor.shape, shape.length)));
}

export function transposed({ shape, values }: StoredTensor, order: readonly number[]): StoredTensor {
  const inOrder = (items: readonly number[]): number[] => order.map((axis) => items[axis]!);
  return strided(values, inOrder(shape), inOrder(stridesOf(shape)));
}

/** Along the last axis. */
export function sliced({ shape, values }: StoredTensor, start: number, length: number): StoredTensor {
  return strided(values, shape.with(-1, length), stridesOf(shape), start);
}

export function computed(operator: ComputedOperator, operands: readonly StoredTensor[]): StoredTensor {
  const shape = broadcast(operands.map((operand) => operand.shape));
  const [a, b = a, c = a] = operands.map((operand) => stretched(operand, shape).values);
  const compute = FUNCTIONS[operator];
  return { shape, values: a!.map((value, i) => compute(value, b![i]!, c![i]!)) };
}
