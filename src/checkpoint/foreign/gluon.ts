// Gluon's names for the zoo's tensors. Symbolic checkpoints have the counter names, after a prefix.

import type { Layer } from '../../models/layer.ts';
import type { Model } from '../../models/model.ts';
import type { Network } from '../../models/network.ts';
import { gluonFamily } from './gluon-places.ts';
import { isLinear, isNorm, type Naming, translateTensors, withTensors } from './naming.ts';

const NORM_KEYS: Record<string, string> = { weight: 'gamma', bias: 'beta' };

/** MobileNet v2's class layer, a 1×1 convolution in Gluon. */
const PREDICTION = { scope: 'output_', name: 'output_pred' };

export function gluonNamings(model: Model, { layers }: Network): Naming[] {
  const placeOf = gluonFamily(model.name)(layers.map(({ name }) => name).filter(Boolean));
  const counts = new Map<string, number>();
  const numbered = (layer: Layer, scope = ''): string => {
    if (scope === PREDICTION.scope) return PREDICTION.name;
    const kind = scope + (isNorm(layer) ? 'batchnorm' : isLinear(layer) ? 'dense' : 'conv');
    counts.set(kind, (counts.get(kind) ?? -1) + 1);
    return `${kind}${counts.get(kind)}`;
  };
  const starts = new Map(
    withTensors(layers).map((layer) => {
      const { path, scope } = placeOf(layer.name);
      return [layer, { counter: `${numbered(layer, scope)}_`, structural: `${path}.` }];
    }),
  );

  return (['counter', 'structural'] as const).map((scheme) => {
    const tensors = translateTensors(layers, (layer, key, shape) => ({
      name: starts.get(layer)![scheme] + ((isNorm(layer) && NORM_KEYS[key]) || key),
      shape: starts.get(layer)!.counter.startsWith(PREDICTION.name) ? [...shape, 1, 1] : shape,
    }));
    // Gluon stores a scale and a shift even for a batch norm that learns neither.
    const bare = layers.filter((layer) => isNorm(layer) && !('weight' in layer.tensors));
    const spare = bare.flatMap((layer) => Object.values(NORM_KEYS).map((key) => starts.get(layer)![scheme] + key));
    const shifts = new Map(bare.map((layer) => [layer.name, starts.get(layer)![scheme] + NORM_KEYS.bias]));
    return { writer: 'Gluon', script: 'gluon', tensors, isSpare: (name) => spare.includes(name), shifts };
  });
}
