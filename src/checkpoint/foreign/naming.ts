// How another framework names and shapes a network's tensors.

import { type Shape, sizeOf } from '../../graph/shape.ts';
import type { Layer } from '../../models/layer.ts';
import { fileShape } from '../layout.ts';

interface ForeignTensor {
  /** Without whatever a file puts before all its names. */
  readonly name: string;
  readonly shape: Shape;
}

export interface Naming {
  /** Who writes such files, in words. */
  readonly writer: string;
  /** The recipe whose preprocessing they were trained with. */
  readonly script: 'gluon' | 'chainermn' | 'food101';
  /** By Tandem's names, in the order of the layers. */
  readonly tensors: ReadonlyMap<string, ForeignTensor>;
  /** The names of tensors that such a file has and the model lacks. */
  isSpare(name: string): boolean;
  /** By Tandem's names of batch norms that have no shift: the name of one that the file has all the same. */
  readonly shifts?: ReadonlyMap<string, string>;
  /** A tensor that only a variant with the same shapes has, and what to say of that variant. */
  readonly lookalike?: { readonly tensor: RegExp; readonly description: string };
  readonly isBackbone?: boolean;
}

export function isNorm(layer: Layer): boolean {
  return 'running_mean' in layer.tensors;
}

export function isLinear(layer: Layer): boolean {
  return layer.kind === 'linear';
}

export function withTensors(layers: readonly Layer[]): Layer[] {
  return layers.filter(({ tensors }) => Object.keys(tensors).length > 0);
}

/** `translate` is given each tensor's key in its layer and its shape in PyTorch, where a linear layer's has two axes. */
export function translateTensors(
  layers: readonly Layer[],
  translate: (layer: Layer, key: string, shape: Shape) => ForeignTensor,
): Map<string, ForeignTensor> {
  return new Map(
    layers.flatMap((layer) =>
      Object.entries(layer.tensors).map(([key, tensor]) => {
        const shape = fileShape(tensor.shape);
        const flat = isLinear(layer) && key === 'weight' ? [shape[0]!, sizeOf(shape.slice(1))] : shape;
        return [`${layer.name}.${key}`, translate(layer, key, flat)];
      }),
    ),
  );
}
