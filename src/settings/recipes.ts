// A flag overrides the recipe, which overrides the defaults.

import type { Preprocessing, Transform } from '../augment/transform.ts';
import { sidesOf } from '../checkpoint/mean-image.ts';
import type { Weights } from '../checkpoint/weights.ts';
import type { Pair } from '../graph/shape.ts';
import { splitName } from '../models/arguments.ts';
import { GLOBAL_POOL } from '../models/heads.ts';
import { DEFAULT_INITIALISERS } from '../models/initialise.ts';
import { builtIn, defaultWeights, modelFor } from '../models/registry.ts';
import { UserError } from '../util/errors.ts';
import { PUBLISHED_RECIPES } from './published-recipes.ts';
import { SCRIPT_RECIPES } from './script-recipes.ts';
import {
  augmentationSchema,
  flagOf,
  type NamedRecipe,
  preprocessingSchema,
  type Recipe,
  type Settings,
  type WholeRecipe,
} from './settings.ts';

/** For training from random weights. The batch size, and the picture size, are chosen in `resolveSettings`. */
export const DEFAULTS: Omit<Settings, 'batchSize' | 'size'> = {
  model: 'resnet18',
  pretrained: false,
  init: null,
  freeze: null,
  cacheFeatures: false,
  dropout: 0,
  dropPath: 0,
  zeroInitResidual: false,
  ...DEFAULT_INITIALISERS,
  epochs: 30,
  accumulate: 1,
  keepShortBatch: false,
  precision: 'fp32',
  holdOut: 0.2,
  seed: 0,
  sampling: 'shuffled',
  ema: null,
  patience: null,
  loss: 'cross-entropy',
  labelSmoothing: 0,
  targetThreshold: null,
  classWeights: null,
  optimizer: 'adamw',
  lr: 1e-3,
  baseBatchSize: null,
  headLrFactor: 1,
  momentum: 0.9,
  nesterov: false,
  rateInVelocity: false,
  betas: [0.9, 0.999],
  epsilon: 1e-8,
  weightDecay: 0.05,
  decayNormsAndBiases: false,
  trustCoefficient: 0.001,
  clipNorm: null,
  layerDecay: 1,
  schedule: 'cosine',
  warmupEpochs: 1,
  minLr: 0,
  milestones: [30, 60, 90],
  milestoneFactor: 0.1,
  startSize: null,
  growth: [0.25, 0.75],
  evalSize: null,
  flipAverage: false,
  cropFraction: 0.875,
  resize: null,
  cropMode: 'center',
  interpolation: 'bilinear',
  resizer: 'pillow',
  mean: [0.485, 0.456, 0.406],
  meanImage: null,
  std: [0.229, 0.224, 0.225],
  trainCrop: 'resized',
  cropPadding: 4,
  cropChance: 1,
  cropArea: [0.08, 1],
  cropAspect: [3 / 4, 4 / 3],
  flip: 0.5,
  trainInterpolation: null,
  rotation: 0,
  rotationExpands: false,
  zoomOut: 1,
  fill: [0, 0],
  colorJitter: 0,
  colorDistortion: 0,
  autoAugment: null,
  randOperations: 2,
  randMagnitude: 9,
  randDeviation: 0.5,
  erasing: 0,
  erasingFill: 'mean',
  mixup: 0,
  cutmix: 0,
  mixChance: 1,
  repeats: 1,
};

/** Over which a rate that is scaled to the batch rises, as in Goyal et al., "Accurate, Large Minibatch SGD". */
export const SCALING_WARMUP_EPOCHS = 5;

/** A rate and a decay that suit one optimizer do not suit another. LAMB clips its gradients, as timm's does. */
export const OPTIMIZER_DEFAULTS: Partial<Record<Settings['optimizer'], Recipe>> = {
  sgd: { lr: 0.02, weightDecay: 1e-4 },
  lamb: { lr: 0.005, weightDecay: 0.01, epsilon: 1e-6, clipNorm: 1 },
  lars: { lr: 1, weightDecay: 1e-4 },
};

export const NAMED_RECIPES: readonly NamedRecipe[] = [
  {
    name: 'scratch',
    summary: 'the default from random weights: AdamW and a cosine schedule',
    recipe: { epochs: DEFAULTS.epochs, warmupEpochs: 1, headLrFactor: 1, cropArea: DEFAULTS.cropArea },
  },
  {
    name: 'finetune',
    summary: 'the default from trained weights',
    recipe: { epochs: 10, warmupEpochs: 2, headLrFactor: 10, cropArea: [0.35, 1] },
  },
  {
    name: 'quick',
    summary: 'a minute at 48 pixels, to try the pipeline',
    recipe: { size: [48, 48], epochs: 6, cropArea: [0.6, 1], cropFraction: 1 },
  },
  ...PUBLISHED_RECIPES,
  { name: 'gluon', summary: "the Gluon script's", recipe: SCRIPT_RECIPES.gluon },
  { name: 'chainermn', summary: "the ChainerMN script's", recipe: SCRIPT_RECIPES.chainermn },
  { name: 'paddle', summary: "the Paddle script's", recipe: SCRIPT_RECIPES.paddle },
  { name: 'food101', summary: "the Food-101 script's", recipe: SCRIPT_RECIPES.food101 },
];

