// Layer builders. Tensor names and defaults are PyTorch's.

import { UserError } from '../errors.ts';
import { add, blend, divide, type Expression, greater, multiply, sqrt, subtract } from '../graph/expression.ts';
import { sizeOf, type Window } from '../graph/shape.ts';
import { defineLayer, type Layer } from './layer.ts';

export type Activation = (x: Expression) => Expression;

interface WindowOptions {
  readonly kernel: number;
  readonly stride?: number;
  /** Per side. By default, what keeps the size at stride 1. */
  readonly padding?: number;
}

export interface ConvOptions extends WindowOptions {
  readonly channels: number;
  readonly groups?: number;
}

function squareWindow({ kernel, stride = 1, padding = Math.floor((kernel - 1) / 2) }: WindowOptions): Window {
  return { kernel: [kernel, kernel], stride: [stride, stride], padding: [padding, padding, padding, padding] };
}

export function channelsOf(layer: Layer): number {
  return layer.shape.at(-1)!;
}

export function conv(x: Layer, name: string, options: ConvOptions): Layer {
  const { channels, groups = 1 } = options;
  const window = { ...squareWindow(options), groups };
  return defineLayer({
    name,
    inputs: [x],
    tensors: { weight: { role: 'filter', shape: [...window.kernel, channelsOf(x) / groups, channels], groups } },
    forward: ({ builder, inputs, tensors }) => builder.conv(inputs[0], tensors.weight, window),
  });
}

export function batchNorm(x: Layer, name: string, { epsilon = 1e-5, momentum = 0.1 } = {}): Layer {
  const shape = [channelsOf(x)];
  return defineLayer({
    name,
    inputs: [x],
    tensors: {
      weight: { role: 'scale', shape },
      bias: { role: 'shift', shape },
      running_mean: { role: 'mean', shape },
      running_var: { role: 'variance', shape },
    },
    forward({ builder, inputs: [input], tensors, training, update }) {
      if (!training) {
        const scale = builder.map(divide(tensors.weight, sqrt(add(tensors.running_var, epsilon))));
        const shift = builder.map(subtract(tensors.bias, multiply(tensors.running_mean, scale)));
        return builder.map(add(multiply(input, scale), shift));
      }
      const count = sizeOf(input.shape) / channelsOf(x);
      if (count < 2) {
        throw new UserError(`Batch norm ${name} would see one value per channel. Use a larger --batch-size or --size.`);
      }
      const { y, mean, variance } = builder.batchNorm(input, tensors.weight, tensors.bias, epsilon);
      update('running_mean', blend(tensors.running_mean, mean, momentum));
      update('running_var', blend(tensors.running_var, multiply(variance, count / (count - 1)), momentum));
      return y;
    },
  });
}

/** A convolution, its batch norm and, if given, an activation. */
export function convNorm(
  x: Layer,
  [convName, normName]: readonly [string, string],
  options: ConvOptions,
  activation?: Activation,
): Layer {
  const normalised = batchNorm(conv(x, convName, options), normName);
  return activation ? elementwise([normalised], activation) : normalised;
}

export function elementwise(inputs: readonly Layer[], combine: (...values: Expression[]) => Expression): Layer {
  return defineLayer({ inputs, forward: (context) => context.builder.map(combine(...context.inputs)) });
}

export function maxPool(x: Layer, name: string, options: WindowOptions): Layer {
  return defineLayer({
    name,
    inputs: [x],
    forward: ({ builder, inputs }) => builder.pool('maxPool', inputs[0], squareWindow(options)),
  });
}

function globalAveragePool(x: Layer, name: string): Layer {
  return defineLayer({
    name,
    inputs: [x],
    forward({ builder, inputs: [input] }) {
      const sums = builder.reshape(builder.reduce('sum', input, [1, 2]), [input.shape[0]!, channelsOf(x)]);
      return builder.map(divide(sums, sizeOf(x.shape) / channelsOf(x)));
    },
  });
}

export function dropout(x: Layer, rate: number): Layer {
  return defineLayer({
    inputs: [x],
    forward({ builder, inputs: [input], training, uniform }) {
      if (!training || rate === 0) return input;
      const mask = builder.map(divide(greater(uniform(input.shape), rate), 1 - rate));
      return builder.map(multiply(input, mask));
    },
  });
}

export function linear(x: Layer, name: string, outputs: number): Layer {
  return defineLayer({
    name,
    inputs: [x],
    tensors: { weight: { role: 'matrix', shape: [outputs, channelsOf(x)] }, bias: { role: 'bias', shape: [outputs] } },
    forward: ({ builder, inputs, tensors }) =>
      builder.map(add(builder.matmul(inputs[0], tensors.weight, false, true), tensors.bias)),
  });
}

export const GLOBAL_POOL = 'global_pool';

/** Pooling, dropout and the layer that gives the logits. */
export function classifier(x: Layer, name: string, head: { classes: number; dropout: number }): Layer {
  return linear(dropout(globalAveragePool(x, GLOBAL_POOL), head.dropout), name, head.classes);
}
