// Szegedy et al., "Going Deeper with Convolutions", and Ioffe and Szegedy's form with batch norm, with Chainer's names.

import { relu } from '../graph/expression.ts';
import { classifier, type HeadOptions } from './heads.ts';
import type { Layer } from './layer.ts';
import {
  averagePool,
  CEIL_POOL,
  type ConvOptions,
  concat,
  convNorm,
  convRelu,
  elementwise,
  FULL_WIDTH,
  linear,
  mapLinear,
  maxPool,
  meanOverMap,
  normRelu,
  type Width,
} from './layers.ts';
import type { Architecture, AuxiliaryHead, Model } from './model.ts';
import { CHAINER_EPSILON, responseNorm } from './norms.ts';

/** The widths of the 1×1 branch, of the two reductions and what follows each, and of the pool's projection. 0: none. */
type Widths = readonly [point: number, reduce3: number, by3: number, reduce5: number, by5: number, pooled: number];

interface Module {
  readonly widths: Widths;
  /** The name of a shrinking pool that comes before it. */
  readonly after?: string;
  /** What names an auxiliary head that takes its output. */
  readonly tap?: string;
  /** With batch norm: a max pool rather than an average, and the stride. */
  readonly max?: boolean;
  readonly stride?: number;
}

type Modules = Readonly<Record<string, Module>>;

interface Style {
  stem(input: Layer, width: Width): Layer;
  module(x: Layer, name: string, widths: Widths, module: Module): Layer;
  /** From the pooled map. */
  auxiliary(x: Layer, tap: string, width: Width, classes: number): Layer;
  ending(x: Layer, head: HeadOptions): Layer;
}

const AUXILIARY = { weight: 0.3, pool: { kernel: 5, stride: 3, padding: 0 }, channels: 128, hidden: 1024 };

const PLAIN: Style = {
  stem(input, width) {
    let x = convRelu(input, 'conv1', { channels: width(64), kernel: 7, stride: 2 });
    x = convRelu(responseNorm(maxPool(x, 'pool1', CEIL_POOL)), 'conv2_reduce', { channels: width(64), kernel: 1 });
    return maxPool(responseNorm(convRelu(x, 'conv2', { channels: width(192), kernel: 3 })), 'pool2', CEIL_POOL);
  },
  module(x, name, [point, reduce3, by3, reduce5, by5, pooled]) {
    const unit = (y: Layer, key: string, channels: number, kernel = 1): Layer =>
      convRelu(y, `${name}.${key}`, { channels, kernel });
    return concat([
      unit(x, 'conv1', point),
      unit(unit(x, 'proj3', reduce3), 'conv3', by3, 3),
      unit(unit(x, 'proj5', reduce5), 'conv5', by5, 5),
      unit(maxPool(x, `${name}.pool`, { kernel: 3 }), 'projp', pooled),
    ]);
  },
  auxiliary(x, tap, width, classes) {
    const narrow = convRelu(x, `loss${tap}_conv`, { channels: width(AUXILIARY.channels), kernel: 1 });
    const hidden = elementwise([mapLinear(narrow, `loss${tap}_fc1`, width(AUXILIARY.hidden))], relu);
    return linear(meanOverMap(hidden, ''), `loss${tap}_fc2`, classes);
  },
  ending: (x, head) => classifier(x, 'loss3_fc', head),
};

function normed(x: Layer, names: readonly [string, string], options: ConvOptions): Layer {
  return convNorm(x, names, { ...options, epsilon: CHAINER_EPSILON }, relu);
}

