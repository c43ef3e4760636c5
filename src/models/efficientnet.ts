// Tan and Le, "EfficientNet" and "EfficientNetV2".

import { sigmoid } from '../graph/expression.ts';
import { silu } from '../graph/functions.ts';
import { fused, inverted, plainResidual, roundChannels, type Style, separable } from './mobile-blocks.ts';
import { AS_IN_TENSORFLOW, ENDINGS, type MobileDesign, mobileNetwork, type Run } from './mobile-network.ts';
import type { Model } from './model.ts';

export const EFFICIENT_STYLE: Style = {
  activation: silu,
  squeeze: { channels: (given) => Math.round(given / 4), activation: silu, gate: sigmoid },
};

const B0: readonly Run[] = [
  [separable, 1, { channels: 16, kernel: 3 }],
  [inverted, 2, { channels: 24, kernel: 3, expansion: 6, stride: 2 }],
  [inverted, 2, { channels: 40, kernel: 5, expansion: 6, stride: 2 }],
  [inverted, 3, { channels: 80, kernel: 3, expansion: 6, stride: 2 }],
  [inverted, 3, { channels: 112, kernel: 5, expansion: 6 }],
  [inverted, 4, { channels: 192, kernel: 5, expansion: 6, stride: 2 }],
  [inverted, 1, { channels: 320, kernel: 3, expansion: 6 }],
];

const V2_SMALL: readonly Run[] = [
  [plainResidual, 2, { channels: 24, kernel: 3 }],
  [fused, 4, { channels: 48, kernel: 3, expansion: 4, stride: 2 }],
  [fused, 4, { channels: 64, kernel: 3, expansion: 4, stride: 2 }],
  [inverted, 6, { channels: 128, kernel: 3, expansion: 4, stride: 2 }],
  [inverted, 9, { channels: 160, kernel: 3, expansion: 6 }],
  [inverted, 15, { channels: 256, kernel: 3, expansion: 6, stride: 2 }],
];

function scaled(stem: number, runs: readonly Run[], width = 1, depth = 1): MobileDesign {
  const widen = (channels: number): number => roundChannels(channels * width);
  const stages = runs.map(([block, repeats, shape]): Run[] => [
    [block, Math.ceil(repeats * depth), { ...shape, channels: widen(shape.channels) }],
  ]);
  return { ...EFFICIENT_STYLE, stem: widen(stem), stages, ending: ENDINGS.beforePool, hidden: widen(1280) };
}

/** The size and the tag of the default weights. */
type Trained = readonly [size: number, tag?: string];

/** Each has two forms: timm's own, and TensorFlow's. */
const VARIANTS: Record<string, readonly [MobileDesign, own: Trained, ported: Trained]> = {
  efficientnet_b0: [scaled(32, B0), [224, 'ra_in1k'], [224, 'ns_jft_in1k']],
  efficientnet_b1: [scaled(32, B0, 1, 1.1), [240, 'ra4_e3600_r240_in1k'], [240, 'ns_jft_in1k']],
  efficientnet_b2: [scaled(32, B0, 1.1, 1.2), [256, 'ra_in1k'], [260, 'ns_jft_in1k']],
  efficientnet_b3: [scaled(32, B0, 1.2, 1.4), [288, 'ra2_in1k'], [300, 'ns_jft_in1k']],
  efficientnet_b4: [scaled(32, B0, 1.4, 1.8), [320, 'ra2_in1k'], [380, 'ns_jft_in1k']],
  efficientnetv2_s: [scaled(24, V2_SMALL), [288], [300, 'in21k_ft_in1k']],
};

export const EFFICIENTNETS: readonly Model[] = [false, true].flatMap((isPorted) =>
  Object.entries(VARIANTS).map(([plainName, [design, own, ported]]): Model => {
    const [name, [size, tag]] = isPorted ? [`tf_${plainName}`, ported] : [plainName, own];
    return {
      name,
      origin: 'timm',
      ...mobileNetwork(design, isPorted ? AS_IN_TENSORFLOW : {}),
      size,
      ...(tag ? { pretrained: `timm/${name}.${tag}` } : { nearest: `tf_${name}` }),
    };
  }),
);
