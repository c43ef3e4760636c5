// The structure of a model that states none, from its layers. It suits a convolutional network, and is the one place
// that guesses.

import { GLOBAL_POOL, headLayer } from './heads.ts';
import { isWeight, type Layer, layersUpTo, tensorsOf } from './layer.ts';
import { evenlyRising, type Structure, wholeMap } from './structure.ts';

/** Such as `layer3`, `blocks.4` or `features.denseblock2`. Empty for a layer without a name. */
function groupOf({ name }: Layer): string {
  return name.match(/^(blocks|features)\.[^.]+|^[^.]+/)?.[0] ?? '';
}

/** The last layer whose output still has places: fully connected layers may lie between it and the pool. */
function lastMap(pool: Layer): Layer {
  let layer = pool.inputs[0]!;
  while (layer.shape[0] === 1 && layer.shape[1] === 1 && layer.inputs.length === 1) layer = layer.inputs[0]!;
  return layer;
}

/**
 * A block ends where all that follows depends on one layer alone, so it is a residual block, a branching module or a
 * layer outside those. A batch norm belongs with the weights before it.
 */
function depthsOf(layers: readonly Layer[]): Map<Layer, number> {
  const lastUse = new Map(layers.flatMap(({ inputs }, index) => inputs.map((input) => [input, index] as const)));
  const blocks: Layer[][] = [];
  let [start, reach] = [0, 0];
  for (const [index, layer] of layers.entries()) {
    if (reach <= index) {
      const part = layers.slice(start, index + 1);
      if (tensorsOf(part).some(isWeight)) blocks.push([]);
      if (blocks.length > 0) {
        blocks.at(-1)!.push(...part);
        start = index + 1;
      }
    }
    reach = Math.max(reach, lastUse.get(layer) ?? 0);
  }
  return new Map(blocks.reverse().flatMap((block, after) => block.map((layer) => [layer, after] as const)));
}

export function inferredStructure(layers: readonly Layer[]): Structure {
  const features = layers.findLast(({ name }) => name === GLOBAL_POOL)!;
  const map = lastMap(features);
  const groups = [...new Set(layersUpTo(layers.at(-1)!).map(groupOf))].filter(Boolean);
  const sums = layers.filter(({ isResidual }) => isResidual);
  // The last stage begins with the group that last shrinks the map.
  const shrinking = layersUpTo(map).find(({ shape }) => shape[0] === map.shape[0])!;
  const head = headLayer(layers.at(-1)!);
  const beforeHead = layersUpTo(head).slice(0, -1);
  return {
    features,
    mapSource: wholeMap(map),
    depths: depthsOf(layers),
    dropFractions: new Map(sums.map((layer, index) => [layer, evenlyRising(index, sums.length)])),
    groups,
    freezePoints: {
      head: beforeHead.includes(features) ? GLOBAL_POOL : (beforeHead.findLast(({ name }) => name)?.name ?? ''),
      lastStage: groups[groups.indexOf(groupOf(shrinking)) - 1] ?? '',
    },
  };
}
