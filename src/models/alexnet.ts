// Krizhevsky et al.'s network in two forms, and Lin et al., "Network in Network", which keeps its strides and pools.
// The names are Chainer's.

import { fullyConnected, globalPool } from './heads.ts';
import { CEIL_POOL, conv, convRelu, dropout, FULL_WIDTH, maxPool } from './layers.ts';
import type { Architecture, Model } from './model.ts';
import { responseNorm } from './norms.ts';

interface AlexStyle {
  readonly channels: readonly [number, number, number, number, number];
  /** Of the first convolution. */
  readonly padding: number;
  readonly ceil: boolean;
  readonly hasResponseNorm: boolean;
}

export const ALEX_STYLES = {
  gluon: { channels: [64, 192, 384, 256, 256], padding: 2, ceil: false, hasResponseNorm: false },
  chainer: { channels: [96, 256, 384, 384, 256], padding: 0, ceil: true, hasResponseNorm: true },
} satisfies Record<string, AlexStyle>;

export function alexNet({ channels, padding, ceil, hasResponseNorm }: AlexStyle, width = FULL_WIDTH): Architecture {
  const windows = [{ kernel: 11, stride: 4, padding }, { kernel: 5 }, { kernel: 3 }, { kernel: 3 }, { kernel: 3 }];
  const ending = fullyConnected(['fc6', 'fc7', 'fc8'], width(4096));
  return (input, head) => {
    const features = windows.reduce((y, window, index) => {
      const number = index + 1;
      let x = convRelu(y, `conv${number}`, { ...window, channels: width(channels[index]!) });
      if (hasResponseNorm && number <= 2) x = responseNorm(x);
      return number <= 2 || number === 5 ? maxPool(x, `pool${number}`, { ...CEIL_POOL, ceil }) : x;
    }, input);
    return ending(features, head);
  };
}

const NIN_UNITS = [
  { channels: 96, kernel: 11, stride: 4, padding: 0 },
  { channels: 256, kernel: 5 },
  { channels: 384, kernel: 3 },
  { channels: 1024, kernel: 3 },
];

export function networkInNetwork(width = FULL_WIDTH): Architecture {
  return (input, head) =>
    NIN_UNITS.reduce((y, unit, index) => {
      const [name, isLast] = [`mlpconv${index + 1}`, index === NIN_UNITS.length - 1];
      const point = { channels: width(unit.channels), kernel: 1 };
      let x = convRelu(isLast ? dropout(y, head.dropout) : y, `${name}.0`, { ...unit, channels: point.channels });
      x = convRelu(x, `${name}.1`, point);
      return isLast
        ? globalPool(conv(x, `${name}.2`, { channels: head.classes, kernel: 1, bias: true, role: 'matrix' }))
        : maxPool(convRelu(x, `${name}.2`, point), `pool${index + 1}`, CEIL_POOL);
    }, input);
}

const COMMON = { defaults: { dropout: 0.5 }, nearest: 'vgg11' };

export const ALEXNETS: readonly Model[] = [
  { name: 'alexnet', origin: 'Gluon', architecture: alexNet(ALEX_STYLES.gluon), size: 224, ...COMMON },
  { name: 'alex', origin: 'ChainerMN', architecture: alexNet(ALEX_STYLES.chainer), size: 227, ...COMMON },
  { name: 'nin', origin: 'ChainerMN', architecture: networkInNetwork(), size: 227, ...COMMON },
];
