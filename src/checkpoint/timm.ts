// The config.json that lies beside a timm model's weights.

import { z } from 'zod';
import type { Preprocessing } from '../augment/transform.ts';
import { IMAGENET_CLASSES } from '../data/labels/imagenet.ts';
import { type ModelArguments, withArguments } from '../models/arguments.ts';
import type { Model } from '../models/model.ts';
import { builtIn } from '../models/registry.ts';
import { preprocessingSchema } from '../settings/settings.ts';
import { MOST_CLASSES } from '../util/limits.ts';
import type { Description } from './checkpoint.ts';
import type { Weights } from './weights.ts';

/** What a repository says of its model. */
export interface Published extends Pick<Weights, 'classes' | 'isBackbone'> {
  readonly model: string;
  readonly preprocessing: Preprocessing;
  /** What its tensors add to that or change in it, with themselves under timm's names. */
  withTensors(tensors: Weights['tensors']): Partial<Weights>;
}

const classCount = z.number().int().min(0).max(MOST_CLASSES);
/** A list, or an object by number. One check of the whole gives one fault, however many names are wrong. */
export const labelNames = z.custom<readonly string[] | Record<string, string>>(
  (names) =>
    typeof names === 'object' && names !== null && Object.values(names).every((name) => typeof name === 'string'),
  'expected names',
);
export const rgb = z.tuple([z.number(), z.number(), z.number()]);

/** The defaults are timm's. */
const pretrainedSchema = z.object({
  input_size: z.tuple([z.literal(3), z.number(), z.number()]).default([3, 224, 224]),
  crop_pct: z.number().default(0.875),
  crop_mode: z.enum(['center', 'squash']).optional(),
  interpolation: z.string().default('bicubic'),
  mean: rgb.default([0.485, 0.456, 0.406]),
  std: rgb.default([0.229, 0.224, 0.225]),
  num_classes: classCount.default(1000),
  label_names: labelNames.optional(),
});

const configSchema = z.looseObject({
  architecture: z.string(),
  num_classes: classCount.optional(),
  label_names: labelNames.optional(),
  global_pool: z.string().nullish(),
  model_args: z
    .looseObject({
      in_chans: z.literal(3).optional(),
      img_size: z.union([z.number(), z.tuple([z.number(), z.number()])]).optional(),
    })
    .nullish(),
});

/** These change nothing in what trained weights compute. */
const IDLE_ARGUMENT =
  /^(in_chans|num_classes|(dynamic_|strict_)?img_size|dynamic_img_pad|(\w+_)?drop(_\w+)?_rate|bn_momentum|weight_init|fix_init|head_init_scale|zero_init_last|pretrained\w*|exportable|scriptable|no_jit)$/;

/** By argument, the values with which timm builds what it does anyway. */
function usualValues({ name, family }: Model): Record<string, unknown[]> {
  // No pooling is for those who take the whole map. A classifier needs the usual one.
  const pools = ['', null, undefined, ...(family?.own.global_pool ? ['token'] : ['avg', 'fast', 'fastavg'])];
  const activations = /^(vit|deit|convnext)/.test(name) ? ['gelu'] : [];
  return {
    global_pool: pools,
    output_stride: [32],
    aux_logits: [false],
    norm_eps: [null],
    act_layer: [null, ...activations],
  };
}

function effective(row: Model, args: ModelArguments): ModelArguments {
  const usual = new Map(Object.entries(usualValues(row)));
  const entries = Object.entries(args).filter(
    ([key, value]) => !IDLE_ARGUMENT.test(key) && !usual.get(key)?.includes(value),
  );
  const isSquare = (value: unknown): value is number[] =>
    Array.isArray(value) && value.length === 2 && value[0] === value[1];
  return {
    ...(args.class_token === false && { global_pool: 'avg' }),
    ...Object.fromEntries(entries.map(([key, value]) => [key, isSquare(value) ? value[0] : value])),
  };
}

/** A class without a name is called by its number. */
export function classNames(count: number, names: z.output<typeof labelNames>): string[] {
  const byIndex = new Map(Object.entries(names));
  return Array.from({ length: count }, (_, index) => byIndex.get(String(index)) ?? String(index));
}

export function timmModel(content: unknown): Published {
  const config = configSchema.parse(content);
  // Old files have these fields at the top.
  const pretrained = pretrainedSchema.parse(config.pretrained_cfg ?? config);
  const count = config.num_classes ?? pretrained.num_classes;
  const names = config.label_names ?? pretrained.label_names ?? (count === 1000 ? IMAGENET_CLASSES : []);
  const { input_size, crop_pct: cropFraction, crop_mode: cropMode } = pretrained;
  const size = (!config.model_args?.dynamic_img_size && config.model_args?.img_size) || input_size.slice(1);
  const row = builtIn(config.architecture);
  const args = row && effective(row, { global_pool: config.global_pool, ...config.model_args });
  const named = (more?: ModelArguments): string =>
    row && Object.keys(args!).length > 0 ? withArguments(row, { ...args, ...more }).name : config.architecture;
  return {
    model: named(),
    ...(count > 0 ? { classes: classNames(count, names) } : { isBackbone: true }),
    preprocessing: preprocessingSchema.parse({ ...pretrained, size, cropFraction, cropMode }),
    // A ViT that got its pooling after it was made keeps its last norm where it was.
    withTensors: (tensors) =>
      args?.global_pool === 'avg' && tensors.has('norm.weight') ? { model: named({ fc_norm: false }) } : {},
  };
}

/** timm needs the two layers' names to open the weights with other channels or classes. */
export function timmConfig(
  { model, classes, preprocessing }: Description,
  firstConv: string,
  classifier: string,
  args: ModelArguments,
): object {
  const { size, cropFraction, cropMode, interpolation, mean, std } = preprocessing;
  return {
    architecture: model,
    num_classes: classes.length,
    label_names: classes,
    ...(Object.keys(args).length > 0 && { model_args: args }),
    pretrained_cfg: {
      input_size: [3, ...size],
      crop_pct: cropFraction,
      crop_mode: cropMode,
      interpolation,
      mean,
      std,
      num_classes: classes.length,
      first_conv: firstConv,
      classifier,
    },
  };
}
