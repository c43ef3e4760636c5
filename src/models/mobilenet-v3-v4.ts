// Howard et al., "Searching for MobileNetV3", and the convolutional forms of Qin et al., "MobileNetV4".

import { relu } from '../graph/expression.ts';
import { hardSigmoid, hardSwish } from '../graph/functions.ts';
import { fused, inverted, plain, roundChannels, type Squeeze, separable, universal } from './mobile-blocks.ts';
import { ENDINGS, type MobileDesign, mobileNetwork, type Run } from './mobile-network.ts';
import type { Model } from './model.ts';

const squeeze: Squeeze = {
  channels: (_, expanded) => roundChannels(expanded / 4),
  activation: relu,
  gate: hardSigmoid,
};
const activation = relu;

const V3 = { stem: 16, activation: hardSwish, ending: ENDINGS.afterPool };

export const V3_SMALL: MobileDesign = {
  ...V3,
  stages: [
    [[separable, 1, { channels: 16, kernel: 3, stride: 2, activation, squeeze }]],
    [
      [inverted, 1, { channels: 24, kernel: 3, expansion: 4.5, stride: 2, activation }],
      [inverted, 1, { channels: 24, kernel: 3, expansion: 3.67, activation }],
    ],
    [
      [inverted, 1, { channels: 40, kernel: 5, expansion: 4, stride: 2, squeeze }],
      [inverted, 2, { channels: 40, kernel: 5, expansion: 6, squeeze }],
    ],
    [[inverted, 2, { channels: 48, kernel: 5, expansion: 3, squeeze }]],
    [[inverted, 3, { channels: 96, kernel: 5, expansion: 6, stride: 2, squeeze }]],
    [[plain, 1, { channels: 576, kernel: 1 }]],
  ],
  hidden: 1024,
};

const V3_LARGE: MobileDesign = {
  ...V3,
  stages: [
    [[separable, 1, { channels: 16, kernel: 3, activation }]],
    [
      [inverted, 1, { channels: 24, kernel: 3, expansion: 4, stride: 2, activation }],
      [inverted, 1, { channels: 24, kernel: 3, expansion: 3, activation }],
    ],
    [[inverted, 3, { channels: 40, kernel: 5, expansion: 3, stride: 2, activation, squeeze }]],
    [
      [inverted, 1, { channels: 80, kernel: 3, expansion: 6, stride: 2 }],
      [inverted, 1, { channels: 80, kernel: 3, expansion: 2.5 }],
      [inverted, 2, { channels: 80, kernel: 3, expansion: 2.3 }],
    ],
    [[inverted, 2, { channels: 112, kernel: 3, expansion: 6, squeeze }]],
    [[inverted, 3, { channels: 160, kernel: 5, expansion: 6, stride: 2, squeeze }]],
    [[plain, 1, { channels: 960, kernel: 1 }]],
  ],
  hidden: 1280,
};

/** A stage of universal blocks, whose first shrinks the map. A kernel of 0 leaves that convolution out. */
function universalStage(
  channels: number,
  ...runs: (readonly [repeats: number, firstKernel: number, kernel: number, expansion: number])[]
): Run[] {
  return runs.map(([repeats, firstKernel, kernel, expansion], index) => [
    universal,
    repeats,
    { channels, firstKernel, kernel, expansion, stride: index === 0 ? 2 : 1 },
  ]);
}

const V4 = { stem: 32, activation, ending: ENDINGS.normalisedAfterPool, hidden: 1280 };
const WIDENING: Run[] = [[plain, 1, { channels: 960, kernel: 1 }]];

const V4_SMALL: MobileDesign = {
  ...V4,
  stages: [
    [
      [plain, 1, { channels: 32, kernel: 3, stride: 2 }],
      [plain, 1, { channels: 32, kernel: 1 }],
    ],
    [
      [plain, 1, { channels: 96, kernel: 3, stride: 2 }],
      [plain, 1, { channels: 64, kernel: 1 }],
    ],
    universalStage(96, [1, 5, 5, 3], [4, 0, 3, 2], [1, 3, 0, 4]),
    universalStage(128, [1, 3, 3, 6], [1, 5, 5, 4], [1, 0, 5, 4], [1, 0, 5, 3], [2, 0, 3, 4]),
    WIDENING,
  ],
};

// biome-ignore format: a table
const V4_MEDIUM: MobileDesign = {
  ...V4,
  stages: [
    [[fused, 1, { channels: 48, kernel: 3, expansion: 4, stride: 2 }]],
    universalStage(80, [1, 3, 5, 4], [1, 3, 3, 2]),
    universalStage(160, [1, 3, 5, 6], [2, 3, 3, 4], [1, 3, 5, 4], [1, 3, 3, 4], [1, 3, 0, 4], [1, 0, 0, 2], [1, 3, 0, 4]),
    universalStage(256, [1, 5, 5, 6], [1, 5, 5, 4], [2, 3, 5, 4], [1, 0, 0, 4], [1, 3, 0, 4], [1, 3, 5, 2], [1, 5, 5, 4],
      [2, 0, 0, 4], [1, 5, 0, 2]),
    WIDENING,
  ],
};

function row(name: string, design: MobileDesign, tag: string, size = 224): Model {
  return { name, origin: 'timm', ...mobileNetwork(design), size, pretrained: `timm/${name}.${tag}` };
}

export const LATER_MOBILENETS: readonly Model[] = [
  row('mobilenetv3_small_100', V3_SMALL, 'lamb_in1k'),
  row('mobilenetv3_large_100', V3_LARGE, 'ra_in1k'),
  row('mobilenetv4_conv_small', V4_SMALL, 'e2400_r224_in1k'),
  row('mobilenetv4_conv_medium', V4_MEDIUM, 'e500_r256_in1k', 256),
];
