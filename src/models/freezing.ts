// Which layers train when the first ones are frozen.

import { didYouMean, UserError } from '../errors.ts';
import { isParameter, type Layer, tensorsOf } from './layer.ts';
import type { Model } from './model.ts';
import { buildNetwork, headLayer, lastMap, layersUpTo, type Network, poolLayer, tensorsAfterPool } from './network.ts';

/** Such as `layer3`, `blocks.4` or `features.denseblock2`. Empty for a layer without a name. */
function groupOf({ name }: Layer): string {
  return name.match(/^(blocks|features)\.[^.]+|^[^.]+/)?.[0] ?? '';
}

/** Those on the way to the main logits. */
function groupsOf({ layers }: Network): string[] {
  return [...new Set(layersUpTo(layers.at(-1)!).map(groupOf))].filter(Boolean);
}

export interface FreezePoints {
  /** What to freeze to train the head alone. */
  readonly head: string;
  /** And to train with it the last stage: all from the group that last shrinks the map. */
  readonly lastStage: string;
  /** Whether the head takes pooled features, which can be cached. */
  readonly hasFeatures: boolean;
}

export function freezePoints(model: Model): FreezePoints {
  const network = buildNetwork(model, [model.size, model.size], { classes: 2, dropout: 0 });
  const [pool, groups] = [poolLayer(network), groupsOf(network)];
  const before = layersUpTo(headLayer(pool)).slice(0, -1);
  const map = lastMap(network);
  const shrinking = layersUpTo(map).find(({ shape }) => shape[0] === map.shape[0])!;
  const hasFeatures = tensorsAfterPool(network).length > 0;
  return {
    head: hasFeatures ? pool.name : before.findLast(({ name }) => name !== '')!.name,
    lastStage: groups[groups.indexOf(groupOf(shrinking)) - 1]!,
    hasFeatures,
  };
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
    const choices = groupsOf(network).filter((group) => hasParameters(layersAfter(network, group)!));
    throw new UserError(
      `There is no layer "${freeze}" to freeze.${didYouMean(freeze, choices)} Choose from: ${choices.join(', ')}.`,
    );
  }
  if (!hasParameters(unfrozen)) {
    throw new UserError(`Freezing up to ${freeze} leaves nothing to train. Name an earlier layer.`);
  }
  return unfrozen;
}