export const RECIPES = new Map(NAMED_RECIPES.map(({ name, recipe }) => [name, recipe]));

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
export function applyRecipe({ forModels, ...common }: WholeRecipe, given: Recipe, usualModel = DEFAULTS.model): Recipe {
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
export function mergeRecipes(recipe: WholeRecipe, given: Recipe): Recipe {
  const chosen = applyRecipe(recipe, given);
  if (chosen.pretrained && chosen.init)
    throw new UserError('--pretrained and --init both give the first weights. Choose one.');
  const isWarmedLonger = given.baseBatchSize && given.warmupEpochs === undefined;
  if (isWarmedLonger) chosen.warmupEpochs = Math.max(SCALING_WARMUP_EPOCHS, chosen.warmupEpochs ?? 0);
  return { ...defaultRecipe(chosen), ...chosen };
}

/** The hub repository that `pretrained` stands for. `resnet50.tv_in1k` is one of timm's, and `resnet50` its default. */
export function pretrainedId({ pretrained, model = DEFAULTS.model }: Recipe): string | null {
  if (!pretrained) return null;
  if (pretrained !== true && /[./]/.test(pretrained))
    return pretrained.includes('/') ? pretrained : `timm/${pretrained}`;
  return defaultWeights(pretrained === true ? model : pretrained);
}

/** Small enough that a small data set still gets some steps in each epoch. */
function defaultBatchSize(pictures: number): number {
  return Math.max(4, Math.min(32, 2 ** Math.floor(Math.log2(pictures / 8))));
}

function checkSizes(settings: Settings): Settings {
  const { size, startSize, resize } = settings;
  const exceeds = (a: Pair, b: Pair): boolean => a.some((side, axis) => side > b[axis]!);
  if (startSize && exceeds(startSize, size)) {
    throw new UserError(
      `Pictures cannot grow from ${startSize.join('×')} to ${size.join('×')}. Give a smaller --start-size or a larger --size.`,
    );
  }
  for (const name of ['size', 'evalSize'] as const) {
    const window = settings[name];
    if (!window || !resize || !exceeds(window, resize)) continue;
    throw new UserError(
      `A window of ${window.join('×')} cannot be cut from pictures resized to ${resize.join('×')}. ` +
        `Give a smaller ${flagOf(name)} or a larger --resize.`,
    );
  }
  return settings;
}

/**
 * Fills in what was not chosen: from the starting weights where they say, else from the defaults.
 * `image` is the mean image that `chosen` names, or else the weights' own.
 */
export function resolveSettings(
  chosen: Recipe,
  trainingPictures: number,
  weights: Partial<Pick<Weights, 'source' | 'model' | 'preprocessing' | 'meanImage'>> = {},
  image = chosen.meanImage === null ? undefined : weights.meanImage,
): Settings {
  const model = modelFor(chosen.model ?? weights.model ?? DEFAULTS.model, weights.model);
  const movesBackbone = (chosen.pretrained || chosen.init) && chosen.freeze !== GLOBAL_POOL;
  return checkSizes({
    ...DEFAULTS,
    ...(movesBackbone && model.fineTuningLr && { lr: model.fineTuningLr }),
    ...OPTIMIZER_DEFAULTS[chosen.optimizer ?? DEFAULTS.optimizer],
    size: [model.size, model.size],
    ...model.defaults,
    ...(weights.preprocessing as Recipe | undefined),
    ...chosen,
    ...(image && { meanImage: chosen.meanImage ?? weights.source, resize: chosen.resize ?? sidesOf(image) }),
    model: model.name,
    pretrained: pretrainedId(chosen) ?? false,
    batchSize: Math.min(trainingPictures, chosen.batchSize ?? defaultBatchSize(trainingPictures)),
  });
}

/** That of validation, which checkpoints keep. */
export function preprocessingOf(settings: Settings): Preprocessing {
  return preprocessingSchema.parse({ ...settings, size: settings.evalSize ?? settings.size });
}

/** How a script prepared the pictures for a model that it trained. Its files do not say. */
export function scriptPreprocessing(script: keyof typeof SCRIPT_RECIPES, model: string): Preprocessing {
  return preprocessingOf(resolveSettings(mergeRecipes(SCRIPT_RECIPES[script], { model, pretrained: false }), Infinity));
}

export function trainingTransform(settings: Settings): Transform {
  return { ...preprocessingOf(settings), size: settings.size, augmentation: augmentationSchema.parse(settings) };
}
