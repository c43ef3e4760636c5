// Simonyan and Zisserman, "Very Deep Convolutional Networks", with timm's names.

import { relu } from '../graph/expression.ts';
import { fullyConnected } from './heads.ts';
import { convNorm, convRelu, FULL_WIDTH, maxPool } from './layers.ts';
import type { Architecture, Model } from './model.ts';

const WIDTHS = [64, 128, 256, 512, 512];

export function vgg(depths: readonly number[], isNormalised: boolean, width = FULL_WIDTH): Architecture {
  const ending = fullyConnected(['pre_logits.fc1', 'pre_logits.fc2', 'head.fc'], width(4096));
  return (input, head) => {
    let x = input;
    // The names count every layer, ReLUs too.
    let count = 0;
    const next = (): string => `features.${count++}`;
    for (const [stage, depth] of depths.entries()) {
      const options = { channels: width(WIDTHS[stage]!), kernel: 3, bias: true };
      for (let index = 0; index < depth; index++, count++) {
        x = isNormalised ? convNorm(x, [next(), next()], options, relu) : convRelu(x, next(), options);
      }
      x = maxPool(x, next(), { kernel: 2, stride: 2 });
    }
    return ending(x, head);
  };
}

const DEPTHS = {
  vgg11: [1, 1, 2, 2, 2],
  vgg13: [2, 2, 2, 2, 2],
  vgg16: [2, 2, 3, 3, 3],
  vgg19: [2, 2, 4, 4, 4],
};

export const VGGS: readonly Model[] = ['', '_bn'].flatMap((suffix) =>
  Object.entries(DEPTHS).map(([plain, depths]) => ({
    name: plain + suffix,
    origin: 'Gluon',
    architecture: vgg(depths, suffix !== ''),
    size: 224,
    defaults: { dropout: 0.5 },
    pretrained: `timm/${plain}${suffix}.tv_in1k`,
  })),
);
