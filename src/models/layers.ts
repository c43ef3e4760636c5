// Layer builders. Tensor names and defaults are PyTorch's.

import { add, divide, type Expression, greater, multiply, operatorsIn, relu } from '../graph/expression.ts';
import type { Value } from '../graph/program.ts';
import { type Pair, type Shape, sizeOf, type Window } from '../graph/shape.ts';
import { channelsOf, defineLayer, type Layer, type TensorSpec } from './layer.ts';
import { batchNorm } from './norms.ts';

export type Activation = (x: Expression) => Expression;

/** Turns a published channel count into a variant's. */
export type Width = (channels: number) => number;
export const FULL_WIDTH: Width = (channels) => channels;

export interface WindowOptions {
  readonly kernel: number | Pair;
  readonly stride?: number;
  /** Per side. By default, what keeps the size at stride 1. `same` is TensorFlow's, with any odd pixel at the end. */
  readonly padding?: number | 'same';
  /** Whether a last window that overhangs the map counts. */
  readonly ceil?: boolean;
}

export interface ConvOptions extends Omit<WindowOptions, 'ceil'> {
  readonly channels: number;
  readonly groups?: number;
  readonly bias?: boolean;
  readonly role?: 'filter' | 'matrix';
}

export interface ConvNormOptions extends ConvOptions {
  readonly epsilon?: number;
}

/** The pool of AlexNet's descendants, as Caffe and Chainer round it. */
export const CEIL_POOL: WindowOptions = { kernel: 3, stride: 2, padding: 0, ceil: true };

function windowOver(x: Layer, { kernel: given, stride = 1, padding, ceil = false }: WindowOptions): Window {
  const kernel: Pair = typeof given === 'number' ? [given, given] : given;
  const sides = (axis: 0 | 1): Pair => {
    if (padding === 'same') {
      const total = Math.max(0, kernel[axis] - (x.shape[axis]! % stride || stride));
      return [total >> 1, total - (total >> 1)];
    }
    const each = padding ?? Math.floor((kernel[axis] - 1) / 2);
    const travel = x.shape[axis]! + 2 * each - kernel[axis];
    return [each, ceil ? each + Math.ceil(travel / stride) * stride - travel : each];
  };
  return { kernel, stride: [stride, stride], padding: [...sides(0), ...sides(1)] };
}

function describe({ kernel, stride }: Window): string {
  return `${kernel.join('×')}${stride[0] > 1 ? `/${stride[0]}` : ''}`;
}

type Affine = Record<string, TensorSpec>;

function weightAndBias(weight: TensorSpec, biases: number | false): Affine {
  return biases === false ? { weight } : { weight, bias: { role: 'bias', shape: [biases] } };
}

function plusBias(product: Value, bias: Value | undefined): Expression {
  return bias ? add(product, bias) : product;
}

export function conv(x: Layer, name: string, options: ConvOptions): Layer {
  const { channels, groups = 1, bias = false, role = 'filter' } = options;
  const window = { ...windowOver(x, options), groups };
  const shape = [...window.kernel, channelsOf(x) / groups, channels];
  return defineLayer({
    name,
    kind: `conv ${describe(window)}${groups > 1 ? `, ${groups} groups` : ''}`,
    inputs: [x],
    tensors: weightAndBias({ role, shape, groups }, bias && channels),
    forward: ({ builder, inputs, tensors }) =>
      builder.map(plusBias(builder.conv(inputs[0], tensors.weight!, window), tensors.bias)),
  });
}

/** A convolution, its batch norm and, if given, an activation. */
export function convNorm(
  x: Layer,
  [convName, normName]: readonly [string, string],
  options: ConvNormOptions,
  activation?: Activation,
): Layer {
  const normalised = batchNorm(conv(x, convName, options), normName, options);
  return activation ? elementwise([normalised], activation) : normalised;
}

/** A convolution with a bias, and ReLU. */
export function convRelu(x: Layer, name: string, options: ConvOptions): Layer {
  return elementwise([conv(x, name, { ...options, bias: true })], relu);
}

export function normRelu(x: Layer, name: string, options?: { readonly epsilon?: number }): Layer {
  return elementwise([batchNorm(x, name, options)], relu);
}

/** Along the channels, at each place if there are several. */
export function linear(x: Layer, name: string, outputs: number, { bias = true } = {}): Layer {
  return defineLayer({
    name,
    kind: 'linear',
    inputs: [x],
    tensors: weightAndBias({ role: 'matrix', shape: [outputs, channelsOf(x)] }, bias && outputs),
    forward: ({ builder, inputs, tensors }) =>
      builder.map(plusBias(builder.matmul(inputs[0], tensors.weight!, false, true), tensors.bias)),
  });
}

