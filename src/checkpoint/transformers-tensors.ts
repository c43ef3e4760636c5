// The transformers library's tensors as timm's. One that no rule knows keeps its name, and is reported as extra.

import { sameShape } from '../graph/shape.ts';
import type { StoredTensor } from './safetensors.ts';
import type { Weights } from './weights.ts';

type Tensors = Weights['tensors'];
type Rule = readonly [pattern: RegExp, replacement: string | ((whole: string, ...parts: string[]) => string)];

/** Every rule is applied, in turn. */
function renamed(tensors: Tensors, rules: readonly Rule[]): Map<string, StoredTensor> {
  const rename = (name: string): string =>
    rules.reduce((text, [pattern, to]) => text.replace(pattern, to as string), name);
  return new Map([...tensors].map(([name, tensor]) => [rename(name), tensor]));
}

const next = (index = ''): number => Number(index) + 1;

const RESNET: readonly Rule[] = [
  [/^resnet\./, ''],
  [/^embedder\.embedder\./, 'layer.0.'],
  [/^encoder\.stages\.(\d+)\.layers\./, (_, stage) => `layer${next(stage)}.`],
  [/layer\.(\d+)\.convolution/, (_, index) => `conv${next(index)}`],
  [/layer\.(\d+)\.normalization/, (_, index) => `bn${next(index)}`],
  [/shortcut\.convolution/, 'downsample.0'],
  [/shortcut\.normalization/, 'downsample.1'],
  [/^classifier\.1\./, 'fc.'],
];

export function resnetTensors(tensors: Tensors): Tensors {
  return renamed(tensors, RESNET);
}

const VIT: readonly Rule[] = [
  [/^(vit|dinov2\w*)\./, ''],
  [/^embeddings\./, ''],
  [/^patch_embeddings\.projection/, 'patch_embed.proj'],
  [/^position_embeddings/, 'pos_embed'],
  [/^register_tokens/, 'reg_token'],
  [/^encoder\.layer\./, 'blocks.'],
  [/attention\.attention\./, 'attn.'],
  [/attention\.output\.dense/, 'attn.proj'],
  [/intermediate\.dense/, 'mlp.fc1'],
  [/output\.dense/, 'mlp.fc2'],
  [/layernorm_before/, 'norm1'],
  [/layernorm_after/, 'norm2'],
  [/layer_scale(\d)\.lambda1/, 'ls$1.gamma'],
  [/^layernorm\./, 'norm.'],
  [/^classifier\./, 'head.'],
];

/** For pretraining, and for a pooled output that classifiers do not use. */
const UNUSED = /^(mask_token|pooler\..*)$/;

/** Queries, keys and values are one layer's outputs. */
function joinProjections(tensors: Map<string, StoredTensor>): void {
  for (const [name, { shape, values }] of [...tensors].filter(([each]) => each.includes('.attn.query.'))) {
    const names = ['query', 'key', 'value'].map((part) => name.replace('query', part));
    if (!names.every((each) => sameShape(tensors.get(each)?.shape ?? [-1], shape)) || shape.length === 0) continue;
    const joined = new Float32Array(3 * values.length);
    for (const [index, each] of names.entries()) {
      joined.set(tensors.get(each)!.values, index * values.length);
      tensors.delete(each);
    }
    tensors.set(name.replace('query', 'qkv'), { shape: shape.with(0, 3 * shape[0]!), values: joined });
  }
}

/** With registers, timm's class token has no position, so that goes into the token itself. */
function foldClassPosition(tensors: Map<string, StoredTensor>): void {
  const [token, positions] = [tensors.get('cls_token'), tensors.get('pos_embed')];
  if (!tensors.has('reg_token') || !token || positions?.shape.length !== 3) return;
  const { shape, values } = positions;
  tensors.set('cls_token', { ...token, values: token.values.map((value, channel) => value + values[channel]!) });
  tensors.set('pos_embed', { shape: shape.with(1, shape[1]! - 1), values: values.subarray(shape[2]) });
}

export function vitTensors(given: Tensors): Tensors {
  const tensors = renamed(given, VIT);
  for (const name of tensors.keys()) if (UNUSED.test(name)) tensors.delete(name);
  joinProjections(tensors);
  foldClassPosition(tensors);
  return tensors;
}