const NORMALISED: Style = {
  stem(input, width) {
    const pool = { ...CEIL_POOL, padding: 1 };
    const x = maxPool(normed(input, ['conv1', 'norm1'], { channels: width(64), kernel: 7, stride: 2 }), 'pool1', pool);
    return maxPool(normed(x, ['conv2', 'norm2'], { channels: width(192), kernel: 3 }), 'pool2', pool);
  },
  module(x, name, [point, reduce3, by3, reduce5, by5, pooled], { max, stride }) {
    const unit = (y: Layer, key: string, channels: number, window = {}): Layer =>
      normed(y, [`${name}.${key}`, `${name}.${key}n`], { channels, kernel: 1, ...window });
    const last = { kernel: 3, stride };
    const pool = (max ? maxPool : averagePool)(x, `${name}.pool`, last);
    return concat([
      ...(point ? [unit(x, 'conv1', point)] : []),
      unit(unit(x, 'proj3', reduce3), 'conv3', by3, last),
      unit(unit(unit(x, 'proj33', reduce5), 'conv33a', by5, { kernel: 3 }), 'conv33b', by5, last),
      pooled ? unit(pool, 'poolp', pooled) : pool,
    ]);
  },
  auxiliary(x, tap, width, classes) {
    const narrow = normed(x, [`conv${tap}`, `norm${tap}`], { channels: width(AUXILIARY.channels), kernel: 1 });
    const hidden = mapLinear(narrow, `lin${tap}`, width(AUXILIARY.hidden), { bias: false });
    return linear(meanOverMap(normRelu(hidden, `norm${tap}2`, { epsilon: CHAINER_EPSILON }), ''), `out${tap}`, classes);
  },
  // The stem's pools add a row and a column. Chainer's 7×7 pool leaves them out of its 8×8 map, and its weights expect that.
  ending(x, head) {
    const [height, width] = x.shape as [number, number];
    const kernel = [Math.max(1, height - 1), Math.max(1, width - 1)] as const;
    return classifier(averagePool(x, 'pool5', { kernel, stride: Math.max(height, width), padding: 0 }), 'out', head);
  },
};

export function googLeNet(modules: Modules, isNormalised: boolean, width = FULL_WIDTH): Architecture {
  const style = isNormalised ? NORMALISED : PLAIN;
  return (input, head) => {
    const auxiliary: AuxiliaryHead[] = [];
    let x = style.stem(input, width);
    for (const [name, module] of Object.entries(modules)) {
      if (module.after) x = maxPool(x, module.after, CEIL_POOL);
      const widths = module.widths.map((channels) => channels && width(channels)) as unknown as Widths;
      x = style.module(x, name, widths, module);
      if (!module.tap) continue;
      const pooled = averagePool(x, `${name}.auxiliary_pool`, AUXILIARY.pool);
      auxiliary.push({ logits: style.auxiliary(pooled, module.tap, width, head.classes), weight: AUXILIARY.weight });
    }
    return { logits: style.ending(x, head), auxiliary };
  };
}

export const GOOGLENET_MODULES: Modules = {
  inc3a: { widths: [64, 96, 128, 16, 32, 32] },
  inc3b: { widths: [128, 128, 192, 32, 96, 64] },
  inc4a: { widths: [192, 96, 208, 16, 48, 64], after: 'pool3', tap: '1' },
  inc4b: { widths: [160, 112, 224, 24, 64, 64] },
  inc4c: { widths: [128, 128, 256, 24, 64, 64] },
  inc4d: { widths: [112, 144, 288, 32, 64, 64], tap: '2' },
  inc4e: { widths: [256, 160, 320, 32, 128, 128] },
  inc5a: { widths: [256, 160, 320, 32, 128, 128], after: 'pool4' },
  inc5b: { widths: [384, 192, 384, 48, 128, 128] },
};

export const GOOGLENET_BN_MODULES: Modules = {
  inc3a: { widths: [64, 64, 64, 64, 96, 32] },
  inc3b: { widths: [64, 64, 96, 64, 96, 64] },
  inc3c: { widths: [0, 128, 160, 64, 96, 0], max: true, stride: 2 },
  inc4a: { widths: [224, 64, 96, 96, 128, 128], tap: 'a' },
  inc4b: { widths: [192, 96, 128, 96, 128, 128] },
  inc4c: { widths: [128, 128, 160, 128, 160, 128] },
  inc4d: { widths: [64, 128, 192, 160, 192, 128], tap: 'b' },
  inc4e: { widths: [0, 128, 192, 192, 256, 0], max: true, stride: 2 },
  inc5a: { widths: [352, 192, 320, 160, 224, 128] },
  inc5b: { widths: [352, 192, 320, 192, 224, 128], max: true },
};

const COMMON = { origin: 'ChainerMN', size: 224, nearest: 'inceptionv3' } as const;

export const GOOGLENETS: readonly Model[] = [
  { name: 'googlenet', architecture: googLeNet(GOOGLENET_MODULES, false), defaults: { dropout: 0.4 }, ...COMMON },
  { name: 'googlenetbn', architecture: googLeNet(GOOGLENET_BN_MODULES, true), ...COMMON },
];
