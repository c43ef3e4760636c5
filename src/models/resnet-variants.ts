// The ResNets of timm and of the four scripts.

import { multiply, relu } from '../graph/expression.ts';
import { globalPool, type Head } from './heads.ts';
import { dropout, elementwise, linear } from './layers.ts';
import type { Model } from './model.ts';
import { CHAINER_EPSILON } from './norms.ts';
import { basic, bottleneck, grouped, type ResNetOptions, resnet, strideFirst } from './resnet.ts';

export const DEPTHS = {
  18: [2, 2, 2, 2],
  34: [3, 4, 6, 3],
  50: [3, 4, 6, 3],
  101: [3, 4, 23, 3],
  152: [3, 8, 36, 3],
};

const PADDLE_DROPOUT = 0.2;

/** Paddle's dropout scales down in evaluation, not up in training: the usual kind, after a fixed factor. */
const paddleHead: Head = (x, head) => {
  const scaled = elementwise([globalPool(x)], (value) => multiply(value, 1 - PADDLE_DROPOUT));
  return linear(dropout(scaled, head.dropout), 'fc', head.classes);
};

export function hiddenLayerHead(width: number): Head {
  return (x, head) => {
    const hidden = elementwise([linear(globalPool(x), 'fc_1', width)], relu);
    return linear(dropout(hidden, head.dropout), 'fc_2', head.classes);
  };
}

type Style = Omit<ResNetOptions, 'depths'>;

/** What sets each script's ResNet apart, whatever its depth and width. */
export const RESNET_STYLES = {
  gluon: { block: strideFirst({ bias: true }) },
  chainer: { block: strideFirst({ bias: false }), stem: 'ceilWithBias', epsilon: CHAINER_EPSILON },
  paddle: { block: grouped(32), squeeze: 16, shrinkingKernel: 3, head: paddleHead },
  chainercv: { block: bottleneck, stem: 'ceil', epsilon: CHAINER_EPSILON },
} satisfies Record<string, Style>;

function row(name: string, origin: Model['origin'], options: ResNetOptions, rest: Partial<Model>): Model {
  return { name, origin, architecture: resnet(options), size: 224, ...rest };
}

function rowsOfDepth([depth, depths]: [string, number[]]): Model[] {
  const name = `resnet${depth}`;
  const isBasic = Number(depth) < 50;
  const usual = { depths, block: isBasic ? basic : bottleneck };
  const v1 = isBasic ? usual : { depths, ...RESNET_STYLES.gluon };
  const v2 = { ...usual, preActivation: true };
  const [timm, none] = [{ pretrained: `timm/${name}.a1_in1k` }, { nearest: name }];
  return [
    row(name, 'timm', usual, timm),
    row(`${name}_v1`, 'Gluon', v1, isBasic ? { ...timm, timmName: name } : none),
    row(`${name}_v2`, 'Gluon', v2, none),
    row(`${name}_v1_thumbnail`, 'Gluon', { ...v1, stem: 'thumbnail' }, none),
    row(`${name}_v2_thumbnail`, 'Gluon', { ...v2, stem: 'thumbnail' }, none),
  ];
}

const FIFTY = { depths: DEPTHS[50] };
const PADDLE = { nearest: 'seresnext50_32x4d', defaults: { dropout: PADDLE_DROPOUT } };
const FOOD_HEAD = { ...FIFTY, head: hiddenLayerHead(1024) };
const FOOD = { pretrained: 'timm/resnet50.a1_in1k', defaults: { dropout: 0.5 } };
/** ChainerCV subtracts these from pixels of 0 to 255, and does not divide. */
const CHAINERCV_INPUT = {
  mean: [123.15163084, 115.90288257, 103.0626238].map((level) => level / 255),
  std: [1 / 255, 1 / 255, 1 / 255],
};

export const RESNETS: readonly Model[] = [
  ...Object.entries(DEPTHS).flatMap(rowsOfDepth),
  row('resnet50_chainer', 'ChainerMN', { ...FIFTY, ...RESNET_STYLES.chainer }, { nearest: 'resnet50' }),
  row(
    'resnet50_food101',
    'Food-101',
    { ...FOOD_HEAD, ...RESNET_STYLES.chainercv },
    { ...FOOD, defaults: { ...FOOD.defaults, ...CHAINERCV_INPUT } },
  ),
  row(
    'resnet50_food101_timm',
    'Food-101',
    { ...FOOD_HEAD, block: bottleneck },
    { ...FOOD, variant: { of: 'resnet50_food101', backbone: 'resnet50' } },
  ),
  row(
    'seresnext50_32x4d',
    'timm',
    { ...FIFTY, block: grouped(32), squeeze: 16 },
    { pretrained: 'timm/seresnext50_32x4d.racm_in1k' },
  ),
  row('se_resnext50_paddle', 'Paddle', { ...FIFTY, ...RESNET_STYLES.paddle }, PADDLE),
  row(
    'se_resnext152_paddle',
    'Paddle',
    { ...RESNET_STYLES.paddle, depths: DEPTHS[152], block: grouped(64), stem: 'deep' },
    PADDLE,
  ),
];
