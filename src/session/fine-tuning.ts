// The settings that a new run takes from a look at its first weights.

import type { Weights } from '../checkpoint/weights.ts';
import { GLOBAL_POOL } from '../models/heads.ts';
import type { Model } from '../models/model.ts';
import type { Recipe, Settings } from '../settings/settings.ts';
import { dot } from '../util/vectors.ts';

/** Of a typical filter's root mean square. */
const MOST_RELATIVE_STEP = 0.005;
/** Those that the weights may decide. */
export const FINE_TUNING_NAMES = ['lr', 'normWarmup'] as const;

function typicalFilterSize({ tensors }: Weights): number | undefined {
  const filters = [...tensors].filter(([name, { shape }]) => shape.length === 4 && !name.startsWith('optimizer/'));
  const sizes = filters.map(([, { values }]) => Math.sqrt(dot(values, values) / values.length));
  return sizes.sort((a, b) => a - b)[sizes.length >> 1];
}

/**
 * AdamW moves each weight by about the learning rate, whatever its size. Filters that were trained with SGD and weight
 * decay are ten times smaller than timm's own, and the usual learning rate would wipe them out.
 */
export function suitableFineTuning(weights: Weights, model: Model, usual: Settings, chosen: Recipe): Recipe {
  const isOpen =
    chosen.lr === undefined && usual.optimizer === 'adamw' && usual.freeze !== GLOBAL_POOL && !model.fineTuningLr;
  const size = isOpen && typicalFilterSize(weights);
  const lr = size ? Math.min(usual.lr, Number((MOST_RELATIVE_STEP * size).toPrecision(1))) : usual.lr;
  return { lr, normWarmup: chosen.normWarmup ?? true };
}
