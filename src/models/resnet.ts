// He et al., "Deep Residual Learning for Image Recognition", with timm's names and the stride on the 3×3 convolution.

import { add, relu } from '../graph/expression.ts';
import type { Layer } from './layer.ts';
import { type ConvOptions, channelsOf, classifier, convNorm, elementwise, maxPool } from './layers.ts';
import type { Architecture, Model } from './network.ts';

/** The convolutions on a block's main path. */
type Block = (width: number, stride: number) => readonly ConvOptions[];

export const basic: Block = (width, stride) => [
  { channels: width, kernel: 3, stride },
  { channels: width, kernel: 3 },
];

export const bottleneck: Block = (width, stride) => [
  { channels: width, kernel: 1 },
  { channels: width, kernel: 3, stride },
  { channels: 4 * width, kernel: 1 },
];

function residual(x: Layer, name: string, path: readonly ConvOptions[], stride: number): Layer {
  const main = path.reduce((y, options, index) => {
    const activation = index < path.length - 1 ? relu : undefined;
    return convNorm(y, [`${name}.conv${index + 1}`, `${name}.bn${index + 1}`], options, activation);
  }, x);
  const channels = channelsOf(main);
  const shortcut =
    stride === 1 && channels === channelsOf(x)
      ? x
      : convNorm(x, [`${name}.downsample.0`, `${name}.downsample.1`], { channels, kernel: 1, stride });
  return elementwise([main, shortcut], (a, b) => relu(add(a, b)));
}

export function resnet(block: Block, depths: readonly number[], widths = [64, 128, 256, 512]): Architecture {
  return (input, head) => {
    let x = convNorm(input, ['conv1', 'bn1'], { channels: widths[0]!, kernel: 7, stride: 2 }, relu);
    x = maxPool(x, 'maxpool', { kernel: 3, stride: 2 });
    for (const [stage, depth] of depths.entries()) {
      for (let index = 0; index < depth; index++) {
        const stride = stage > 0 && index === 0 ? 2 : 1;
        x = residual(x, `layer${stage + 1}.${index}`, block(widths[stage]!, stride), stride);
      }
    }
    return classifier(x, 'fc', head);
  };
}

export const RESNETS: readonly Model[] = Object.entries({
  resnet18: resnet(basic, [2, 2, 2, 2]),
  resnet34: resnet(basic, [3, 4, 6, 3]),
  resnet50: resnet(bottleneck, [3, 4, 6, 3]),
  resnet101: resnet(bottleneck, [3, 4, 23, 3]),
  resnet152: resnet(bottleneck, [3, 8, 36, 3]),
}).map(([name, architecture]) => ({ name, architecture, size: 224, pretrained: `timm/${name}.a1_in1k` }));
