// Which requests the automatic plan takes.

import type { Chosen, Settings } from './settings.ts';
import { namesIn, SETTING_NAMES } from './settings.ts';

/** They mean the same with any backbone. Every other setting assumes a model. */
export const GO_WITH_PLAN: readonly (keyof Settings)[] = [
  ...(['pretrained', 'epochs', 'batchSize', 'accumulate', 'keepShortBatch', 'precision', 'seed'] as const),
  ...(['holdOut', 'valImages', 'chooseOnTest', 'sampling', 'classWeights', 'patience'] as const),
  ...(['size', 'cropMode', 'cropFraction', 'reducedDecode', 'background', 'valueRange'] as const),
  ...namesIn('augmentation'),
  ...namesIn('mixing'),
];

/** Whether it says which model or first weights to take. */
export function namesAModel({ model, pretrained = true, init }: Chosen, recipe: string | undefined): boolean {
  return recipe !== undefined || model !== undefined || pretrained !== true || Boolean(init);
}

export function settingAgainstPlan(stated: Chosen): keyof Settings | undefined {
  return SETTING_NAMES.find((name) => name !== 'init' && stated[name] !== undefined && !GO_WITH_PLAN.includes(name));
}

export function isPlanned(stated: Chosen, recipe: string | undefined): boolean {
  return !namesAModel(stated, recipe) && !settingAgainstPlan(stated);
}
