// Chainer's names for the tensors of the ChainerMN and Food-101 scripts' models.

import type { Layer } from '../../models/layer.ts';
import type { Model } from '../../models/model.ts';
import type { Network } from '../../models/network.ts';
import { isNorm, type Naming, translateTensors } from './naming.ts';

const KEYS: Record<string, string> = { weight: 'W', bias: 'b' };
const NORM_KEYS: Record<string, string> = {
  weight: 'gamma',
  bias: 'beta',
  running_mean: 'avg_mean',
  running_var: 'avg_var',
};

function isBatchCount(name: string): boolean {
  return name.endsWith('/N');
}

function chainerTensors(layers: readonly Layer[], pathOf: (layer: string) => string): Naming['tensors'] {
  return translateTensors(layers, (layer, key, shape) => {
    const isDepthwise = (layer.tensors[key]!.groups ?? 1) > 1;
    return {
      name: `${pathOf(layer.name)}/${(isNorm(layer) ? NORM_KEYS : KEYS)[key]}`,
      shape: isDepthwise ? [1, shape[0]!, ...shape.slice(2)] : shape,
    };
  });
}

/** `downsample` is the fourth convolution and batch norm. */
function residualParts(layer: string): { stage: string; block: number; kind: string; number: string } | undefined {
  const numbered = layer.replace('downsample.0', 'conv4').replace('downsample.1', 'bn4');
  const [, stage, block, kind, number] = numbered.match(/^layer(\d)\.(\d+)\.(conv|bn)(\d)$/) ?? [];
  return kind ? { stage: `res${Number(stage) + 1}`, block: Number(block), kind, number: number! } : undefined;
}

function chainerMnPath(layer: string): string {
  const parts = residualParts(layer);
  return parts ? `${parts.stage}/${parts.block}/${parts.kind}${parts.number}` : layer.replaceAll('.', '/');
}

function chainerCvPath(layer: string): string {
  const parts = residualParts(layer);
  if (!parts) return layer === 'conv1' ? 'conv1/conv' : 'conv1/bn';
  const { stage, block, kind, number } = parts;
  return `${stage}/${block === 0 ? 'a' : `b${block}`}/${number === '4' ? 'residual_conv' : `conv${number}`}/${kind}`;
}

function foodResNetNamings(network: Network): Naming[] {
  const { layers } = network;
  const whole = chainerTensors(layers, (name) => (name.startsWith('fc_') ? name : `base/${chainerCvPath(name)}`));
  const backbone = chainerTensors(layers.slice(0, layers.indexOf(network.features)), chainerCvPath);
  const common = {
    script: 'food101',
    isSpare: (name: string) => isBatchCount(name) || /^(base\/)?fc6\/[Wb]$/.test(name),
    lookalike: {
      tensor: /(^|\/)conv1\/conv\/b$/,
      description: "ChainerCV's ResNet with arch='he', whose strides lie elsewhere. Give the one with arch='fb'",
    },
  } as const;
  return [
    { ...common, writer: 'Chainer', tensors: whole },
    { ...common, writer: 'ChainerCV', tensors: backbone, isBackbone: true },
  ];
}

const MOBILENET_PATHS: Record<string, string> = {
  conv_stem: 'conv2d_begin/conv',
  bn1: 'conv2d_begin/bn',
  conv_head: 'conv2d_last/conv',
  bn2: 'conv2d_last/bn',
  classifier: 'fc',
};
const BLOCK_MEMBERS = ['expand', 'depthwise', 'project'].flatMap((unit) => [`${unit}_conv`, `${unit}_bn`]);

function foodMobileNetPaths({ layers }: Network): (layer: string) => string {
  const inBlocks = layers.map(({ name }) => name).filter((name) => name.startsWith('blocks.'));
  return (layer) => {
    const [index, { length }] = [inBlocks.indexOf(layer), BLOCK_MEMBERS];
    return MOBILENET_PATHS[layer] ?? `expanded_conv${Math.floor(index / length) + 1}/${BLOCK_MEMBERS[index % length]}`;
  };
}

export function chainerNamings(model: Model, network: Network): Naming[] {
  // Its layers are timm's, which no Chainer file was trained with.
  if (model.variant) return [];
  if (model.name === 'resnet50_food101') return foodResNetNamings(network);
  const isFood = model.origin === 'Food-101';
  const tensors = chainerTensors(network.layers, isFood ? foodMobileNetPaths(network) : chainerMnPath);
  return [{ writer: 'Chainer', script: isFood ? 'food101' : 'chainermn', tensors, isSpare: isBatchCount }];
}
