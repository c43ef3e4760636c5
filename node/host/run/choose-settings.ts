// From `train`'s flags and recipe to the settings that the user chose.

import { existsSync } from 'node:fs';
import type { Checkpoint } from '../../../src/checkpoint/checkpoint.ts';
import { goingOn, settingsOnResuming, type Training } from '../../../src/session/resume.ts';
import { parseRecipeFile } from '../../../src/settings/recipe-file.ts';
import { mergeRecipes, RECIPES, resolveSettings } from '../../../src/settings/recipes.ts';
import { SCRIPT_RECIPES } from '../../../src/settings/script-recipes.ts';
import {
  AUGMENTATION_NAMES,
  flagOf,
  preprocessingSchema,
  type Recipe,
  type Settings,
  type WholeRecipe,
} from '../../../src/settings/settings.ts';
import type { Plan } from '../../../src/train/run/run.ts';
import { didYouMean, UserError } from '../../../src/util/errors.ts';
import { settingsIn } from '../../cli/arguments/flags.ts';
import { terminal } from '../../cli/terminal/terminal.ts';
import { diskFiles } from '../system/files.ts';

interface RecipeFlag {
  readonly recipe?: string;
}

export async function readRecipe({ recipe: name }: RecipeFlag): Promise<WholeRecipe> {
  if (name === undefined) return {};
  const builtIn = RECIPES.get(name.toLowerCase());
  if (builtIn) return builtIn;
  if (existsSync(name)) return parseRecipeFile(await diskFiles.read(name), name);
  const names = [...RECIPES.keys()];
  throw new UserError(
    `There is no recipe or file "${name}".${didYouMean(name, names)} The recipes are ${names.join(', ')}.`,
  );
}

export async function chooseSettings(flags: RecipeFlag): Promise<Recipe> {
  const given = settingsIn(flags);
  const recipe = await readRecipe(flags);
  const chosen = mergeRecipes(recipe, given);
  if (recipe.optimizer && recipe.lr && chosen.optimizer !== recipe.optimizer && !given.lr) {
    terminal.warn(`The recipe's rate and decay were chosen for ${recipe.optimizer}. Consider --lr and --weight-decay.`);
  }
  return chosen;
}

type Idle = readonly [names: readonly (keyof Settings)[], isIdle: boolean, when: string];

/** Settings that others can leave without effect. */
function idleSettings(settings: Settings): Idle[] {
  const { optimizer, schedule, trainCrop, rotation, zoomOut, resize, meanImage, autoAugment, erasing } = settings;
  const hasMomentum = optimizer === 'sgd' || optimizer === 'lars';
  return [
    [['momentum', 'nesterov', 'rateInVelocity'], !hasMomentum, 'without --optimizer sgd or lars'],
    [['betas'], hasMomentum, 'without --optimizer adamw or lamb'],
    [['epsilon'], optimizer === 'sgd', 'with --optimizer sgd'],
    [['trustCoefficient'], optimizer !== 'lars', 'without --optimizer lars'],
    [['targetThreshold'], settings.loss !== 'binary', 'without --loss binary'],
    [['zeroInitResidual'], Boolean(settings.pretrained || settings.init), 'on trained weights'],
    [['mixup', 'cutmix'], settings.batchSize < 2 * settings.accumulate, 'on one picture at a time'],
    [['growth'], settings.startSize === null, 'without --start-size'],
    [['mixChance'], settings.mixup === 0 && settings.cutmix === 0, 'without --mixup or --cutmix'],
    [['randOperations', 'randMagnitude', 'randDeviation'], autoAugment !== 'rand', 'without --auto-augment rand'],
    [['erasingFill'], erasing === 0, 'without --erasing'],
    [['cropPadding'], trainCrop !== 'padded', 'without --train-crop padded'],
    [['warmupEpochs'], schedule === 'one-cycle', 'with --schedule one-cycle, which rises for 30% of the run'],
    [['minLr'], schedule !== 'cosine' && schedule !== 'linear', 'without --schedule cosine or linear'],
    [['milestones', 'milestoneFactor'], schedule !== 'step', 'without --schedule step'],
    [
      [...AUGMENTATION_NAMES, 'mixup', 'cutmix', 'repeats', 'startSize'],
      settings.cacheFeatures,
      'with --cache-features',
    ],
    [['cropArea', 'cropAspect'], /window|padded/.test(trainCrop), `with --train-crop ${trainCrop}`],
    [['rotationExpands'], rotation === 0, 'without --rotation'],
    [['fill'], rotation === 0 && zoomOut === 1 && trainCrop !== 'padded', 'where nothing leaves a picture bare'],
    [['cropFraction'], resize !== null, `with --resize ${resize?.join('x')}`],
    [['mean'], meanImage !== null, 'with --mean-image'],
  ];
}

export function warnOfIdleFlags(flags: RecipeFlag, settings: Settings): void {
  for (const [names, isIdle, when] of idleSettings(settings)) {
    for (const name of names) if (isIdle && name in flags) terminal.warn(`${flagOf(name)} has no effect ${when}.`);
  }
  const { schedule, milestones, epochs } = settings;
  // The scripts kept their milestones in a short run too.
  const isShortened = 'epochs' in flags && !((flags.recipe ?? '') in SCRIPT_RECIPES);
  const isChosen = isShortened || 'schedule' in flags || 'milestones' in flags;
  if (isChosen && schedule === 'step' && milestones.every((epoch) => epoch >= epochs)) {
    terminal.warn(`The rate never drops: the milestones (${milestones}) are past the last epoch. Give --milestones.`);
  }
}

/** Those that only the data or the model's layers show to be idle. */
export function warnOfIdleInPlan(flags: RecipeFlag, { settings, dataset, spec }: Plan): void {
  if (settings.patience !== null && dataset.val.length === 0)
    terminal.warn('--patience has no effect without validation.');
  if ('zeroInitResidual' in flags && settings.zeroInitResidual && !spec.layers.some(({ isResidual }) => isResidual))
    terminal.warn(`--zero-init-residual has no effect: ${settings.model} has no residual blocks.`);
}

const note = (line: string): void => terminal.note(line);

/** What the flags leave out is as it was. */
export async function resumedSettings(flags: RecipeFlag, training: Training): Promise<Settings> {
  return settingsOnResuming(await readRecipe(flags), settingsIn(flags), training, note);
}

/**
 * For a command that would start the run if it were not there, so that a flag left out is a change too. The first
 * weights are not opened again: the checkpoint stands in for what they brought.
 */
export async function repeatedSettings(
  flags: RecipeFlag,
  checkpoint: Checkpoint,
  training: Training,
): Promise<Settings> {
  const { settings: saved, data } = training;
  const chosen = mergeRecipes(await readRecipe(flags), settingsIn(flags));
  const brought = { preprocessing: preprocessingSchema.parse(saved), source: saved.meanImage ?? '' };
  const weights = chosen.pretrained || chosen.init ? { ...checkpoint, ...brought } : undefined;
  const wanted = resolveSettings(chosen, data.train, weights, chosen.meanImage ? checkpoint.meanImage : undefined);
  return goingOn(
    wanted,
    training,
    note,
    (name) =>
      `${checkpoint.source} is of another run: its ${flagOf(name)} is ${saved[name]}, and this command's is ` +
      `${wanted[name]}. Give the flags that it began with, or another --out.`,
  );
}
