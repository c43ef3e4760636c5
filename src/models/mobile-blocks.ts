// The blocks of EfficientNets and of MobileNets V3 and V4, with timm's names.

import { multiply } from '../graph/expression.ts';
import { channelsOf, type Layer } from './layer.ts';
import { type Activation, convNorm, elementwise, meanOverMap, pointwise } from './layers.ts';
import { residual } from './residual.ts';

/** Squeeze-and-excitation. */
export interface Squeeze {
  /** From the block's input and expanded channels. */
  channels(given: number, expanded: number): number;
  readonly activation: Activation;
  readonly gate: Activation;
}

/** What a model's blocks share. */
export interface Style {
  readonly activation: Activation;
  readonly squeeze?: Squeeze;
  readonly epsilon?: number;
  readonly padding?: 'same';
}

/** A block's own choices. They may override the model's. */
export interface Shape extends Partial<Style> {
  readonly channels: number;
  /** 0 leaves a universal block's middle convolution out. */
  readonly kernel: number;
  readonly stride?: number;
  readonly expansion?: number;
  /** Of a universal block's first depthwise convolution, if it has one. */
  readonly firstKernel?: number;
}

export type Block = (x: Layer, name: string, options: Shape & Style) => Layer;

/** To the nearest multiple of 8, but never down by a tenth. */
export function roundChannels(channels: number): number {
  const rounded = Math.max(8, 8 * Math.floor(channels / 8 + 0.5));
  return rounded < 0.9 * channels ? rounded + 8 : rounded;
}

interface Unit {
  /** Without them it is depthwise. */
  readonly channels?: number;
  readonly kernel?: number;
  readonly stride?: number;
  readonly isLinear?: boolean;
}

/** A convolution, its batch norm and the activation. */
export function unit(x: Layer, names: readonly [string, string], style: Style, own: Unit): Layer {
  const { channels = channelsOf(x), kernel = 1, stride, isLinear } = own;
  const options = { channels, kernel, stride, groups: own.channels ? 1 : channels };
  return convNorm(
    x,
    names,
    { ...options, epsilon: style.epsilon, padding: style.padding },
    isLinear ? undefined : style.activation,
  );
}

function excited(x: Layer, name: string, given: Layer, { squeeze }: Style): Layer {
  if (!squeeze) return x;
  const means = meanOverMap(x, `${name}.se.pool`, { keepAxes: true });
  const reduced = pointwise(means, `${name}.se.conv_reduce`, squeeze.channels(channelsOf(given), channelsOf(x)));
  const gates = pointwise(elementwise([reduced], squeeze.activation), `${name}.se.conv_expand`, channelsOf(x));
  return elementwise([x, elementwise([gates], squeeze.gate)], multiply);
}

function withShortcut(y: Layer, x: Layer, { stride = 1 }: Shape): Layer {
  return stride === 1 && channelsOf(y) === channelsOf(x) ? residual(y, x) : y;
}

function expanded(x: Layer, { expansion = 1 }: Shape): number {
  return roundChannels(channelsOf(x) * expansion);
}

export const plain: Block = (x, name, options) => unit(x, [`${name}.conv`, `${name}.bn1`], options, options);

export const plainResidual: Block = (x, name, options) => withShortcut(plain(x, name, options), x, options);

export const separable: Block = (x, name, options) => {
  const { channels, kernel, stride } = options;
  const y = excited(unit(x, [`${name}.conv_dw`, `${name}.bn1`], options, { kernel, stride }), name, x, options);
  return withShortcut(unit(y, [`${name}.conv_pw`, `${name}.bn2`], options, { channels, isLinear: true }), x, options);
};

export const inverted: Block = (x, name, options) => {
  const { channels, kernel, stride } = options;
  let y = unit(x, [`${name}.conv_pw`, `${name}.bn1`], options, { channels: expanded(x, options) });
  y = excited(unit(y, [`${name}.conv_dw`, `${name}.bn2`], options, { kernel, stride }), name, x, options);
  return withShortcut(unit(y, [`${name}.conv_pwl`, `${name}.bn3`], options, { channels, isLinear: true }), x, options);
};

/** One convolution in place of an inverted block's first two. */
export const fused: Block = (x, name, options) => {
  const { channels, kernel, stride } = options;
  const y = unit(x, [`${name}.conv_exp`, `${name}.bn1`], options, { channels: expanded(x, options), kernel, stride });
  return withShortcut(unit(y, [`${name}.conv_pwl`, `${name}.bn2`], options, { channels, isLinear: true }), x, options);
};

export const universal: Block = (x, name, options) => {
  const { channels, firstKernel, kernel, stride } = options;
  const part = (y: Layer, key: string, own: Unit): Layer =>
    unit(y, [`${name}.${key}.conv`, `${name}.${key}.bn`], options, own);
  let y = firstKernel ? part(x, 'dw_start', { kernel: firstKernel, stride: kernel ? 1 : stride, isLinear: true }) : x;
  y = part(y, 'pw_exp', { channels: expanded(x, options) });
  if (kernel) y = part(y, 'dw_mid', { kernel, stride });
  return withShortcut(part(y, 'pw_proj', { channels, isLinear: true }), x, options);
};
