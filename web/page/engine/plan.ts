// A new run's plan, for the page and the library.

import type { Tensors } from '../../../src/backends/backend.ts';
import type { StoredTensor } from '../../../src/checkpoint/safetensors.ts';
import { type Dataset, splitForRun } from '../../../src/data/dataset.ts';
import { DEFAULTS, pretrainedId, resolveSettings } from '../../../src/settings/recipes.ts';
import type { Recipe, Settings } from '../../../src/settings/settings.ts';
import { type Plan, planRun } from '../../../src/train/run/run.ts';
import { type Hardware, suitableBatchSize } from '../../host/device.ts';
import { type HubOptions, openHubWeights } from '../../host/hub.ts';
import { readWeights } from './weights.ts';

export interface NewRun {
  readonly recipe: Recipe;
  readonly weightsFile?: File;
  readonly meanImage?: StoredTensor;
  /** What a batch size that the recipe does not state must suit. The page sees to that earlier, since it shows it. */
  readonly fitTo?: Hardware;
}

export async function planNew(
  whole: Dataset,
  { recipe, weightsFile: file, meanImage, fitTo }: NewRun,
  hub: HubOptions,
): Promise<{ plan: Plan; state: Tensors }> {
  const dataset = splitForRun(whole, { ...DEFAULTS, ...recipe });
  const hubId = pretrainedId(recipe);
  const weights = await (hubId
    ? openHubWeights(hubId, hub)
    : file && readWeights(file, { model: DEFAULTS.model, ...recipe, classes: dataset.classes }));
  const resolve = (given: Recipe): Settings => resolveSettings(given, dataset.train.length, weights, meanImage);
  const batchSize =
    recipe.batchSize ?? (fitTo && (await suitableBatchSize(fitTo, resolve(recipe), dataset.classes.length)));
  return planRun(resolve({ ...recipe, ...(batchSize && { batchSize }) }), dataset, weights, meanImage);
}
