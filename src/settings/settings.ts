// Everything that decides a run's result. Flags, recipe files and checkpoints all go through this one schema.

import { z } from 'zod';
import { CROP_MODES, TRAIN_CROPS } from '../augment/crops.ts';
import { INTERPOLATIONS, RESIZERS } from '../augment/filters.ts';
import { PRECISIONS } from '../graph/program.ts';
import { INITIALISERS } from '../models/initialise.ts';
import { didYouMean, UserError } from '../util/errors.ts';

export const MAX_SIDE = 4096;
const MAX_BATCH_SIZE = 2 ** 17;
const MAX_ZOOM_OUT = 4;
const MAX_ALPHA = 100;

/** Flags are text, and people quote numbers in files. */
function number(schema: z.ZodNumber): z.ZodType<number> {
  const fromText = (value: unknown): unknown =>
    typeof value === 'string' && value.trim() !== '' && Number.isFinite(Number(value)) ? Number(value) : value;
  return z.preprocess(fromText, schema);
}

/** An array, or its items separated by commas. */
function list<Items>(schema: z.ZodType<Items>): z.ZodType<Items> {
  const fromText = (value: unknown): unknown =>
    value === '' ? [] : typeof value === 'string' || typeof value === 'number' ? String(value).split(',') : value;
  // Each bad item would be described, and only the first is reported.
  const untilFault = (items: unknown): unknown => {
    if (!Array.isArray(items) || !(schema instanceof z.ZodArray)) return items;
    const fault = items.findIndex((item) => !z.validate(schema.element, item));
    return fault < 0 ? items : items.slice(0, fault + 1);
  };
  return z.preprocess((value) => untilFault(fromText(value)), schema);
}

function range(item: z.ZodType<number>): z.ZodType<[number, number]> {
  const pair = z.tuple([item, item], 'expected two numbers, such as 0.5,1');
  return list(pair.refine(([least, greatest]) => least <= greatest, 'expected the smaller number first'));
}

function choice<const Names extends readonly string[]>(names: Names): z.ZodType<Names[number]> {
  return z.preprocess((value) => (typeof value === 'string' ? value.toLowerCase() : value), z.enum(names));
}

/** How null is written in a flag or an address. */
export const NONE = 'none';

function orNone<Value>(schema: z.ZodType<Value>): z.ZodType<Value | null> {
  const fromText = (value: unknown): unknown =>
    typeof value === 'string' && value.toLowerCase() === NONE ? null : value;
  return z.preprocess(fromText, schema.nullable());
}

const positive = number(z.number().positive());
const nonNegative = number(z.number().min(0));
const belowOne = number(z.number().min(0).lt(1));
const share = number(z.number().positive().max(1));
const between = (least: number, most: number): z.ZodType<number> => number(z.number().min(least).max(most));
const chance = between(0, 1);
const count = number(z.number().int().min(1));
const side = number(z.number().int().min(1).max(MAX_SIDE));
const rgb = (item: z.ZodType<number>): z.ZodType<number[]> => list(z.array(item).length(3));

const size = z.preprocess(
  (value) => {
    const sides = typeof value === 'object' ? [value].flat() : String(value).split(/[x×]/i);
    return sides.length === 1 ? [sides[0], sides[0]] : sides;
  },
  z.tuple([side, side], 'expected a side such as 224, or height and width such as 160x224'),
);

const classWeights = z.union(
  [choice(['balanced']), list(z.array(nonNegative).min(2))],
  'expected balanced, or a number for each class, such as 1,2.5,1',
);

export const augmentationSchema = z.object({
  trainCrop: choice(TRAIN_CROPS).default('resized'),
  cropPadding: number(z.number().int().min(0).max(MAX_SIDE)).default(4),
  cropChance: chance.default(1),
  cropArea: range(share),
  cropAspect: range(positive),
  flip: chance,
  trainInterpolation: orNone(list(z.array(choice(INTERPOLATIONS)).min(1))).default(null),
  rotation: number(z.number().int().min(0).max(180)).default(0),
  rotationExpands: z.boolean().default(false),
  zoomOut: between(1, MAX_ZOOM_OUT).default(1),
  fill: range(number(z.number().int().min(0).max(255))).default([0, 0]),
  colorJitter: between(0, 1).default(0),
  colorDistortion: chance.default(0),
  autoAugment: orNone(choice(['rand', 'trivial'])).default(null),
  randOperations: number(z.number().int().min(1).max(10)).default(2),
  randMagnitude: between(0, 10).default(9),
  randDeviation: between(0, 10).default(0.5),
  erasing: chance.default(0),
  erasingFill: choice(['mean', 'noise']).default('mean'),
});

