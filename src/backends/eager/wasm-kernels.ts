// Gradients for tfjs-backend-wasm, which has none for a filter or a depthwise convolution, and whose others are plain
// loops. The dense ones become its fast matrix product; the rest is little arithmetic, done in place on its heap.

import type { BackendWasm } from '@tensorflow/tfjs-backend-wasm';
import * as tf from '@tensorflow/tfjs-core';
import { mapAxes, type Pair, type Shape, sizeOf } from '../../graph/shape.ts';
import { stretch } from './elementwise.ts';
import { type ConvolutionKernels, type Kernels, STOCK_KERNELS } from './kernels.ts';

/** Windows in one matrix product. This bounds its memory, and keeps a long sum accurate. */
const CHUNK = 512;

/** A tensor's own memory. The next allocation may move it. */
function heap(tensor: tf.Tensor): Float32Array {
  return (tf.backend() as BackendWasm).typedArrayFromHeap(tensor) as Float32Array;
}

/** Where each window starts in a map, and where each of a window's pixels is from its start. */
function locateWindows(input: Shape, kernel: Shape, stride: Pair): { starts: Int32Array; taps: Int32Array } {
  const { batch, height, width, channels } = mapAxes(input);
  const [rows, columns] = kernel as Pair;
  const starts: number[] = [];
  for (let n = 0; n < batch; n++) {
    for (let y = 0; y + rows <= height; y += stride[0]) {
      for (let x = 0; x + columns <= width; x += stride[1]) starts.push(((n * height + y) * width + x) * channels);
    }
  }
  const taps = new Int32Array(rows * columns).map(
    (_, i) => (Math.floor(i / columns) * width + (i % columns)) * channels,
  );
  return { starts: Int32Array.from(starts), taps };
}

/** Calls `visit` with each chunk of the windows' starts, and a matrix of its rows of dy. */
function inChunks(starts: Int32Array, dy: tf.Tensor, visit: (starts: Int32Array, rows: tf.Tensor) => void): void {
  const { channels } = mapAxes(dy.shape);
  for (let first = 0; first < starts.length; first += CHUNK) {
    tf.tidy(() => {
      const chunk = starts.subarray(first, first + CHUNK);
      // tfjs's `slice` would copy all of dy each time.
      const rows = stretch(0, [chunk.length, channels]);
      heap(rows).set(heap(dy).subarray(first * channels, (first + chunk.length) * channels));
      visit(chunk, rows);
    });
  }
}

function addInto(target: Float32Array, start: number, source: Float32Array, from: number, count: number): void {
  for (let i = 0; i < count; i++) target[start + i]! += source[from + i]!;
}

const dense: ConvolutionKernels = {
  forward: STOCK_KERNELS.dense.forward,

  input(dy, filter, inputShape, stride) {
    const { starts, taps } = locateWindows(inputShape, filter.shape, stride);
    const { channels } = mapAxes(inputShape);
    const weights = tf.transpose(tf.reshape(filter, [taps.length * channels, -1]));
    const dx = stretch(0, inputShape);
    inChunks(starts, dy, (chunk, rows) => {
      const [patches, target] = [heap(tf.matMul(rows, weights)), heap(dx)];
      let from = 0;
      for (const start of chunk) {
        for (const tap of taps) {
          addInto(target, start + tap, patches, from, channels);
          from += channels;
        }
      }
    });
    return dx;
  },

  filter(dy, x, filterShape, stride) {
    const { starts, taps } = locateWindows(x.shape, filterShape, stride);
    const { channels } = mapAxes(x.shape);
    const dfilter = stretch(0, filterShape);
    inChunks(starts, dy, (chunk, rows) => {
      const patches = stretch(0, [taps.length * channels, chunk.length]);
      const [source, target] = [heap(x), heap(patches)];
      let to = 0;
      for (const tap of taps) {
        for (let offset = tap; offset < tap + channels; offset++) {
          for (let i = 0; i < chunk.length; i++) target[to++] = source[chunk[i]! + offset]!;
        }
      }
      const part = heap(tf.matMul(patches, rows));
      addInto(heap(dfilter), 0, part, 0, part.length);
    });
    return dfilter;
  },
};

/** For each of a depthwise filter's weights, where in a window the value that it multiplies is. */
function weightOffsets(taps: Int32Array, filter: Shape): Int32Array {
  const multiplier = filter[3]!;
  const outputs = filter[2]! * multiplier;
  return new Int32Array(sizeOf(filter)).map(
    (_, i) => taps[Math.floor(i / outputs)]! + Math.floor((i % outputs) / multiplier),
  );
}

const depthwise: ConvolutionKernels = {
  forward: STOCK_KERNELS.depthwise.forward,

  input(dy, filter, inputShape, stride) {
    const { starts, taps } = locateWindows(inputShape, filter.shape, stride);
    const offsets = weightOffsets(taps, filter.shape);
    const { channels } = mapAxes(dy.shape);
    const dx = stretch(0, inputShape);
    const [target, upstream, weights] = [heap(dx), heap(dy), heap(filter)];
    for (let window = 0; window < starts.length; window++) {
      const [start, row] = [starts[window]!, window * channels];
      for (let first = 0; first < offsets.length; first += channels) {
        for (let c = 0; c < channels; c++)
          target[start + offsets[first + c]!]! += upstream[row + c]! * weights[first + c]!;
      }
    }
    return dx;
  },

  filter(dy, x, filterShape, stride) {
    const { starts, taps } = locateWindows(x.shape, filterShape, stride);
    const offsets = weightOffsets(taps, filterShape);
    const { channels } = mapAxes(dy.shape);
    const sums = new Float64Array(offsets.length);
    const [source, upstream] = [heap(x), heap(dy)];
    for (let window = 0; window < starts.length; window++) {
      const [start, row] = [starts[window]!, window * channels];
      for (let first = 0; first < offsets.length; first += channels) {
        for (let c = 0; c < channels; c++)
          sums[first + c]! += upstream[row + c]! * source[start + offsets[first + c]!]!;
      }
    }
    return tf.tensor(new Float32Array(sums), [...filterShape]);
  },
};

export const WASM_KERNELS: Kernels = {
  dense,
  depthwise,
  // Several products at once would get a plain loop, and one gets XNNPACK.
  products(a, b) {
    const [count, rows] = a.shape as [number, number];
    if (count === 1) return tf.matMul(a, b);
    const matrix = (x: tf.Tensor, index: number): tf.Tensor => {
      const one = stretch(0, x.shape.slice(1));
      heap(one).set(heap(x).subarray(index * one.size, (index + 1) * one.size));
      return one;
    };
    const result = stretch(0, [count, rows, b.shape[2]!]);
    for (let index = 0; index < count; index++) {
      tf.tidy(() => {
        const one = tf.matMul(matrix(a, index), matrix(b, index));
        heap(result).set(heap(one), index * one.size);
      });
    }
    return result;
  },
  maxPoolGradient(dy, x, _, { kernel, stride }) {
    const { starts, taps } = locateWindows(x.shape, kernel, stride);
    const { channels } = mapAxes(x.shape);
    const dx = stretch(0, x.shape);
    const [target, source, upstream] = [heap(dx), heap(x), heap(dy)];
    let from = 0;
    for (const start of starts) {
      for (let corner = start; corner < start + channels; corner++) {
        let best = corner;
        for (let i = 1; i < taps.length; i++) if (source[corner + taps[i]!]! > source[best]!) best = corner + taps[i]!;
        target[best]! += upstream[from++]!;
      }
    }
    return dx;
  },
};
