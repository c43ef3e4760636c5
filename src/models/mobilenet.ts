// Howard et al., "MobileNets", and Sandler et al., "MobileNetV2", with timm's names.

import { relu, relu6 } from '../graph/expression.ts';
import { classifier } from './heads.ts';
import { channelsOf, type Layer } from './layer.ts';
import { type Activation, type ConvNormOptions, convNorm, FULL_WIDTH, type Width } from './layers.ts';
import type { Architecture, Model } from './model.ts';
import { CHAINER_EPSILON } from './norms.ts';
import { residual } from './residual.ts';

/** Version 1 has no expansion. */
type Stage = readonly [expansion: number, channels: number, blocks: number, stride: number];

interface MobileNetOptions {
  readonly stages: readonly Stage[];
  /** Of version 2's last convolution. Without it, the blocks are version 1's. */
  readonly features?: number;
  readonly stem?: number;
  /** Of the stem and the stages. */
  readonly width?: Width;
  readonly activation?: Activation;
  /** Keeps the first convolution in a block that does not widen. */
  readonly alwaysExpands?: boolean;
  readonly headBias?: boolean;
  readonly epsilon?: number;
}

function block(x: Layer, name: string, [expansion, channels, , stride]: Stage, options: MobileNetOptions): Layer {
  const { features, activation = relu6, alwaysExpands, epsilon } = options;
  let norms = 0;
  const unit = (y: Layer, convName: string, shape: ConvNormOptions, isActive: boolean): Layer =>
    convNorm(
      y,
      [`${name}.${convName}`, `${name}.bn${++norms}`],
      { ...shape, epsilon },
      isActive ? activation : undefined,
    );
  const isInverted = features !== undefined;
  const expands = expansion > 1 || alwaysExpands;
  const wide = channelsOf(x) * expansion;
  let y = expands ? unit(x, 'conv_pw', { channels: wide, kernel: 1 }, true) : x;
  y = unit(y, 'conv_dw', { channels: wide, kernel: 3, stride, groups: wide }, true);
  y = unit(y, expands ? 'conv_pwl' : 'conv_pw', { channels, kernel: 1 }, !isInverted);
  return isInverted && stride === 1 && channels === channelsOf(x) ? residual(y, x) : y;
}

export function mobileNet(options: MobileNetOptions): Architecture {
  const { stages, features, stem = 32, width = FULL_WIDTH, activation = relu6, headBias, epsilon } = options;
  return (input, head) => {
    let x = convNorm(input, ['conv_stem', 'bn1'], { channels: width(stem), kernel: 3, stride: 2, epsilon }, activation);
    for (const [stage, [expansion, channels, blocks, stride]] of stages.entries()) {
      for (let index = 0; index < blocks; index++) {
        x = block(x, `blocks.${stage}.${index}`, [expansion, width(channels), 1, index === 0 ? stride : 1], options);
      }
    }
    if (features) x = convNorm(x, ['conv_head', 'bn2'], { channels: features, kernel: 1, epsilon }, activation);
    return classifier(x, 'classifier', head, { bias: headBias });
  };
}

const V1_STAGES: readonly Stage[] = [
  [1, 64, 1, 1],
  [1, 128, 2, 2],
  [1, 256, 2, 2],
  [1, 512, 6, 2],
  [1, 1024, 2, 2],
];

export const MOBILENET_STAGES: readonly Stage[] = [
  [1, 16, 1, 1],
  [6, 24, 2, 2],
  [6, 32, 3, 2],
  [6, 64, 4, 2],
  [6, 96, 3, 1],
  [6, 160, 3, 2],
  [6, 320, 1, 1],
];

const V2: MobileNetOptions = { stages: MOBILENET_STAGES, features: 1280 };

function row(name: string, origin: Model['origin'], options: MobileNetOptions, rest: Partial<Model>): Model {
  return { name, origin, architecture: mobileNet(options), size: 224, ...rest };
}

function gluonRows(name: string, options: MobileNetOptions, nearest: string): Model[] {
  return ['1.0', '0.75', '0.5', '0.25'].map((share) => {
    const width: Width = (channels) => Math.floor(channels * Number(share));
    return row(name + share, 'Gluon', { ...options, width }, { nearest });
  });
}

const MID_GREY = [128 / 255, 128 / 255, 128 / 255];

export const MOBILENETS: readonly Model[] = [
  row('mobilenetv1_100', 'timm', { stages: V1_STAGES }, { pretrained: 'timm/mobilenetv1_100.ra4_e3600_r224_in1k' }),
  row('mobilenetv2_100', 'timm', V2, { pretrained: 'timm/mobilenetv2_100.ra_in1k' }),
  ...gluonRows('mobilenet', { stages: V1_STAGES, activation: relu }, 'mobilenetv1_100'),
  ...gluonRows('mobilenetv2_', { ...V2, alwaysExpands: true, headBias: false }, 'mobilenetv2_100'),
  // Its 120 features may be a slip for 1280, but the script's weights have them.
  row(
    'mobilenetv2_food101',
    'Food-101',
    { ...V2, features: 120, alwaysExpands: true, epsilon: CHAINER_EPSILON },
    { nearest: 'mobilenetv2_100', defaults: { mean: MID_GREY, std: MID_GREY } },
  ),
];