export const settingsSchema = z.object({
  model: z.string().toLowerCase(),
  pretrained: z.union([z.boolean(), z.string()]),
  init: orNone(z.string()),
  freeze: orNone(z.string()),
  cacheFeatures: z.boolean().default(false),
  dropout: belowOne,
  dropPath: belowOne.default(0),
  zeroInitResidual: z.boolean().default(false),
  convInit: choice(INITIALISERS).default('he-normal-out'),
  linearInit: choice(INITIALISERS).default('pytorch'),

  epochs: count,
  batchSize: number(z.number().int().min(1).max(MAX_BATCH_SIZE)),
  accumulate: count.default(1),
  keepShortBatch: z.boolean(),
  precision: choice(PRECISIONS).default('fp32'),
  holdOut: belowOne,
  seed: number(
    z
      .number()
      .int()
      .min(0)
      .lt(2 ** 32),
  ),
  sampling: choice(['shuffled', 'balanced']).default('shuffled'),
  ema: orNone(number(z.number().positive().lt(1))).default(null),
  patience: orNone(count).default(null),

  loss: choice(['cross-entropy', 'binary']).default('cross-entropy'),
  labelSmoothing: belowOne.default(0),
  targetThreshold: orNone(belowOne).default(null),
  classWeights: orNone(classWeights).default(null),

  optimizer: choice(['sgd', 'adamw', 'lamb', 'lars']),
  lr: positive,
  baseBatchSize: orNone(count).default(null),
  headLrFactor: positive,
  momentum: belowOne,
  nesterov: z.boolean(),
  rateInVelocity: z.boolean().default(false),
  betas: list(z.tuple([belowOne, belowOne], 'expected two numbers, such as 0.9,0.999')),
  epsilon: positive,
  weightDecay: nonNegative,
  decayNormsAndBiases: z.boolean(),
  trustCoefficient: positive.default(0.001),
  clipNorm: orNone(positive).default(null),
  layerDecay: share.default(1),

  schedule: choice(['constant', 'step', 'cosine', 'linear', 'one-cycle']),
  warmupEpochs: nonNegative,
  minLr: nonNegative,
  milestones: list(z.array(positive)),
  milestoneFactor: positive,

  size,
  startSize: orNone(size).default(null),
  growth: range(chance).default([0.25, 0.75]),
  evalSize: orNone(size).default(null),
  flipAverage: z.boolean().default(false),
  cropFraction: share,
  resize: orNone(size).default(null),
  cropMode: choice(CROP_MODES).default('center'),
  interpolation: choice(INTERPOLATIONS),
  resizer: choice(RESIZERS).default('pillow'),
  mean: rgb(number(z.number())),
  meanImage: orNone(z.string().min(1)).default(null),
  std: rgb(positive),

  ...augmentationSchema.shape,
  mixup: between(0, MAX_ALPHA).default(0),
  cutmix: between(0, MAX_ALPHA).default(0),
  mixChance: chance.default(1),
  repeats: count.default(1),
});

export const preprocessingSchema = settingsSchema.pick({
  size: true,
  cropFraction: true,
  resize: true,
  cropMode: true,
  interpolation: true,
  resizer: true,
  mean: true,
  std: true,
});

export type Settings = z.output<typeof settingsSchema>;
export type Recipe = Partial<Settings>;

/** A recipe as it is written down, before its model is known. */
export interface WholeRecipe extends Recipe {
  /** What differs for the models that a pattern such as `vgg*` names. A later entry overrides an earlier one. */
  readonly forModels?: Readonly<Record<string, Recipe>>;
}

export interface NamedRecipe {
  readonly name: string;
  /** Its line in "tandem recipes". */
  readonly summary: string;
  readonly recipe: WholeRecipe;
}

export const SETTING_NAMES = Object.keys(settingsSchema.shape) as (keyof Settings)[];
export const AUGMENTATION_NAMES = augmentationSchema.keyof().options;
/** Those that are a height and a width. */
export const SIZE_NAMES = ['size', 'startSize', 'evalSize', 'resize'] as const;

export function flagOf(name: string): string {
  return `--${name.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`)}`;
}

const bare = (name: string): string => name.replace(/[-_ ]/g, '').toLowerCase();
const SETTINGS_BY_BARE_NAME = new Map(SETTING_NAMES.map((name) => [bare(name), name]));

/** `batchSize`, `batch-size` and `batch_size` are one name. */
export function isSameName(a: string, b: string): boolean {
  return bare(a) === bare(b);
}

/** Checks some settings. `file` is the recipe file that they come from; without it they are flags. */
export function parseRecipe(given: Readonly<Record<string, unknown>>, file?: string): Recipe {
  const recipe: Record<string, unknown> = {};
  for (const [written, value] of Object.entries(given)) {
    const name = SETTINGS_BY_BARE_NAME.get(bare(written));
    if (!name) throw new UserError(`${file}: there is no setting "${written}".${didYouMean(written, SETTING_NAMES)}`);
    if (name in recipe) throw new UserError(`${file}: ${name} is given twice. Remove one.`);
    const result = settingsSchema.shape[name].safeParse(value);
    if (!result.success) {
      const reason = result.error.issues[0]!.message.replace(/^[A-Z][^:]*: /, '').replace(/, received \w+$/, '');
      throw new UserError(
        `${file ? `${file}: ${written}` : flagOf(name)} cannot be ${JSON.stringify(value)}: ${reason}.`,
      );
    }
    recipe[name] = result.data;
  }
  return recipe as Recipe;
}