/** The same with a 1×1 convolution's tensors. */
export function pointwise(x: Layer, name: string, outputs: number, { bias = true } = {}): Layer {
  const matrix = [channelsOf(x), outputs];
  return defineLayer({
    name,
    kind: 'conv 1×1',
    inputs: [x],
    tensors: weightAndBias({ role: 'filter', shape: [1, 1, ...matrix] }, bias && outputs),
    forward: ({ builder, inputs, tensors }) =>
      builder.map(plusBias(builder.matmul(inputs[0], builder.reshape(tensors.weight!, matrix)), tensors.bias)),
  });
}

/** Touvron et al.'s LayerScale: a learned factor for each channel. */
export function layerScale(x: Layer, name: string, initial: number): Layer {
  return defineLayer({
    name,
    kind: 'layer scale',
    inputs: [x],
    tensors: { gamma: { role: 'scale', shape: [channelsOf(x)], initial } },
    forward: ({ builder, inputs, tensors }) => builder.map(multiply(inputs[0], tensors.gamma)),
  });
}

/**
 * A fully connected layer over a whole map, which leaves a 1×1 map. Its weight is a filter as large as the map, so in
 * a file it has the bytes of a matrix over a channels-first flattening, with nothing transposed at each step.
 */
export function mapLinear(x: Layer, name: string, outputs: number, { bias = true } = {}): Layer {
  const size = sizeOf(x.shape);
  return defineLayer({
    name,
    kind: 'linear',
    inputs: [x],
    tensors: weightAndBias({ role: 'matrix', shape: [...x.shape, outputs] }, bias && outputs),
    forward({ builder, inputs: [input], tensors }) {
      const batch = input.shape[0]!;
      const matrix = builder.reshape(tensors.weight!, [size, outputs]);
      const product = builder.matmul(builder.reshape(input, [batch, size]), matrix);
      return builder.reshape(builder.map(plusBias(product, tensors.bias)), [batch, 1, 1, outputs]);
    },
  });
}

export function elementwise(inputs: readonly Layer[], combine: (...values: Expression[]) => Expression): Layer {
  return defineLayer({
    kind: operatorsIn(combine(...inputs.map(() => 0))).join(', '),
    inputs,
    forward: (context) => context.builder.map(combine(...context.inputs)),
  });
}

export function reshaped(x: Layer, shape: Shape): Layer {
  return defineLayer({
    kind: 'reshape',
    inputs: [x],
    forward: ({ builder, inputs: [input] }) => builder.reshape(input, [input.shape[0]!, ...shape]),
  });
}

export function concat(inputs: readonly Layer[]): Layer {
  return defineLayer({ kind: 'concat', inputs, forward: (context) => context.builder.concat(context.inputs) });
}

function pool(operation: 'maxPool' | 'averagePool'): (x: Layer, name: string, options: WindowOptions) => Layer {
  return (x, name, options) => {
    const window = windowOver(x, options);
    return defineLayer({
      name,
      kind: `${operation.replace('Pool', ' pool')} ${describe(window)}`,
      inputs: [x],
      forward: ({ builder, inputs }) => builder.pool(operation, inputs[0], window),
    });
  };
}

export const maxPool: ReturnType<typeof pool> = pool('maxPool');
export const averagePool: ReturnType<typeof pool> = pool('averagePool');

/** Each channel's mean over all places: as a vector, or with `keepAxes` as a 1×1 map. */
export function meanOverMap(x: Layer, name: string, { keepAxes = false } = {}): Layer {
  return defineLayer({
    name,
    kind: 'mean over the map',
    inputs: [x],
    forward({ builder, inputs: [input] }) {
      const sums = builder.reduce('sum', input, [...input.shape.keys()].slice(1, -1));
      const shaped = keepAxes ? sums : builder.reshape(sums, [input.shape[0]!, channelsOf(x)]);
      return builder.map(divide(shaped, sizeOf(x.shape) / channelsOf(x)));
    },
  });
}

/** 0 for the share `rate` of `uniform` values, and for the others what keeps the mean at 1. */
export function dropMask(uniform: Value, rate: number): Expression {
  return divide(greater(uniform, rate), 1 - rate);
}

export function dropout(x: Layer, rate: number): Layer {
  return defineLayer({
    kind: `dropout ${rate}`,
    inputs: [x],
    forward({ builder, inputs: [input], training, uniform }) {
      if (!training || rate === 0) return input;
      const mask = builder.map(dropMask(uniform(input.shape), rate));
      return builder.map(multiply(input, mask));
    },
  });
}
