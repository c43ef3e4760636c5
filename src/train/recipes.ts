// A flag overrides the recipe, which overrides the defaults.

import type { Preprocessing, Transform } from '../augment/transform.ts';
import { decodeText } from '../data/files.ts';
import { messageOf, UserError } from '../errors.ts';
import { defaultWeights, modelFor } from '../models/registry.ts';
import { parseRecipe, type Recipe, type Settings } from './settings.ts';

/** For training from random weights. The batch size, and the picture size, are chosen in `resolveSettings`. */
export const DEFAULTS: Omit<Settings, 'batchSize' | 'size'> = {
  model: 'resnet18',
  pretrained: false,
  init: null,
  freeze: null,
  cacheFeatures: false,
  dropout: 0,
  epochs: 30,
  keepShortBatch: false,
  precision: 'fp32',
  holdOut: 0.2,
  seed: 0,
  optimizer: 'adamw',
  lr: 1e-3,
  headLrFactor: 1,
  momentum: 0.9,
  nesterov: false,
  betas: [0.9, 0.999],
  epsilon: 1e-8,
  weightDecay: 0.05,
  decayNormsAndBiases: false,
  schedule: 'cosine',
  warmupEpochs: 1,
  minLr: 0,
  milestones: [30, 60, 90],
  milestoneFactor: 0.1,
  cropFraction: 0.875,
  interpolation: 'bilinear',
  mean: [0.485, 0.456, 0.406],
  std: [0.229, 0.224, 0.225],
  cropArea: [0.08, 1],
  cropAspect: [3 / 4, 4 / 3],
  flip: 0.5,
};

/** A rate and a decay that suit one optimizer do not suit the other. */
const SGD_DEFAULTS: Recipe = { lr: 0.02, weightDecay: 1e-4 };

export const RECIPES = new Map<string, Recipe>([
  ['scratch', { epochs: DEFAULTS.epochs, warmupEpochs: 1, headLrFactor: 1, cropArea: DEFAULTS.cropArea }],
  ['finetune', { epochs: 10, warmupEpochs: 2, headLrFactor: 10, cropArea: [0.35, 1] }],
  ['quick', { size: [48, 48], epochs: 6, cropArea: [0.6, 1], cropFraction: 1 }],
]);

export function defaultRecipe({ pretrained, init }: Recipe): Recipe {
  return RECIPES.get(pretrained || init ? 'finetune' : 'scratch')!;
}

/** `given` over `recipe` over the default recipe. Saying where the weights come from replaces the recipe's word on it. */
export function mergeRecipes(recipe: Recipe, given: Recipe): Recipe {
  const chosen = { ...recipe, ...((given.pretrained || given.init) && { pretrained: false, init: null }), ...given };
  if (chosen.pretrained && chosen.init)
    throw new UserError('--pretrained and --init both give the first weights. Choose one.');
  return { ...defaultRecipe(chosen), ...chosen };
}

/** A run's `args.json` is a recipe with a `run` entry beside the settings, for what does not decide the result. */
export function parseRecipeFile(bytes: Uint8Array, file: string): Recipe {
  const text = decodeText(bytes, file);
  let content: unknown;
  try {
    content = JSON.parse(text);
  } catch (error) {
    const reason = messageOf(error).replace(/\s+/g, ' ');
    throw new UserError(`${file} is not valid JSON: ${reason}. A recipe looks like {"epochs": 10}.`);
  }
  if (typeof content !== 'object' || content === null || Array.isArray(content)) {
    throw new UserError(`${file} must hold one JSON object, such as {"epochs": 10}.`);
  }
  const { run: _, ...settings } = content as Record<string, unknown>;
  return parseRecipe(settings, file);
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

/** Fills in what was not chosen: from the starting weights where they say, else from the defaults. */
export function resolveSettings(
  chosen: Recipe,
  trainingPictures: number,
  weights: { readonly model?: string; readonly preprocessing?: Preprocessing } = {},
): Settings {
  const model = modelFor(chosen.model ?? weights.model ?? DEFAULTS.model, weights.model);
  return {
    ...DEFAULTS,
    ...(chosen.optimizer === 'sgd' && SGD_DEFAULTS),
    size: [model.size, model.size],
    ...model.defaults,
    ...(weights.preprocessing as Recipe | undefined),
    ...chosen,
    model: model.name,
    pretrained: pretrainedId(chosen) ?? false,
    batchSize: Math.min(trainingPictures, chosen.batchSize ?? defaultBatchSize(trainingPictures)),
  };
}

export function preprocessingOf({ size, cropFraction, interpolation, mean, std }: Settings): Preprocessing {
  return { size, cropFraction, interpolation, mean, std };
}

export function trainingTransform(settings: Settings): Transform {
  const { cropArea, cropAspect, flip } = settings;
  return { ...preprocessingOf(settings), augmentation: { cropArea, cropAspect, flip } };
}
