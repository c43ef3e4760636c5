// ViT, DINOv2 and ResNet as the transformers library saves them: which of our models each is, and its preprocessing.

import { z } from 'zod';
import type { Preprocessing } from '../augment/transform.ts';
import { IMAGENET_CLASSES } from '../data/labels/imagenet.ts';
import { type ModelArguments, withArguments } from '../models/arguments.ts';
import { builtIn, MODELS } from '../models/registry.ts';
import { DEPTHS } from '../models/resnet-variants.ts';
import { preprocessingSchema } from '../settings/settings.ts';
import { classCountOf } from './classes.ts';
import { classNames, labelNames, type Published, rgb } from './timm.ts';
import { resnetTensors, vitTensors } from './transformers-tensors.ts';
import type { Weights } from './weights.ts';

// The defaults here are that library's, which leaves them out of a file.

const common = { num_channels: z.literal(3).default(3), id2label: labelNames.optional() };

const vitSchema = z.object({
  ...common,
  model_type: z.enum(['vit', 'dinov2', 'dinov2_with_registers']),
  hidden_size: z.number().default(768),
  num_hidden_layers: z.number().default(12),
  num_attention_heads: z.number().default(12),
  intermediate_size: z.number().default(3072),
  mlp_ratio: z.number().default(4),
  patch_size: z.number().optional(),
  image_size: z.union([z.number(), z.array(z.number())]).default(224),
  layer_norm_eps: z.number().optional(),
  qkv_bias: z.boolean().default(true),
  num_register_tokens: z.number().default(4),
  hidden_act: z.literal('gelu').default('gelu'),
  use_swiglu_ffn: z.literal(false).default(false),
  apply_layernorm: z.literal(true).default(true),
});

const resnetSchema = z.object({
  ...common,
  model_type: z.literal('resnet'),
  layer_type: z.enum(['basic', 'bottleneck']).default('bottleneck'),
  depths: z.array(z.number()).default(DEPTHS[50]),
  hidden_act: z.literal('relu').default('relu'),
  downsample_in_first_stage: z.literal(false).default(false),
  downsample_in_bottleneck: z.literal(false).default(false),
});

const configSchema = z.discriminatedUnion('model_type', [vitSchema, resnetSchema]);

const side = z.number().positive();
const sides = z.union([side, z.object({ height: side, width: side }), z.object({ shortest_edge: side })]);
/** By Pillow's numbers. */
const RESAMPLINGS = ['nearest', 'lanczos', 'bilinear', 'bicubic', 'box'] as const;

const processorSchema = z.object({
  size: sides,
  crop_size: sides.nullish(),
  do_center_crop: z.boolean().nullish(),
  crop_pct: side.nullish(),
  resample: z.number().int().min(0).max(4),
  do_rescale: z.boolean().default(true),
  rescale_factor: side.default(1 / 255),
  do_normalize: z.boolean().default(true),
  image_mean: rgb,
  image_std: rgb,
});

const IMAGENET = { image_mean: [0.485, 0.456, 0.406], image_std: [0.229, 0.224, 0.225], resample: 3 };
const USUAL_PROCESSORS = {
  vit: { size: 224, image_mean: [0.5, 0.5, 0.5], image_std: [0.5, 0.5, 0.5], resample: 2 },
  dinov2: { ...IMAGENET, size: { shortest_edge: 256 }, do_center_crop: true, crop_size: 224 },
  resnet: { ...IMAGENET, size: 224, crop_pct: 0.875 },
};

/** From this side on, the ResNets' processor squashes an image, and crops nothing. */
const LEAST_SQUASHED = 384;

function pairOf(given: z.output<typeof sides>): number[] {
  if (typeof given === 'number') return [given, given];
  return 'height' in given ? [given.height, given.width] : [given.shortest_edge, given.shortest_edge];
}

function framingOf({ size: given, crop_size, do_center_crop, crop_pct }: z.output<typeof processorSchema>): object {
  const [resized, keepsAspect] = [pairOf(given), typeof given === 'object' && 'shortest_edge' in given];
  if (do_center_crop && crop_size) {
    const size = pairOf(crop_size);
    // Rounded down, or the side that follows from it might come out just short.
    const cropFraction = Math.floor((1e6 * size[0]!) / resized[0]!) / 1e6;
    return { size, cropFraction, cropMode: keepsAspect ? 'center' : 'squash' };
  }
  if (crop_pct && resized[0]! < LEAST_SQUASHED) return { size: resized, cropFraction: crop_pct };
  return { size: resized, cropFraction: 1, cropMode: keepsAspect && !crop_pct ? 'center' : 'squash' };
}

