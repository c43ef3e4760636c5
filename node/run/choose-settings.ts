// From `train`'s flags and recipe to the settings that the user chose.

import { existsSync } from 'node:fs';
import { isDeepStrictEqual } from 'node:util';
import type { Description } from '../../src/checkpoint/checkpoint.ts';
import { didYouMean, UserError } from '../../src/errors.ts';
import { mergeRecipes, parseRecipeFile, pretrainedId, RECIPES } from '../../src/train/recipes.ts';
import { flagOf, type Recipe, type Settings } from '../../src/train/settings.ts';
import { diskFiles } from '../files.ts';
import { settingsIn } from '../flags.ts';
import { terminal } from '../terminal/terminal.ts';

interface RecipeFlag {
  readonly recipe?: string;
}

async function readRecipe({ recipe: name }: RecipeFlag): Promise<Recipe> {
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

/** Settings that matter only where another has one value. */
const DEPENDS_ON: Partial<Record<keyof Settings, readonly ['optimizer' | 'schedule', string]>> = {
  momentum: ['optimizer', 'sgd'],
  nesterov: ['optimizer', 'sgd'],
  betas: ['optimizer', 'adamw'],
  epsilon: ['optimizer', 'adamw'],
  minLr: ['schedule', 'cosine'],
  milestones: ['schedule', 'step'],
  milestoneFactor: ['schedule', 'step'],
};

export function warnOfIdleFlags(flags: object, settings: Settings): void {
  for (const [name, [other, value]] of Object.entries(DEPENDS_ON)) {
    if (name in flags && settings[other] !== value)
      terminal.warn(`${flagOf(name)} has no effect without ${flagOf(other)} ${value}.`);
  }
  for (const name of settings.cacheFeatures ? ['cropArea', 'cropAspect', 'flip'] : []) {
    if (name in flags) terminal.warn(`${flagOf(name)} has no effect with --cache-features.`);
  }
  const { schedule, milestones, epochs } = settings;
  if (schedule === 'step' && milestones.every((epoch) => epoch >= epochs)) {
    terminal.warn(`The rate never drops: the milestones (${milestones}) are past the last epoch. Give --milestones.`);
  }
}

/** A resumed run keeps its settings, or it would not be the same run. Only its length may change, and its precision with the hardware. */
export async function resumedSettings(
  flags: RecipeFlag,
  { settings: saved, progress, data }: NonNullable<Description['training']>,
): Promise<Settings> {
  const {
    epochs = saved.epochs,
    precision = saved.precision,
    ...fixed
  } = { ...(await readRecipe(flags)), ...settingsIn(flags) };
  // The command that began the run may be given again, so these are read as they were then.
  if (fixed.pretrained) fixed.pretrained = fixed.pretrained === true ? saved.pretrained || true : pretrainedId(fixed)!;
  if (fixed.batchSize) fixed.batchSize = Math.min(fixed.batchSize, data.train);
  const changed = (Object.keys(fixed) as (keyof typeof fixed)[]).find(
    (name) => !isDeepStrictEqual(fixed[name], saved[name]),
  );
  if (changed) {
    throw new UserError(
      `${flagOf(changed)} cannot change when a run resumes: it was ${saved[changed]}. ` +
        'Leave it out, or start a new run from these weights with --init.',
    );
  }
  const epochsBegun = progress.log.length + Math.sign(progress.totals.count);
  if (epochs < epochsBegun)
    throw new UserError(`The run has reached epoch ${epochsBegun}. Give --epochs of that or more.`);
  if (epochs !== saved.epochs) terminal.note(`The schedule now spans ${epochs} epochs instead of ${saved.epochs}.`);
  return { ...saved, epochs, precision };
}
