// Everything that decides a run's result. Flags, recipe files and checkpoints all go through this one schema.

import { z } from 'zod';
import { INTERPOLATIONS } from '../augment/resample.ts';
import { didYouMean, UserError } from '../errors.ts';
import { PRECISIONS } from '../graph/program.ts';

const MAX_SIDE = 4096;
const MAX_BATCH_SIZE = 2 ** 17;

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
  return z.preprocess(fromText, schema);
}

function range(item: z.ZodType<number>): z.ZodType<[number, number]> {
  const pair = z.tuple([item, item], 'expected two numbers, such as 0.5,1');
  return list(pair.refine(([least, greatest]) => least <= greatest, 'expected the smaller number first'));
}

function choice<const Names extends readonly string[]>(names: Names): z.ZodType<Names[number]> {
  return z.preprocess((value) => (typeof value === 'string' ? value.toLowerCase() : value), z.enum(names));
}

const positive = number(z.number().positive());
const nonNegative = number(z.number().min(0));
const belowOne = number(z.number().min(0).lt(1));
const share = number(z.number().positive().max(1));
const count = number(z.number().int().min(1));
const side = number(z.number().int().min(1).max(MAX_SIDE));
const rgb = (item: z.ZodType<number>): z.ZodType<number[]> => list(z.array(item).length(3));

const size = z.preprocess(
  (value) => {
    const sides = Array.isArray(value) ? value : String(value).split(/[x×]/i);
    return sides.length === 1 ? [sides[0], sides[0]] : sides;
  },
  z.tuple([side, side], 'expected a side such as 224, or height and width such as 160x224'),
);

export const settingsSchema = z.object({
  model: z.string().toLowerCase(),
  pretrained: z.union([z.boolean(), z.string()]),
  init: z.string().nullable(),
  freeze: z.string().nullable(),
  cacheFeatures: z.boolean().default(false),
  dropout: belowOne,

  epochs: count,
  batchSize: number(z.number().int().min(1).max(MAX_BATCH_SIZE)),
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

  optimizer: choice(['sgd', 'adamw']),
  lr: positive,
  headLrFactor: positive,
  momentum: belowOne,
  nesterov: z.boolean(),
  betas: list(z.tuple([belowOne, belowOne], 'expected two numbers, such as 0.9,0.999')),
  epsilon: positive,
  weightDecay: nonNegative,
  decayNormsAndBiases: z.boolean(),

  schedule: choice(['constant', 'step', 'cosine']),
  warmupEpochs: nonNegative,
  minLr: nonNegative,
  milestones: list(z.array(positive)),
  milestoneFactor: positive,

  size,
  cropFraction: share,
  interpolation: choice(INTERPOLATIONS),
  mean: rgb(number(z.number())),
  std: rgb(positive),
  cropArea: range(share),
  cropAspect: range(positive),
  flip: number(z.number().min(0).max(1)),
});

export type Settings = z.output<typeof settingsSchema>;
export type Recipe = Partial<Settings>;

export const SETTING_NAMES = Object.keys(settingsSchema.shape) as (keyof Settings)[];

export function flagOf(name: string): string {
  return `--${name.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`)}`;
}

/**
 * Checks some settings, whose names may be written as `batchSize`, `batch-size` or `batch_size`.
 * `file` is the recipe file that they come from; without it they are flags.
 */
export function parseRecipe(given: Readonly<Record<string, unknown>>, file?: string): Recipe {
  const bare = (name: string): string => name.replace(/[-_ ]/g, '').toLowerCase();
  const recipe: Record<string, unknown> = {};
  for (const [written, value] of Object.entries(given)) {
    const name = SETTING_NAMES.find((known) => bare(known) === bare(written));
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
