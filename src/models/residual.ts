// Residual branches, and what training does with them: stochastic depth, and a first value of zero.

import { add, multiply } from '../graph/expression.ts';
import { defineLayer, type Layer } from './layer.ts';
import { type Activation, dropMask, elementwise } from './layers.ts';

/** Adds a branch to its shortcut. Huang et al., "Deep Networks with Stochastic Depth", drop it for some images. */
export function residual(branch: Layer, shortcut: Layer, activation: Activation = (x) => x): Layer {
  const plain = elementwise([branch, shortcut], (a, b) => activation(add(a, b)));
  return defineLayer({
    ...plain,
    isResidual: true,
    forward(context) {
      const { builder, inputs, branchDropRate: rate, uniform } = context;
      if (rate === 0) return plain.forward(context);
      const eachPicture = inputs[0].shape.map((length, axis) => (axis === 0 ? length : 1));
      const kept = builder.map(dropMask(uniform(eachPicture), rate));
      return builder.map(activation(add(multiply(inputs[0], kept), inputs[1]!)));
    },
  });
}

function lastWeightOf(layer: Layer): string {
  return 'weight' in layer.tensors ? `${layer.name}.weight` : lastWeightOf(layer.inputs[0]!);
}

/** With these at zero, each block starts as its shortcut: its last batch norm's scale, or else its last filter. */
export function branchEnds(layers: readonly Layer[]): string[] {
  return layers.filter(({ isResidual }) => isResidual).map(({ inputs }) => lastWeightOf(inputs[0]!));
}
