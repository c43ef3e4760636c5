// Szegedy et al., "Rethinking the Inception Architecture", without its auxiliary head, and with timm's names.

import { relu } from '../graph/expression.ts';
import type { Pair } from '../graph/shape.ts';
import { classifier } from './heads.ts';
import type { Layer } from './layer.ts';
import { averagePool, type ConvOptions, concat, convNorm, FULL_WIDTH, maxPool } from './layers.ts';
import type { Architecture, Model } from './model.ts';

const EPSILON = 1e-3;
const SHRINK = { kernel: 3, stride: 2, padding: 0 };

const keep = (channels: number, kernel: number | Pair = 1): ConvOptions => ({ channels, kernel });
const shrink = (channels: number): ConvOptions => ({ channels, ...SHRINK });
const unpadded = (channels: number): ConvOptions => ({ channels, kernel: 3, padding: 0 });
const across = (channels: number, length: number): ConvOptions => keep(channels, [1, length]);
const down = (channels: number, length: number): ConvOptions => keep(channels, [length, 1]);

/** A branch's convolutions in turn. A pair, which comes last, takes one input and has its outputs joined. */
type Branch = readonly (ConvOptions | readonly [ConvOptions, ConvOptions])[];

/** Its last branch is an average pool and a convolution of `pooled` channels or, without that, a shrinking max pool. */
interface Block {
  readonly branches: Readonly<Record<string, Branch>>;
  readonly pooled?: number;
}

const wide = (pooled: number): Block => ({
  branches: { '1x1': [keep(64)], '5x5': [keep(48), keep(64, 5)], '3x3dbl': [keep(64), keep(96, 3), keep(96, 3)] },
  pooled,
});

const factorised = (inner: number): Block => ({
  branches: {
    '1x1': [keep(192)],
    '7x7': [keep(inner), across(inner, 7), down(192, 7)],
    '7x7dbl': [keep(inner), down(inner, 7), across(inner, 7), down(inner, 7), across(192, 7)],
  },
  pooled: 192,
});

const FORK = [across(384, 3), down(384, 3)] as const;
const FORKED: Block = {
  branches: { '1x1': [keep(320)], '3x3': [keep(384), FORK], '3x3dbl': [keep(448), keep(384, 3), FORK] },
  pooled: 192,
};

export const INCEPTION_BLOCKS: Readonly<Record<string, Block>> = {
  Mixed_5b: wide(32),
  Mixed_5c: wide(64),
  Mixed_5d: wide(64),
  Mixed_6a: { branches: { '3x3': [shrink(384)], '3x3dbl': [keep(64), keep(96, 3), shrink(96)] } },
  Mixed_6b: factorised(128),
  Mixed_6c: factorised(160),
  Mixed_6d: factorised(160),
  Mixed_6e: factorised(192),
  Mixed_7a: {
    branches: { '3x3': [keep(192), shrink(320)], '7x7x3': [keep(192), across(192, 7), down(192, 7), shrink(192)] },
  },
  Mixed_7b: FORKED,
  Mixed_7c: FORKED,
};

export function inceptionV3(blocks = INCEPTION_BLOCKS, width = FULL_WIDTH): Architecture {
  const unit = (x: Layer, name: string, options: ConvOptions): Layer =>
    convNorm(
      x,
      [`${name}.conv`, `${name}.bn`],
      { ...options, channels: width(options.channels), epsilon: EPSILON },
      relu,
    );

  const branch = (x: Layer, name: string, steps: Branch): Layer[] =>
    steps.reduce(
      ([y], step, index) => {
        const numbered = steps.length > 1 ? `${name}_${index + 1}` : name;
        if ('kernel' in step) return [unit(y!, numbered, step)];
        return [unit(y!, `${numbered}a`, step[0]), unit(y!, `${numbered}b`, step[1])];
      },
      [x],
    );

  const mixed = (x: Layer, [name, { branches, pooled }]: [string, Block]): Layer =>
    concat([
      ...Object.entries(branches).flatMap(([key, steps]) => branch(x, `${name}.branch${key}`, steps)),
      pooled
        ? unit(averagePool(x, `${name}.pool`, { kernel: 3 }), `${name}.branch_pool`, keep(pooled))
        : maxPool(x, `${name}.pool`, SHRINK),
    ]);

  return (input, head) => {
    let x = unit(input, 'Conv2d_1a_3x3', shrink(32));
    x = unit(x, 'Conv2d_2a_3x3', unpadded(32));
    x = maxPool(unit(x, 'Conv2d_2b_3x3', keep(64, 3)), 'Pool1', SHRINK);
    x = unit(x, 'Conv2d_3b_1x1', keep(80));
    x = maxPool(unit(x, 'Conv2d_4a_3x3', unpadded(192)), 'Pool2', SHRINK);
    return classifier(Object.entries(blocks).reduce(mixed, x), 'fc', head);
  };
}

export const INCEPTION: Model = {
  name: 'inceptionv3',
  origin: 'Gluon',
  architecture: inceptionV3(),
  size: 299,
  defaults: { dropout: 0.5 },
  pretrained: 'timm/inception_v3.tv_in1k',
  timmName: 'inception_v3',
};
