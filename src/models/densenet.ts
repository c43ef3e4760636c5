// Huang et al., "Densely Connected Convolutional Networks", with timm's names.

import { relu } from '../graph/expression.ts';
import { classifier } from './heads.ts';
import { channelsOf, type Layer } from './layer.ts';
import { averagePool, concat, conv, convNorm, maxPool, normRelu } from './layers.ts';
import type { Architecture, Model } from './model.ts';

function denseLayer(x: Layer, name: string, growth: number): Layer {
  const narrow = conv(normRelu(x, `${name}.norm1`), `${name}.conv1`, { channels: 4 * growth, kernel: 1 });
  return concat([x, conv(normRelu(narrow, `${name}.norm2`), `${name}.conv2`, { channels: growth, kernel: 3 })]);
}

function transition(x: Layer, name: string): Layer {
  const halved = conv(normRelu(x, `${name}.norm`), `${name}.conv`, { channels: channelsOf(x) >> 1, kernel: 1 });
  return averagePool(halved, `${name}.pool`, { kernel: 2, stride: 2 });
}

/** `growth` is the number of channels that each layer adds. */
export function denseNet(growth: number, depths: readonly number[]): Architecture {
  return (input, head) => {
    const stem = { channels: 2 * growth, kernel: 7, stride: 2 };
    let x = convNorm(input, ['features.conv0', 'features.norm0'], stem, relu);
    x = maxPool(x, 'features.pool0', { kernel: 3, stride: 2 });
    for (const [stage, depth] of depths.entries()) {
      if (stage > 0) x = transition(x, `features.transition${stage}`);
      for (let number = 1; number <= depth; number++) {
        x = denseLayer(x, `features.denseblock${stage + 1}.denselayer${number}`, growth);
      }
    }
    return classifier(normRelu(x, 'features.norm5'), 'classifier', head);
  };
}

export const DENSENETS: readonly Model[] = Object.entries({
  densenet121: [denseNet(32, [6, 12, 24, 16]), 'ra_in1k'],
  densenet161: [denseNet(48, [6, 12, 36, 24]), 'tv_in1k'],
  densenet169: [denseNet(32, [6, 12, 32, 32]), 'tv_in1k'],
  densenet201: [denseNet(32, [6, 12, 48, 32]), 'tv_in1k'],
} as const).map(([name, [architecture, tag]]) => ({
  name,
  origin: 'Gluon',
  architecture,
  size: 224,
  pretrained: `timm/${name}.${tag}`,
}));
