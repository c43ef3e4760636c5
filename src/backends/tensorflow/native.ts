// A node of the one operation that native/operation.cc registers.

import type { Shape } from '../../graph/shape.ts';
import { KERNELS, type KernelCall } from '../cpu/kernel.ts';
import { type Attribute, attribute, type GraphWriter } from './graph-def.ts';

/** A kernel's tensor is float32, unless this says otherwise. */
interface Typed {
  readonly type?: 'float32' | 'bfloat16';
}

export interface KernelInput extends Typed {
  readonly tensor: string;
}

const typesOf = (tensors: readonly Typed[]): Attribute => attribute.types(tensors.map(({ type = 'float32' }) => type));

/** A profile adds the node's time to the place `timer`. */
export function callKernel(
  graph: GraphWriter,
  call: KernelCall<KernelInput>,
  outputs: readonly (Typed & { readonly shape: Shape })[],
  timer = 0,
): string[] {
  const { kernel, inputs, numbers, constants = [], spent = [], pairsFactors = false } = call;
  const shapes = outputs.flatMap(({ shape }) => [shape.length, ...shape]);
  const tensors = inputs.map(({ tensor }) => tensor);
  const node = graph.node(graph.options.native!.operation, tensors, {
    Tin: typesOf(inputs),
    Tout: typesOf(outputs),
    numbers: attribute.integers([KERNELS.indexOf(kernel), timer, Number(pairsFactors), ...shapes, ...numbers]),
    constants: attribute.floats(constants),
    spent: attribute.integers(spent),
  });
  return outputs.map((_, index) => `${node}:${index}`);
}
