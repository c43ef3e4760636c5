// He et al., "Deep Residual Learning for Image Recognition" and "Identity Mappings in Deep Residual Networks";
// Xie et al., "Aggregated Residual Transformations"; Hu et al., "Squeeze-and-Excitation Networks". With timm's names.

import { multiply, relu, sigmoid } from '../graph/expression.ts';
import { classifier, type Head } from './heads.ts';
import { channelsOf, type Layer } from './layer.ts';
import {
  CEIL_POOL,
  type ConvOptions,
  conv,
  convNorm,
  elementwise,
  mapLinear,
  maxPool,
  meanOverMap,
  normRelu,
  type WindowOptions,
} from './layers.ts';
import type { Architecture } from './model.ts';
import { batchNorm } from './norms.ts';
import { residual } from './residual.ts';

/** The convolutions on a block's main path. */
type Block = (width: number, stride: number) => readonly ConvOptions[];

export const basic: Block = (width, stride) => [
  { channels: width, kernel: 3, stride },
  { channels: width, kernel: 3 },
];

/** With the stride on the 3×3 convolution, as in torchvision and timm. */
export const bottleneck: Block = (width, stride) => [
  { channels: width, kernel: 1 },
  { channels: width, kernel: 3, stride },
  { channels: 4 * width, kernel: 1 },
];

/** The paper's own bottleneck. `bias` is of the 1×1 convolutions. */
export function strideFirst({ bias }: { readonly bias: boolean }): Block {
  return (width, stride) => [
    { channels: width, kernel: 1, stride, bias },
    { channels: width, kernel: 3 },
    { channels: 4 * width, kernel: 1, bias },
  ];
}

export function grouped(groups: number): Block {
  return (width, stride) => [
    { channels: 2 * width, kernel: 1 },
    { channels: 2 * width, kernel: 3, stride, groups },
    { channels: 4 * width, kernel: 1 },
  ];
}

type Stem = (input: Layer, channels: number, epsilon?: number) => Layer;

const PADDED_POOL: WindowOptions = { kernel: 3, stride: 2 };

function sevenBySeven(pool: WindowOptions, bias: boolean): Stem {
  return (input, channels, epsilon) => {
    const x = convNorm(input, ['conv1', 'bn1'], { channels, kernel: 7, stride: 2, bias, epsilon }, relu);
    return maxPool(x, 'maxpool', pool);
  };
}

const STEMS = {
  usual: sevenBySeven(PADDED_POOL, false),
  ceil: sevenBySeven(CEIL_POOL, false),
  ceilWithBias: sevenBySeven(CEIL_POOL, true),
  thumbnail: (input, channels) => conv(input, 'conv1', { channels, kernel: 3 }),
  deep(input, channels) {
    let x = convNorm(input, ['conv1.0', 'conv1.1'], { channels, kernel: 3, stride: 2 }, relu);
    x = convNorm(x, ['conv1.3', 'conv1.4'], { channels, kernel: 3 }, relu);
    return maxPool(
      convNorm(x, ['conv1.6', 'bn1'], { channels: 2 * channels, kernel: 3 }, relu),
      'maxpool',
      PADDED_POOL,
    );
  },
} satisfies Record<string, Stem>;

export interface ResNetOptions {
  readonly block: Block;
  readonly depths: readonly number[];
  readonly widths?: readonly number[];
  readonly stem?: keyof typeof STEMS;
  /** "v2": batch norm and ReLU come before each convolution, and the input is normalised too. */
  readonly preActivation?: boolean;
  /** Squeeze-and-excitation, through this many times fewer channels. */
  readonly squeeze?: number;
  /** The kernel of a shortcut that shrinks the map. */
  readonly shrinkingKernel?: number;
  readonly epsilon?: number;
  readonly head?: Head;
}

function excited(x: Layer, name: string, squeeze: number): Layer {
  const channels = channelsOf(x);
  const means = meanOverMap(x, `${name}.pool`, { keepAxes: true });
  const hidden = elementwise([mapLinear(means, `${name}.fc1`, channels / squeeze)], relu);
  return elementwise([x, elementwise([mapLinear(hidden, `${name}.fc2`, channels)], sigmoid)], multiply);
}

type Residual = (x: Layer, name: string, path: readonly ConvOptions[], stride: number, options: ResNetOptions) => Layer;

const postActivated: Residual = (x, name, path, stride, { squeeze, shrinkingKernel = 1, epsilon }) => {
  const main = path.reduce((y, options, index) => {
    const activation = index < path.length - 1 ? relu : undefined;
    return convNorm(y, [`${name}.conv${index + 1}`, `${name}.bn${index + 1}`], { ...options, epsilon }, activation);
  }, x);
  const projection = { channels: channelsOf(main), kernel: stride > 1 ? shrinkingKernel : 1, stride, epsilon };
  const shortcut =
    stride === 1 && channelsOf(main) === channelsOf(x)
      ? x
      : convNorm(x, [`${name}.downsample.0`, `${name}.downsample.1`], projection);
  return residual(squeeze ? excited(main, `${name}.se`, squeeze) : main, shortcut, relu);
};

const preActivated: Residual = (x, name, path, stride) => {
  const active = normRelu(x, `${name}.bn1`);
  const main = path.reduce(
    (y, options, index) =>
      conv(index === 0 ? y : normRelu(y, `${name}.bn${index + 1}`), `${name}.conv${index + 1}`, options),
    active,
  );
  const channels = channelsOf(main);
  const shortcut =
    stride === 1 && channels === channelsOf(x)
      ? x
      : conv(active, `${name}.downsample`, { channels, kernel: 1, stride });
  return residual(main, shortcut);
};

export function resnet(options: ResNetOptions): Architecture {
  const { block, depths, widths = [64, 128, 256, 512], stem = 'usual', preActivation, epsilon } = options;
  const unit = preActivation ? preActivated : postActivated;
  return (input, head) => {
    let x = STEMS[stem](preActivation ? batchNorm(input, 'bn0', { affine: false }) : input, widths[0]!, epsilon);
    for (const [stage, depth] of depths.entries()) {
      for (let index = 0; index < depth; index++) {
        const stride = stage > 0 && index === 0 ? 2 : 1;
        x = unit(x, `layer${stage + 1}.${index}`, block(widths[stage]!, stride), stride, options);
      }
    }
    if (preActivation) x = normRelu(x, 'norm');
    return options.head ? options.head(x, head) : classifier(x, 'fc', head);
  };
}
