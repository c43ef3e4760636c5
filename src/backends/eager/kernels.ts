// The kernels that some tfjs back end lacks, has wrong or runs slowly, which a platform may therefore replace.

import * as tf from '@tensorflow/tfjs-core';
import type { Pair, Shape, Window } from '../../graph/shape.ts';

export interface ConvolutionKernels {
  forward(x: tf.Tensor, filter: tf.Tensor, stride: Pair): tf.Tensor;
  input(dy: tf.Tensor, filter: tf.Tensor, inputShape: Shape, stride: Pair): tf.Tensor;
  filter(dy: tf.Tensor, x: tf.Tensor, filterShape: Shape, stride: Pair): tf.Tensor;
}

/** Maps come padded, and end where their last window ends. */
export interface Kernels {
  readonly dense: ConvolutionKernels;
  /** Its filters are [height, width, channels, filters for each channel]. */
  readonly depthwise: ConvolutionKernels;
  /** Of [count, rows, inner] and [count, inner, columns]. */
  products(a: tf.Tensor, b: tf.Tensor): tf.Tensor;
  maxPoolGradient(dy: tf.Tensor, x: tf.Tensor, y: tf.Tensor, window: Window): tf.Tensor;
}

/** By name, because tfjs exports no function for most gradients. */
function slideKernel(name: string, inputs: tf.NamedTensorMap, strides: Pair, attributes: object): tf.Tensor {
  const all = { strides: [...strides], dilations: [1, 1], pad: 'valid', dataFormat: 'NHWC', ...attributes };
  return tf.engine().runKernel<tf.Tensor>(name, inputs, all);
}

function stockConvolution(name: string, ofInput: string, ofFilter: string): ConvolutionKernels {
  return {
    forward: (x, filter, stride) => slideKernel(name, { x, filter }, stride, {}),
    input: (dy, filter, inputShape, stride) => slideKernel(ofInput, { dy, filter }, stride, { inputShape }),
    filter: (dy, x, filterShape, stride) => slideKernel(ofFilter, { dy, x }, stride, { filterShape }),
  };
}

export const STOCK_KERNELS: Kernels = {
  dense: stockConvolution(tf.Conv2D, tf.Conv2DBackpropInput, tf.Conv2DBackpropFilter),
  depthwise: stockConvolution(
    tf.DepthwiseConv2dNative,
    tf.DepthwiseConv2dNativeBackpropInput,
    tf.DepthwiseConv2dNativeBackpropFilter,
  ),
  products: (a, b) => tf.matMul(a, b),
  maxPoolGradient: (dy, input, output, { kernel, stride }) =>
    slideKernel(tf.MaxPoolGrad, { dy, input, output }, stride, { filterSize: kernel }),
};
