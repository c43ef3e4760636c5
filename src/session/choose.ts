// From a request to the settings that the user chose, and what is amiss with those.

import { whyIdle } from '../settings/describe.ts';
import { parseRecipeFile } from '../settings/recipe-file.ts';
import { mergeRecipes, NAMED_RECIPES, RECIPES, recipeNamed } from '../settings/recipes.ts';
import type { Chosen, Recipe, Settings, WholeRecipe } from '../settings/settings.ts';
import { namesIn, SETTING_NAMES } from '../settings/settings.ts';
import type { TrainingPlan } from '../train/run/run.ts';
import type { Reporter } from '../util/messages.ts';
import { option, say } from '../util/wording.ts';
import type { FileHost } from './host.ts';
import type { Request } from './request.ts';

export async function readRecipe(name: string | undefined, host: FileHost): Promise<WholeRecipe> {
  const isFile = name !== undefined && !RECIPES.has(name.toLowerCase()) && host.exists(name);
  return isFile ? parseRecipeFile(await host.read(name), name) : recipeNamed(name);
}

export function chooseSettings(recipe: WholeRecipe, stated: Chosen, { warn }: Reporter): Chosen {
  const chosen = mergeRecipes(recipe, stated);
  if (recipe.optimizer && recipe.lr && chosen.optimizer !== recipe.optimizer && !stated.lr) {
    warn([
      `The recipe's learning rate and weight decay were chosen for ${recipe.optimizer}. `,
      say`Consider ${option('lr')} and ${option('weightDecay')}.`,
    ]);
  }
  return chosen;
}

const STEPS_ONLY: readonly string[] = [
  ...(['optimizer', 'schedule', 'augmentation', 'mixing'] as const).flatMap(namesIn),
  'patience',
];

/** Of what the request itself states. */
export function warnOfIdleSettings(
  { settings: stated, recipe }: Pick<Request, 'settings' | 'recipe'>,
  settings: Settings,
  { warn }: Reporter,
): void {
  for (const name of SETTING_NAMES.filter((each) => each in stated)) {
    const isAlone = (name === 'mixup' || name === 'cutmix') && settings.batchSize < 2 * settings.accumulate;
    const isUnused = settings.epochs === 0 && STEPS_ONLY.includes(name);
    const why = isUnused
      ? say`on a head alone: give ${option('epochs')} to fine-tune`
      : isAlone
        ? 'on one image at a time'
        : whyIdle(name, settings);
    if (why) warn(say`${option(name)} has no effect ${why}.`);
  }
  const { schedule, milestones, epochs } = settings;
  const isShortened = 'epochs' in stated && !NAMED_RECIPES.find(({ name }) => name === recipe)?.keepsMilestones;
  const isChosen = isShortened || 'schedule' in stated || 'milestones' in stated;
  if (isChosen && schedule === 'step' && milestones.every((epoch) => epoch >= epochs)) {
    warn(
      say`The learning rate never drops: the milestones (${String(milestones)}) are past the last epoch. Give ${option('milestones')}.`,
    );
  }
}

/** Those that only the data or the model's layers show to be idle. */
export function warnOfIdleInPlan(stated: Recipe, { settings, dataset, spec }: TrainingPlan, { warn }: Reporter): void {
  if (settings.patience !== null && settings.epochs > 0 && dataset.val.length === 0)
    warn(say`${option('patience')} has no effect without validation.`);
  if (stated.zeroInitResidual && !spec.layers.some(({ isResidual }) => isResidual))
    warn(say`${option('zeroInitResidual')} has no effect: ${settings.model} has no residual blocks.`);
}
