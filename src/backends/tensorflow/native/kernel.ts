// A node of the one operation that native/operation.cc registers.

import type { Shape } from '../../../graph/shape.ts';
import { attribute, type GraphWriter } from '../graph-def.ts';

/** In the order of the table there. */
const KERNELS = [
  'map',
  'update',
  'joinRows',
  'sum',
  'max',
  'moments',
  'gradientSums',
  'conv',
  'convInputGradient',
  'convFilterGradient',
  'maxPool',
  'maxPoolGradient',
  'averagePool',
  'averagePoolGradient',
  'matmul',
  'layerNorm',
  'layerNormGradient',
  'attention',
  'attentionGradient',
] as const;

export interface KernelCall {
  readonly kernel: (typeof KERNELS)[number];
  /** Float32 tensors. */
  readonly inputs: readonly string[];
  /** In the order that the kernel reads them. It checks none. */
  readonly numbers: readonly number[];
  readonly constants?: readonly number[];
  /** The inputs that the last output may overwrite, if nothing else reads them. */
  readonly spent?: readonly number[];
  /** Whether its products may round their factors to bfloat16. */
  readonly isHalf?: boolean;
}

/** A profile adds the node's time to the place `timer`. */
export function callKernel(graph: GraphWriter, call: KernelCall, outputs: readonly Shape[], timer = 0): string[] {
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
