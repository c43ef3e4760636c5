// Sandler et al., "MobileNetV2: Inverted Residuals and Linear Bottlenecks", with timm's names.

import { add, relu6 } from '../graph/expression.ts';
import type { Layer } from './layer.ts';
import { channelsOf, classifier, convNorm, elementwise } from './layers.ts';
import type { Architecture, Model } from './network.ts';

type Stage = readonly [expansion: number, channels: number, blocks: number, stride: number];

function invertedResidual(x: Layer, name: string, expansion: number, channels: number, stride: number): Layer {
  let norms = 0;
  const names = (convName: string): [string, string] => [`${name}.${convName}`, `${name}.bn${++norms}`];
  const wide = channelsOf(x) * expansion;
  let y = expansion === 1 ? x : convNorm(x, names('conv_pw'), { channels: wide, kernel: 1 }, relu6);
  y = convNorm(y, names('conv_dw'), { channels: wide, kernel: 3, stride, groups: wide }, relu6);
  y = convNorm(y, names(expansion === 1 ? 'conv_pw' : 'conv_pwl'), { channels, kernel: 1 });
  return stride === 1 && channels === channelsOf(x) ? elementwise([y, x], add) : y;
}

export function mobileNetV2(stem: number, stages: readonly Stage[], features: number): Architecture {
  return (input, head) => {
    let x = convNorm(input, ['conv_stem', 'bn1'], { channels: stem, kernel: 3, stride: 2 }, relu6);
    for (const [stage, [expansion, channels, blocks, stride]] of stages.entries()) {
      for (let index = 0; index < blocks; index++) {
        x = invertedResidual(x, `blocks.${stage}.${index}`, expansion, channels, index === 0 ? stride : 1);
      }
    }
    x = convNorm(x, ['conv_head', 'bn2'], { channels: features, kernel: 1 }, relu6);
    return classifier(x, 'classifier', head);
  };
}

export const MOBILENET_STAGES: readonly Stage[] = [
  [1, 16, 1, 1],
  [6, 24, 2, 2],
  [6, 32, 3, 2],
  [6, 64, 4, 2],
  [6, 96, 3, 1],
  [6, 160, 3, 2],
  [6, 320, 1, 1],
];

export const MOBILENETS: readonly Model[] = [
  {
    name: 'mobilenetv2_100',
    architecture: mobileNetV2(32, MOBILENET_STAGES, 1280),
    size: 224,
    pretrained: 'timm/mobilenetv2_100.ra_in1k',
  },
];
