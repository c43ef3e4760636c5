// The ways in which a model goes from its last map to the logits.

import { relu } from '../graph/expression.ts';
import type { Pair } from '../graph/shape.ts';
import type { Layer } from './layer.ts';
import { dropout, elementwise, linear, mapLinear, meanOverMap } from './layers.ts';

export interface HeadOptions {
  readonly classes: number;
  /** The rate of every dropout layer. */
  readonly dropout: number;
  /** By tensor, the grid that a position embedding is stored for, where that is not the input's own. */
  readonly grids?: ReadonlyMap<string, Pair>;
}

export type Head = (x: Layer, options: HeadOptions) => Layer;

/** Every model has one layer of this name, which gives its features. */
export const GLOBAL_POOL = 'global_pool';

export function globalPool(x: Layer): Layer {
  return meanOverMap(x, GLOBAL_POOL);
}

/** The last layer with tensors on the way to some logits. */
export function headLayer(logits: Layer): Layer {
  return Object.keys(logits.tensors).length > 0 ? logits : headLayer(logits.inputs[0]!);
}

/** Pooling, dropout and the layer that gives the logits. */
export function classifier(x: Layer, name: string, head: HeadOptions, { bias = true } = {}): Layer {
  return linear(dropout(globalPool(x), head.dropout), name, head.classes, { bias });
}

/** AlexNet's and VGG's three fully connected layers. The first one's size depends on the image's. */
export function fullyConnected(names: readonly [string, string, string], width: number): Head {
  return (x, head) => {
    const first = dropout(elementwise([mapLinear(x, names[0], width)], relu), head.dropout);
    return classifier(elementwise([mapLinear(first, names[1], width)], relu), names[2], head);
  };
}
