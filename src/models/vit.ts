// Dosovitskiy et al., "An Image is Worth 16x16 Words"; Touvron et al.'s DeiT; Oquab et al., "DINOv2"; Darcet et al.,
// "Vision Transformers Need Registers". With timm's names, for the options too.

import { z } from 'zod';
import { gelu } from '../graph/functions.ts';
import type { Pair } from '../graph/shape.ts';
import { configurable, DEPTH, EPSILON, WIDTH } from './arguments.ts';
import { globalPool } from './heads.ts';
import type { Layer } from './layer.ts';
import { concat, dropout, elementwise, layerScale, linear, meanOverMap, reshaped } from './layers.ts';
import type { Architecture, Model } from './model.ts';
import { layerNorm } from './norms.ts';
import { residual } from './residual.ts';
import { evenlyRising, type Stage } from './structure.ts';
import { attend, patches, someTokens, withPositions } from './tokens.ts';

const schema = z
  .object({
    patch_size: z.number().int().min(1).max(64),
    embed_dim: WIDTH,
    depth: DEPTH,
    num_heads: WIDTH,
    mlp_ratio: z.number().min(1).max(16).default(4),
    qkv_bias: z.boolean().default(true),
    /** Of layer scale, if there is one. */
    init_values: z.number().min(0).nullable().default(null),
    class_token: z.boolean().default(true),
    reg_tokens: z.number().int().min(0).max(64).default(0),
    no_embed_class: z.boolean().default(false),
    /** `token_avg`, both side by side, is the transformers library's for DINOv2. */
    global_pool: z.enum(['token', 'avg', 'token_avg']).default('token'),
    /** Whether the last norm follows the pool. By default it does so for `avg`. */
    fc_norm: z.boolean().nullable().default(null),
    norm_eps: EPSILON.default(1e-6),
  })
  .refine((options) => options.class_token || options.global_pool === 'avg', {
    path: ['class_token'],
    message: 'Without that token, global_pool must be avg',
  })
  .refine((options) => options.embed_dim % options.num_heads === 0, {
    path: ['num_heads'],
    message: 'It must divide embed_dim',
  });

type Options = z.output<typeof schema>;

/** For a ratio that was worked out from two widths, and rounded. */
const NUDGE = 1e-9;

/** `kept` leaves out the tokens that nothing later reads. */
function block(x: Layer, name: string, options: Options, kept: (tokens: Layer) => Layer): Record<'y' | 'seen', Layer> {
  const { embed_dim: width, init_values: scale, norm_eps: epsilon } = options;
  const scaled = (branch: Layer, key: string): Layer => (scale ? layerScale(branch, `${name}.${key}`, scale) : branch);
  const seen = layerNorm(x, `${name}.norm1`, epsilon);
  const mixed = kept(attend(seen, `${name}.attn`, options.num_heads, { bias: options.qkv_bias }));
  const middle = residual(scaled(linear(mixed, `${name}.attn.proj`, width), 'ls1'), kept(x));
  const wide = linear(
    layerNorm(middle, `${name}.norm2`, epsilon),
    `${name}.mlp.fc1`,
    Math.floor(width * options.mlp_ratio + NUDGE),
  );
  return { y: residual(scaled(linear(elementwise([wide], gelu), `${name}.mlp.fc2`, width), 'ls2'), middle), seen };
}

function pooled(x: Layer, { global_pool: pool, class_token, reg_tokens, embed_dim }: Options): Layer {
  if (pool === 'token') return globalPool(x);
  const places = someTokens(x, Number(class_token) + reg_tokens);
  if (pool === 'avg') return globalPool(places);
  return globalPool(
    reshaped(concat([someTokens(x, 0, 1), places].map((part) => meanOverMap(part, ''))), [1, 2 * embed_dim]),
  );
}

/** All blocks are alike, so a stage is a quarter of them. */
function inStages(blocks: readonly Layer[]): Stage[] {
  const bounds = [...new Set([0, 1, 2, 3, 4].map((quarter) => Math.floor((quarter * blocks.length) / 4)))];
  return bounds.slice(1).map((end, index) => ({ name: `blocks.${end - 1}`, blocks: blocks.slice(bounds[index], end) }));
}

function vit(options: Options): Architecture {
  const { depth, global_pool: pool, norm_eps: epsilon } = options;
  const normsLast = options.fc_norm ?? pool === 'avg';
  const embedding = {
    name: 'pos_embed',
    prefix: '',
    leading: { cls_token: Number(options.class_token), reg_token: options.reg_tokens },
    placesLeading: !options.no_embed_class,
  };
  return (input, head) => {
    const map = patches(input, 'patch_embed.proj', options.patch_size, options.embed_dim);
    const stem = withPositions(map, embedding, head);
    const blocks: Layer[] = [];
    let [y, seen] = [stem, stem];
    for (let index = 0; index < depth; index++) {
      // Where the class token alone is pooled, the other tokens' work ends with the last attention.
      const kept = (tokens: Layer): Layer =>
        pool === 'token' && index === depth - 1 ? someTokens(tokens, 0, 1) : tokens;
      ({ y, seen } = block(y, `blocks.${index}`, options, kept));
      blocks.push(y);
    }
    const tokens = normsLast ? y : layerNorm(y, 'norm', epsilon);
    const features = pooled(tokens, options);
    const normalised = normsLast ? layerNorm(features, 'fc_norm', epsilon) : features;
    return {
      stem: { name: embedding.name, blocks: [stem] },
      stages: inStages(blocks),
      features,
      logits: linear(dropout(normalised, head.dropout), 'head', head.classes),
      mapSource: { layer: pool === 'token' ? seen : tokens, grid: map.shape.slice(0, 2) as unknown as Pair },
      dropFraction: evenlyRising,
    };
  };
}

const SIZES = {
  tiny: { embed_dim: 192, depth: 12, num_heads: 3 },
  small: { embed_dim: 384, depth: 12, num_heads: 6 },
  base: { embed_dim: 768, depth: 12, num_heads: 12 },
  large: { embed_dim: 1024, depth: 24, num_heads: 16 },
};

function row(name: string, tag: string, options: z.input<typeof schema>, rest?: Partial<Model>): Model {
  return {
    name,
    origin: 'timm',
    ...configurable(schema, vit, options),
    size: 224,
    defaults: { convInit: 'pytorch', linearInit: 'transformer' },
    fineTuningLr: 1e-4,
    pretrained: `timm/${name}.${tag}`,
    ...rest,
  };
}

const SUPERVISED = ['tiny', 'small', 'base'] as const;
const DINOV2 = { patch_size: 14, init_values: 1e-5 };
const REGISTERS = { reg_tokens: 4, no_embed_class: true };
const AS_DINOV2: Partial<Model> = { size: 518, fineTuningLr: 3e-5 };

export const VITS: readonly Model[] = [
  ...SUPERVISED.map((size) =>
    row(`vit_${size}_patch16_224`, `augreg${size === 'base' ? 2 : ''}_in21k_ft_in1k`, {
      ...SIZES[size],
      patch_size: 16,
    }),
  ),
  ...SUPERVISED.map((size) => row(`deit_${size}_patch16_224`, 'fb_in1k', { ...SIZES[size], patch_size: 16 })),
  ...(['small', 'base', 'large'] as const).flatMap((size) => [
    row(`vit_${size}_patch14_dinov2`, 'lvd142m', { ...SIZES[size], ...DINOV2 }, AS_DINOV2),
    row(`vit_${size}_patch14_reg4_dinov2`, 'lvd142m', { ...SIZES[size], ...DINOV2, ...REGISTERS }, AS_DINOV2),
  ]),
];
