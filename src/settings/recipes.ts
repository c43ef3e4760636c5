// What the user states overrides the recipe, which overrides the defaults.

import type { Preprocessing, Transform } from '../augment/transform.ts';
import type { Pair, Shape } from '../graph/shape.ts';
import { splitName } from '../models/arguments.ts';
import { GLOBAL_POOL } from '../models/heads.ts';
import { builtIn, defaultWeights, modelFor } from '../models/registry.ts';
import { didYouMean, UserError } from '../util/errors.ts';
import { option, say } from '../util/wording.ts';
import { PUBLISHED_RECIPES } from './published-recipes.ts';
import { SCRIPT_RECIPES } from './script-recipes.ts';
import type { Chosen } from './settings.ts';
import {
  augmentationSchema,
  column,
  DEFAULTS,
  type NamedRecipe,
  preprocessingSchema,
  type Recipe,
  type Settings,
  type WholeRecipe,
} from './settings.ts';
import { SCALING_WARMUP_EPOCHS } from './table.ts';

export const NAMED_RECIPES: readonly NamedRecipe[] = [
  {
    name: 'scratch',
    summary: 'the default from random weights: AdamW and a cosine schedule',
    recipe: column((row) => (row.fromWeights === undefined ? undefined : row.default)),
  },
  {
    name: 'finetune',
    summary: 'the default from trained weights',
    recipe: column((row) => row.fromWeights),
  },
  {
    name: 'quick',
    summary: 'a minute at 48 pixels, to try the pipeline',
    recipe: { size: [48, 48], epochs: 6, cropArea: [0.6, 1], cropFraction: 1 },
  },
  ...PUBLISHED_RECIPES,
  { name: 'gluon', summary: "the Gluon script's", recipe: SCRIPT_RECIPES.gluon, keepsMilestones: true },
  { name: 'chainermn', summary: "the ChainerMN script's", recipe: SCRIPT_RECIPES.chainermn, keepsMilestones: true },
  { name: 'paddle', summary: "the Paddle script's", recipe: SCRIPT_RECIPES.paddle, keepsMilestones: true },
  { name: 'food101', summary: "the Food-101 script's", recipe: SCRIPT_RECIPES.food101, keepsMilestones: true },
];

export const RECIPES = new Map(NAMED_RECIPES.map(({ name, recipe }) => [name, recipe]));

/** The names by which a run gets the default recipes. */
export const DEFAULT_RECIPES = [undefined, 'scratch', 'finetune'];

export function recipeNamed(name: string | undefined): WholeRecipe {
  const recipe = name === undefined ? {} : RECIPES.get(name.toLowerCase());
  if (recipe) return recipe;
  const names = [...RECIPES.keys()];
  throw new UserError(
    'invalid-option',
    `There is no recipe or file "${name}".${didYouMean(name!, names)} The recipes are ${names.join(', ')}.`,
  );
}

function defaultRecipe({ pretrained, init }: Recipe): Recipe {
  return RECIPES.get(pretrained || init ? 'finetune' : 'scratch')!;
}

/** A pattern is a model's name, or its beginning and a `*`. */
export function fitsPattern(model: string, pattern: string): boolean {
  const [name, wanted] = [splitName(model).base.toLowerCase(), pattern.toLowerCase()];
  return wanted.endsWith('*') ? name.startsWith(wanted.slice(0, -1)) : name === wanted;
}

/** A recipe's other sizes, for when its own is replaced by `size`. They are whole patches, if the model has those. */
function inProportion(recipe: Recipe, size: Pair, model = ''): Recipe {
  const patch = Number(builtIn(model)?.family?.own.patch_size ?? 1);
  const scaled = (other: Pair, axis: 0 | 1): number =>
    patch * Math.ceil((other[axis] * size[axis]) / recipe.size![axis] / patch);
  const names = (['startSize', 'evalSize'] as const).filter((name) => recipe.size && recipe[name]);
  return Object.fromEntries(names.map((name) => [name, [scaled(recipe[name]!, 0), scaled(recipe[name]!, 1)]]));
}

/**
 * `given` over what `recipe` says for the model. A recipe that differs by model settles the model, so that weights of
 * another are refused rather than trained with the wrong entry.
 */
export function applyRecipe({ forModels, ...common }: WholeRecipe, given: Chosen, usualModel = DEFAULTS.model): Chosen {
  const recipe: Recipe = common;
  if (forModels) {
    const model = given.model ?? common.model ?? usualModel;
    const entries = Object.entries(forModels).filter(([pattern]) => fitsPattern(model, pattern));
    Object.assign(recipe, ...entries.map(([, settings]) => settings), { model });
  }
  if (given.size) Object.assign(recipe, inProportion(recipe, given.size, given.model ?? recipe.model));
  // Saying where the weights come from replaces the recipe's word on it, and random ones are not frozen.
  const chosen = { ...recipe, ...((given.pretrained || given.init) && { pretrained: false, init: null }), ...given };
  const dropsWeights = (recipe.pretrained || recipe.init) && !chosen.pretrained && !chosen.init;
  return dropsWeights ? { ...chosen, freeze: null, cacheFeatures: false, ...given } : chosen;
}

