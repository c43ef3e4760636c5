// Convolution and pooling. No two tfjs back ends take the same kinds of padding, so maps are padded beforehand.

import * as tf from '@tensorflow/tfjs-core';
import { type Convolution, suitsDepthwiseKernels } from '../../graph/program.ts';
import { coveredShape, mapAxes, type Shape, sameShape, sizeOf, type Window } from '../../graph/shape.ts';
import { nanAsInfinity, reshape, stretch } from './elementwise.ts';
import type { Kernels } from './kernels.ts';

/** A map of this shape in which x starts at (top, left): padded where x falls short, cut where it sticks out. */
function place(x: tf.Tensor, shape: Shape, top: number, left: number, fill = 0): tf.Tensor {
  const offsets = [0, top, left, 0];
  const amounts = offsets.map((offset, axis): [number, number] => [
    Math.max(0, offset),
    Math.max(0, shape[axis]! - offset - x.shape[axis]!),
  ]);
  const padded = amounts.flat().some(Boolean) ? tf.pad(x, amounts, fill) : x;
  const start = offsets.map((offset) => Math.max(0, -offset));
  return sameShape(padded.shape, shape) ? padded : tf.slice(padded, start, [...shape]);
}

function cover(x: tf.Tensor, window: Window, fill = 0): tf.Tensor4D {
  return place(x, coveredShape(x.shape, window), window.padding[0], window.padding[2], fill) as tf.Tensor4D;
}

/** Undoes `cover` for a gradient. */
function uncover(dx: tf.Tensor, input: Shape, { padding }: Window): tf.Tensor {
  return place(dx, input, -padding[0], -padding[2]);
}

type Binary = (a: tf.Tensor, b: tf.Tensor) => tf.Tensor;

/** A convolution of one geometry, with its two gradients. Each takes what its operation does. */
interface Convolver {
  readonly forward: Binary;
  readonly inputGradient: Binary;
  readonly filterGradient: Binary;
}

export function convolver(kernels: Kernels, input: Shape, filter: Shape, window: Convolution): Convolver {
  const { groups, stride } = window;
  const { channels } = mapAxes(input);
  const isDepthwise = suitsDepthwiseKernels(input, window);
  const kernel = isDepthwise ? kernels.depthwise : kernels.dense;

  // tfjs has no grouped convolution: each group is one of its own.
  const parts = isDepthwise ? 1 : groups;
  const inParts =
    (compute: Binary): Binary =>
    (a, b) => {
      if (parts === 1) return compute(a, b);
      const partsOfB = tf.split(b, parts, 3);
      const results = tf.split(a, parts, 3).map((part, index) => tf.tidy(() => compute(part, partsOfB[index]!)));
      return tf.concat(results, 3);
    };
  const partInput = coveredShape(input, window).with(3, channels / parts);
  const partFilter = [...window.kernel, channels / parts, filter[3]! / groups];

  const forward = inParts((x, weights) => kernel.forward(x, reshape(weights, partFilter), stride));
  const ofInput = inParts((dy, weights) => kernel.input(dy, reshape(weights, partFilter), partInput, stride));
  const ofFilter = inParts((dy, x) => kernel.filter(dy, x, partFilter, stride));
  return {
    forward: (x, weights) => forward(cover(x, window), weights),
    inputGradient: (dy, weights) => uncover(ofInput(dy, weights), input, window),
    filterGradient: (dy, x) => reshape(ofFilter(dy, cover(x, window)), filter),
  };
}

/** An average is a depthwise convolution with even weights, in which padding counts. */
export function averager(
  kernels: Kernels,
  input: Shape,
  window: Window,
): Record<'forward' | 'gradient', (map: tf.Tensor) => tf.Tensor> {
  const { channels } = mapAxes(input);
  const filter = stretch(1 / sizeOf(window.kernel), [...window.kernel, 1, channels]);
  const { forward, inputGradient } = convolver(kernels, input, filter.shape, { ...window, groups: channels });
  return { forward: (x) => forward(x, filter), gradient: (dy) => inputGradient(dy, filter) };
}

export function maxPool(x: tf.Tensor, window: Window): tf.Tensor {
  return tf.maxPool(cover(nanAsInfinity(x), window, -Infinity), [...window.kernel], [...window.stride], 'valid');
}

export function maxPoolGradient(
  kernels: Kernels,
  dy: tf.Tensor,
  x: tf.Tensor,
  y: tf.Tensor,
  window: Window,
): tf.Tensor {
  return uncover(kernels.maxPoolGradient(dy, cover(x, window, -Infinity), y, window), x.shape, window);
}
