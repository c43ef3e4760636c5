// Liu et al., "A ConvNet for the 2020s", and Woo et al., "ConvNeXt V2". With timm's names, for the options too.

import { z } from 'zod';
import { gelu } from '../graph/functions.ts';
import { configurable, DEPTH, EPSILON, WIDTH } from './arguments.ts';
import { globalPool } from './heads.ts';
import { channelsOf, type Layer } from './layer.ts';
import { conv, dropout, elementwise, layerScale, linear, pointwise } from './layers.ts';
import type { Architecture, Model } from './model.ts';
import { globalResponseNorm, layerNorm } from './norms.ts';
import { residual } from './residual.ts';
import { evenlyRising, wholeMap } from './structure.ts';

const schema = z.object({
  depths: z.array(DEPTH).length(4),
  dims: z.array(WIDTH).length(4),
  kernel_sizes: z.literal([3, 5, 7]).default(7),
  patch_size: z.number().int().min(1).max(64).default(4),
  ls_init_value: z.number().min(0).nullable().default(1e-6),
  /** Whether the blocks' linear layers are stored as 1×1 filters. */
  conv_mlp: z.boolean().default(false),
  use_grn: z.boolean().default(false),
  norm_eps: EPSILON.default(1e-6),
});

type Options = z.output<typeof schema>;

function block(x: Layer, name: string, options: Options): Layer {
  const [channels, dense] = [channelsOf(x), options.conv_mlp ? pointwise : linear];
  let y = conv(x, `${name}.conv_dw`, { channels, kernel: options.kernel_sizes, groups: channels, bias: true });
  y = elementwise([dense(layerNorm(y, `${name}.norm`, options.norm_eps), `${name}.mlp.fc1`, 4 * channels)], gelu);
  y = dense(options.use_grn ? globalResponseNorm(y, `${name}.mlp.grn`) : y, `${name}.mlp.fc2`, channels);
  return residual(options.ls_init_value === null ? y : layerScale(y, name, options.ls_init_value), x);
}

function shrunk(x: Layer, name: string, channels: number, factor: number): Layer {
  return conv(x, name, { channels, kernel: factor, stride: factor, padding: 0, bias: true });
}

function build(options: Options): Architecture {
  const { depths, dims, norm_eps: epsilon } = options;
  return (input, head) => {
    const stem = layerNorm(shrunk(input, 'stem.0', dims[0]!, options.patch_size), 'stem.1', epsilon);
    let x = stem;
    const stages = depths.map((depth, stage) => {
      const name = `stages.${stage}`;
      if (stage > 0) x = shrunk(layerNorm(x, `${name}.downsample.0`, epsilon), `${name}.downsample.1`, dims[stage]!, 2);
      const blocks = Array.from({ length: depth }, (_, index) => {
        x = block(x, `${name}.blocks.${index}`, options);
        return x;
      });
      return { name, blocks };
    });
    const features = globalPool(x);
    return {
      stem: { name: 'stem', blocks: [stem] },
      stages,
      features,
      logits: linear(dropout(layerNorm(features, 'head.norm', epsilon), head.dropout), 'head.fc', head.classes),
      mapSource: wholeMap(x),
      dropFraction: evenlyRising,
    };
  };
}

/** The first stage's width, the depths, and the tags of each version's default weights. */
const SIZES: Record<string, readonly [width: number, depths: number[], first: string, second?: string]> = {
  atto: [40, [2, 2, 6, 2], 'd2_in1k', 'fcmae_ft_in1k'],
  femto: [48, [2, 2, 6, 2], 'd1_in1k', 'fcmae_ft_in1k'],
  pico: [64, [2, 2, 6, 2], 'd1_in1k', 'fcmae_ft_in1k'],
  nano: [80, [2, 2, 8, 2], 'in12k_ft_in1k', 'fcmae_ft_in22k_in1k'],
  tiny: [96, [3, 3, 9, 3], 'in12k_ft_in1k', 'fcmae_ft_in22k_in1k'],
  small: [96, [3, 3, 27, 3], 'in12k_ft_in1k'],
  base: [128, [3, 3, 27, 3], 'fb_in22k_ft_in1k', 'fcmae_ft_in22k_in1k'],
};

export const CONVNEXTS: readonly Model[] = [false, true].flatMap((isSecond) =>
  Object.entries(SIZES).map(([size, [width, depths, ...tags]]): Model => {
    const [name, tag] = [`convnext${isSecond ? 'v2' : ''}_${size}`, tags[Number(isSecond)]];
    const dims = depths.map((_, stage) => width << stage);
    return {
      name,
      origin: 'timm',
      ...configurable(schema, build, {
        depths,
        dims,
        conv_mlp: width < 96,
        ...(isSecond && { use_grn: true, ls_init_value: null }),
      }),
      size: 224,
      defaults: { convInit: 'transformer', linearInit: 'transformer' },
      fineTuningLr: 1e-4,
      ...(tag ? { pretrained: `timm/${name}.${tag}` } : { nearest: `convnext_${size}` }),
    };
  }),
);
