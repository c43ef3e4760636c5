// Which layers train when the first ones are frozen.

import { didYouMean, UserError } from '../util/errors.ts';
import { isParameter, type Layer, tensorsOf } from './layer.ts';
import type { Model } from './model.ts';
import { buildNetwork, type Network, tensorsAfterPool } from './network.ts';
import type { Structure } from './structure.ts';

export type FreezePoints = Structure['freezePoints'] & {
  /** Whether the head takes pooled features, which can be cached. */
  readonly hasFeatures: boolean;
};

export function freezePoints(model: Model): FreezePoints {
  const network = buildNetwork(model, [model.size, model.size], { classes: 2, dropout: 0 });
  return { ...network.freezePoints, hasFeatures: tensorsAfterPool(network).length > 0 };
}

function layersAfter({ layers }: Network, name: string): readonly Layer[] | undefined {
  const last = layers.findLastIndex((layer) => `${layer.name}.`.startsWith(`${name}.`));
  return last < 0 ? undefined : layers.slice(last + 1);
}

function hasParameters(layers: readonly Layer[]): boolean {
  return tensorsOf(layers).some(isParameter);
}

/** The layers that train when all are frozen up to and including `freeze`, a layer or a group such as `layer3`. */
export function unfrozenLayers(network: Network, freeze: string | null): readonly Layer[] {
  if (freeze === null) return network.layers;
  const unfrozen = layersAfter(network, freeze);
  if (!unfrozen) {
    const choices = network.groups.filter((group) => hasParameters(layersAfter(network, group)!));
    throw new UserError(
      'invalid-option',
      `There is no layer "${freeze}" to freeze.${didYouMean(freeze, choices)} Choose from: ${choices.join(', ')}.`,
    );
  }
  if (!hasParameters(unfrozen)) {
    throw new UserError('invalid-option', `Freezing up to ${freeze} leaves nothing to train. Name an earlier layer.`);
  }
  return unfrozen;
}
