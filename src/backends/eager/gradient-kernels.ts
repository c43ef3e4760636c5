// The kernels that some tfjs back end lacks or has wrong, which a platform may therefore replace.

import * as tf from '@tensorflow/tfjs-core';
import type { Pair, Shape, Window } from '../../graph/shape.ts';

export interface ConvolutionGradients {
  input(dy: tf.Tensor, filter: tf.Tensor, inputShape: Shape, stride: Pair): tf.Tensor;
  filter(dy: tf.Tensor, x: tf.Tensor, filterShape: Shape, stride: Pair): tf.Tensor;
}

/** Maps come padded, and end where their last window ends. */
export interface GradientKernels {
  readonly dense: ConvolutionGradients;
  /** Its filters are [height, width, channels, filters for each channel]. */
  readonly depthwise: ConvolutionGradients;
  maxPool(dy: tf.Tensor, x: tf.Tensor, y: tf.Tensor, window: Window): tf.Tensor;
}

/** tfjs exports no function for most gradients. */
function slideKernel(name: string, inputs: tf.NamedTensorMap, strides: Pair, attributes: object): tf.Tensor {
  const all = { strides: [...strides], dilations: [1, 1], pad: 'valid', dataFormat: 'NHWC', ...attributes };
  return tf.engine().runKernel<tf.Tensor>(name, inputs, all);
}

function stockGradients(ofInput: string, ofFilter: string): ConvolutionGradients {
  return {
    input: (dy, filter, inputShape, stride) => slideKernel(ofInput, { dy, filter }, stride, { inputShape }),
    filter: (dy, x, filterShape, stride) => slideKernel(ofFilter, { dy, x }, stride, { filterShape }),
  };
}

export const STOCK_KERNELS: GradientKernels = {
  dense: stockGradients(tf.Conv2DBackpropInput, tf.Conv2DBackpropFilter),
  depthwise: stockGradients(tf.DepthwiseConv2dNativeBackpropInput, tf.DepthwiseConv2dNativeBackpropFilter),
  maxPool: (dy, input, output, { kernel, stride }) =>
    slideKernel(tf.MaxPoolGrad, { dy, input, output }, stride, { filterSize: kernel }),
};
