// A node of the one operation that native/operation.cc registers.

import type { Shape } from '../../graph/shape.ts';
import { KERNELS, type KernelCall } from '../cpu/kernel.ts';
import { attribute, type GraphWriter } from './graph-def.ts';

/** A profile adds the node's time to the place `timer`. */
export function callKernel(
  graph: GraphWriter,
  call: KernelCall<string>,
  outputs: readonly Shape[],
  timer = 0,
): string[] {
  const { kernel, inputs, numbers, constants = [], spent = [], isHalf = false } = call;
  const shapes = outputs.flatMap((shape) => [shape.length, ...shape]);
  const node = graph.node(graph.options.nativeOperation!, inputs, {
    N: attribute.integer(inputs.length),
    M: attribute.integer(outputs.length),
    numbers: attribute.integers([KERNELS.indexOf(kernel), timer, Number(isHalf), ...shapes, ...numbers]),
    constants: attribute.floats(constants),
    spent: attribute.integers(spent),
  });
  return outputs.map((_, index) => `${node}:${index}`);
}
