// Residual branches, and what training does with them: stochastic depth, a first value of zero, and rates by depth.

import { add, multiply } from '../graph/expression.ts';
import { defineLayer, type Layer, tensorsOf } from './layer.ts';
import { type Activation, dropMask, elementwise } from './layers.ts';

/** Adds a branch to its shortcut. Huang et al., "Deep Networks with Stochastic Depth", drop it for some pictures. */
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

/** From 0 for the first branch to `last`, as in timm's ResNets. */
export function branchDropRates(layers: readonly Layer[], last: number): Map<Layer, number> {
  const sums = layers.filter(({ isResidual }) => isResidual);
  return new Map(sums.map((layer, index) => [layer, sums.length > 1 ? (last * index) / (sums.length - 1) : last]));
}

function lastWeightOf(layer: Layer): string {
  return 'weight' in layer.tensors ? `${layer.name}.weight` : lastWeightOf(layer.inputs[0]!);
}

/** With these at zero, each block starts as its shortcut: its last batch norm's scale, or else its last filter. */
export function branchEnds(layers: readonly Layer[]): string[] {
  return layers.filter(({ isResidual }) => isResidual).map(({ inputs }) => lastWeightOf(inputs[0]!));
}

/**
 * How many blocks follow each tensor's own. A block ends where all that follows depends on one layer alone, so it is a
 * residual block, a branching module or a layer outside those. A batch norm belongs with the weights before it.
 */
export function blocksAfter(layers: readonly Layer[]): Map<string, number> {
  const lastUse = new Map(layers.flatMap(({ inputs }, index) => inputs.map((input) => [input, index] as const)));
  const blocks: Layer[][] = [];
  let [start, reach] = [0, 0];
  for (const [index, layer] of layers.entries()) {
    if (reach <= index) {
      const part = layers.slice(start, index + 1);
      const hasWeights = tensorsOf(part).some(({ role }) => role === 'filter' || role === 'matrix');
      if (hasWeights) blocks.push([]);
      if (blocks.length > 0) {
        blocks.at(-1)!.push(...part);
        start = index + 1;
      }
    }
    reach = Math.max(reach, lastUse.get(layer) ?? 0);
  }
  return new Map(
    blocks.reverse().flatMap((block, after) => tensorsOf(block).map(({ name }) => [name, after] as const)),
  );
}
