// Layers that normalise.

import { add, blend, divide, greater, multiply, power, sqrt, subtract } from '../graph/expression.ts';
import { sizeOf } from '../graph/shape.ts';
import { UserError } from '../util/errors.ts';
import { option, say } from '../util/wording.ts';
import { channelsOf, defineLayer, type Layer, type TensorSpec } from './layer.ts';

/** Chainer's batch norm differs from the others' in this alone. */
export const CHAINER_EPSILON = 2e-5;

interface NormOptions {
  readonly epsilon?: number;
  /** False leaves out the learned scale and shift. */
  readonly affine?: boolean;
}

export function batchNorm(x: Layer, name: string, { epsilon = 1e-5, affine = true }: NormOptions = {}): Layer {
  const shape = [channelsOf(x)];
  const learned: Record<string, TensorSpec> = affine
    ? { weight: { role: 'scale', shape }, bias: { role: 'shift', shape } }
    : {};
  return defineLayer<string>({
    name,
    kind: 'batch norm',
    inputs: [x],
    tensors: { ...learned, running_mean: { role: 'mean', shape }, running_var: { role: 'variance', shape } },
    forward({ builder, inputs: [input], tensors, training, momentum, update }) {
      const { weight = builder.map(1, shape), bias = builder.map(0, shape) } = tensors;
      const [runningMean, runningVariance] = [tensors.running_mean!, tensors.running_var!];
      if (!training) {
        const scale = builder.map(divide(weight, sqrt(add(runningVariance, epsilon))));
        const shift = builder.map(subtract(bias, multiply(runningMean, scale)));
        return builder.map(add(multiply(input, scale), shift));
      }
      const count = sizeOf(input.shape) / channelsOf(x);
      if (count < 2) {
        throw new UserError(
          'invalid-option',
          say`Batch norm ${name} would see one value per channel. Use a larger ${option('batchSize')} or ${option('size')}.`,
        );
      }
      const { y, mean, variance } = builder.batchNorm(input, weight, bias, epsilon);
      update('running_mean', blend(runningMean, mean, momentum));
      update('running_var', blend(runningVariance, multiply(variance, count / (count - 1)), momentum));
      return y;
    },
  });
}

/** Over each place's channels. */
export function layerNorm(x: Layer, name: string, epsilon: number): Layer {
  const shape = [channelsOf(x)];
  return defineLayer({
    name,
    kind: 'layer norm',
    inputs: [x],
    tensors: { weight: { role: 'scale', shape }, bias: { role: 'shift', shape } },
    forward: ({ builder, inputs, tensors }) =>
      builder.composite({ name: 'layerNorm', epsilon }, [inputs[0], tensors.weight, tensors.bias]),
  });
}

/** Under the root, it gives a channel that is zero everywhere a gradient of 0, as PyTorch's norm does. */
const TINY = 1e-30;

/** ConvNeXt V2's: each channel grows with its length over the map, beside the other channels'. */
export function globalResponseNorm(x: Layer, name: string): Layer {
  const shape = [channelsOf(x)];
  return defineLayer({
    name,
    kind: 'global response norm',
    inputs: [x],
    tensors: { weight: { role: 'scale', shape, initial: 0 }, bias: { role: 'shift', shape } },
    forward({ builder, inputs: [input], tensors: { weight, bias } }) {
      const lengths = builder.map(sqrt(add(builder.reduce('sum', power(input, 2), [1, 2]), TINY)));
      const mean = divide(builder.reduce('sum', lengths, [3]), shape[0]!);
      const gain = builder.map(add(multiply(divide(lengths, add(mean, 1e-6)), weight), 1));
      return builder.map(add(multiply(input, gain), bias));
    },
  });
}

/** AlexNet's, as Chainer has them: `alpha` is not divided by the number of channels. */
const RESPONSE = { channels: 5, offset: 2, alpha: 1e-4, beta: 0.75 };

/**
 * Local response norm. The sum over neighbouring channels is a product with a band matrix, which every back end has a
 * fast kernel and a gradient for.
 */
export function responseNorm(x: Layer): Layer {
  const channels = channelsOf(x);
  return defineLayer({
    kind: 'response norm',
    inputs: [x],
    forward({ builder, inputs: [input] }) {
      const columns = builder.constant(Array.from({ length: channels }, (_, index) => index));
      const distance = subtract(builder.reshape(columns, [channels, 1]), columns);
      const band = builder.map(greater((RESPONSE.channels / 2) ** 2, multiply(distance, distance)));
      // Scaled before it is stored, since a square could pass what 16 bits hold.
      const squares = builder.map(multiply(multiply(input, RESPONSE.alpha), input));
      const rows = builder.reshape(squares, [sizeOf(input.shape) / channels, channels]);
      const sums = builder.reshape(builder.matmul(rows, band), input.shape);
      return builder.map(multiply(input, power(add(sums, RESPONSE.offset), -RESPONSE.beta)));
    },
  });
}