function preprocessingOf(usual: object, content: unknown): Preprocessing {
  const processor = processorSchema.parse({ ...usual, ...z.looseObject({}).optional().parse(content) });
  const white = 255 * (processor.do_rescale ? processor.rescale_factor : 1);
  const [mean, std] = processor.do_normalize
    ? [processor.image_mean, processor.image_std]
    : [
        [0, 0, 0],
        [1, 1, 1],
      ];
  return preprocessingSchema.parse({
    ...framingOf(processor),
    interpolation: RESAMPLINGS[processor.resample],
    mean: mean.map((level) => level / white),
    std: std.map((level) => level / white),
  });
}

/** The built-in model of that kind and width if there is one, with the arguments that differ. */
function vitName(config: z.output<typeof vitSchema>, more?: ModelArguments): string {
  const { model_type: type, hidden_size: width } = config;
  const ending = { vit: 'patch16_224', dinov2: 'patch14_dinov2', dinov2_with_registers: 'patch14_reg4_dinov2' }[type];
  const fitting = MODELS.find(({ name, family }) => name.endsWith(ending) && family?.own.embed_dim === width);
  return withArguments(fitting ?? builtIn(`vit_base_${ending}`)!, {
    embed_dim: width,
    depth: config.num_hidden_layers,
    num_heads: config.num_attention_heads,
    mlp_ratio: type === 'vit' ? config.intermediate_size / width : config.mlp_ratio,
    patch_size: config.patch_size ?? (type === 'dinov2' ? 14 : 16),
    qkv_bias: config.qkv_bias,
    reg_tokens: type === 'dinov2_with_registers' ? config.num_register_tokens : 0,
    norm_eps: config.layer_norm_eps ?? (type === 'vit' ? 1e-12 : 1e-6),
    ...more,
  }).name;
}

function resnetName({ depths, layer_type }: z.output<typeof resnetSchema>): string {
  const fits = ([depth, own]: [string, number[]]): boolean =>
    String(own) === String(depths) && Number(depth) < 50 === (layer_type === 'basic');
  const found = Object.entries(DEPTHS).find(fits);
  if (!found) throw new Error(`no ResNet of Tandem's has ${layer_type} blocks in depths of ${depths.join(', ')}`);
  return `resnet${found[0]}`;
}

/** ImageNet's are given their synsets, as other weights for it have, and as its folders are named. */
function classesOf(count: number, labels: z.output<typeof labelNames> = []): readonly string[] {
  const names = classNames(count, labels);
  return count === IMAGENET_CLASSES.length && /^tench\b/.test(names[0]!) ? IMAGENET_CLASSES : names;
}

export function isTransformers(config: unknown): boolean {
  return typeof config === 'object' && config !== null && 'model_type' in config && !('architecture' in config);
}

/** Gives a function of the content of preprocessor_config.json, if there is one. */
export function transformersModel(content: unknown): (processor: unknown) => Published {
  const config = configSchema.parse(content);
  const isResNet = config.model_type === 'resnet';
  const model = isResNet ? resnetName(config) : vitName(config);
  const usual = isResNet
    ? USUAL_PROCESSORS.resnet
    : config.model_type === 'vit'
      ? { ...USUAL_PROCESSORS.vit, size: [config.image_size].flat()[0] }
      : USUAL_PROCESSORS.dinov2;
  const withTensors = (given: Weights['tensors']): Partial<Weights> => {
    const tensors = isResNet ? resnetTensors(given) : vitTensors(given);
    const count = classCountOf({ source: 'it', tensors }, isResNet ? 'fc.weight' : 'head.weight');
    if (count === undefined) return { tensors, isBackbone: true };
    const pooling = !isResNet &&
      config.model_type !== 'vit' && { model: vitName(config, { global_pool: 'token_avg' }) };
    return { tensors, classes: classesOf(count, config.id2label), ...pooling };
  };
  return (processor) => ({ model, preprocessing: preprocessingOf(usual, processor), withTensors });
}