/** `given` over `recipe` over the default recipe. */
export function mergeRecipes(recipe: WholeRecipe, given: Chosen): Chosen {
  const chosen = applyRecipe(recipe, given);
  if (chosen.pretrained && chosen.init)
    throw new UserError(
      'invalid-option',
      say`${option('pretrained')} and ${option('init')} both give the first weights. Choose one.`,
    );
  const isWarmedLonger = given.baseBatchSize && given.warmupEpochs === undefined;
  if (isWarmedLonger) chosen.warmupEpochs = Math.max(SCALING_WARMUP_EPOCHS, chosen.warmupEpochs ?? 0);
  return { ...defaultRecipe(chosen), ...chosen };
}

/** The hub repository that `pretrained` stands for. `resnet50.tv_in1k` is one of timm's, and `resnet50` its default. */
export function pretrainedId({ pretrained, model = DEFAULTS.model, ownModel }: Chosen): string | null {
  if (!pretrained) return null;
  if (pretrained !== true && /[./]/.test(pretrained))
    return pretrained.includes('/') ? pretrained : `timm/${pretrained}`;
  return defaultWeights(pretrained === true ? model : pretrained, ownModel);
}

/** Small enough that a small data set still gets some steps in each epoch. */
function defaultBatchSize(pictures: number): number {
  return Math.max(4, Math.min(32, 2 ** Math.floor(Math.log2(pictures / 8))));
}

function checkSizes(settings: Settings): Settings {
  const { size, startSize, resize } = settings;
  const exceeds = (a: Pair, b: Pair): boolean => a.some((side, axis) => side > b[axis]!);
  if (startSize && exceeds(startSize, size)) {
    throw new UserError('invalid-option', [
      `Images cannot grow from ${startSize.join('×')} to ${size.join('×')}. `,
      say`Give a smaller ${option('startSize')} or a larger ${option('size')}.`,
    ]);
  }
  for (const name of ['size', 'evalSize'] as const) {
    const window = settings[name];
    if (!window || !resize || !exceeds(window, resize)) continue;
    throw new UserError('invalid-option', [
      `A window of ${window.join('×')} cannot be cut from images resized to ${resize.join('×')}. `,
      say`Give a smaller ${option(name)} or a larger ${option('resize')}.`,
    ]);
  }
  return settings;
}

/** What first weights say of the settings. */
export interface WeightsDescription {
  readonly source?: string;
  readonly model?: string;
  readonly preprocessing?: Preprocessing;
  readonly meanImage?: { readonly shape: Shape };
}

/**
 * Fills in what was not chosen: from the starting weights where they say, else from the defaults.
 * `image` is the mean image that `chosen` names, or else the weights' own.
 */
export function resolveSettings(
  { ownModel, ...chosen }: Chosen,
  trainingPictures: number,
  weights: WeightsDescription = {},
  image = chosen.meanImage === null ? undefined : weights.meanImage,
): Settings {
  const model = modelFor(chosen.model ?? weights.model ?? DEFAULTS.model, weights.model, ownModel);
  const movesBackbone = (chosen.pretrained || chosen.init) && chosen.freeze !== GLOBAL_POOL;
  return checkSizes({
    ...DEFAULTS,
    ...(movesBackbone && model.fineTuningLr && { lr: model.fineTuningLr }),
    ...column((row) => row.byOptimizer?.[chosen.optimizer ?? DEFAULTS.optimizer]),
    size: [model.size, model.size],
    ...model.defaults,
    ...(weights.preprocessing as Recipe | undefined),
    ...chosen,
    ...(image && {
      meanImage: chosen.meanImage ?? weights.source,
      resize: chosen.resize ?? [image.shape[1]!, image.shape[2]!],
    }),
    model: model.name,
    pretrained: pretrainedId({ ...chosen, ownModel }) ?? false,
    batchSize: Math.min(trainingPictures, chosen.batchSize ?? defaultBatchSize(trainingPictures)),
  });
}

/** That of validation, which checkpoints keep. */
export function preprocessingOf(settings: Settings): Preprocessing {
  return preprocessingSchema.parse({ ...settings, size: settings.evalSize ?? settings.size });
}

/** How a script prepared the images for a model that it trained. Its files do not say. */
export function scriptPreprocessing(script: keyof typeof SCRIPT_RECIPES, model: string): Preprocessing {
  return preprocessingOf(resolveSettings(mergeRecipes(SCRIPT_RECIPES[script], { model, pretrained: false }), Infinity));
}

export function trainingTransform(settings: Settings): Transform {
  return { ...preprocessingOf(settings), size: settings.size, augmentation: augmentationSchema.parse(settings) };
}
