// tfjs has kernels only for batch norm with given statistics.

import * as tf from '@tensorflow/tfjs-core';
import { mapAxes } from '../../graph/shape.ts';

/** Each image first: wasm adds in sequence, and one long sum would lose digits. */
function channelSums(x: tf.Tensor): tf.Tensor {
  const { batch, channels } = mapAxes(x.shape);
  return tf.sum(tf.sum(tf.reshape(x, [batch, -1, channels]), 1), 0);
}

function inverseDeviation(variance: tf.Tensor, epsilon: number): tf.Tensor {
  return tf.div(1, tf.sqrt(tf.add(variance, epsilon)));
}

export function batchNorm(inputs: readonly tf.Tensor[], epsilon: number): tf.Tensor[] {
  const [x, scale, shift] = inputs as [tf.Tensor, tf.Tensor, tf.Tensor];
  const count = x.size / scale.size;
  const mean = tf.div(channelSums(x), count);
  const centred = tf.sub(x, mean);
  const variance = tf.tidy(() => tf.div(channelSums(tf.mul(centred, centred)), count));
  return [tf.add(tf.mul(centred, tf.mul(scale, inverseDeviation(variance, epsilon))), shift), mean, variance];
}

export function batchNormGradient(inputs: readonly tf.Tensor[], epsilon: number): tf.Tensor[] {
  const [dy, x, scale, mean, variance] = inputs as [tf.Tensor, tf.Tensor, tf.Tensor, tf.Tensor, tf.Tensor];
  const count = x.size / scale.size;
  const inverse = inverseDeviation(variance, epsilon);
  const normalised = tf.tidy(() => tf.mul(tf.sub(x, mean), inverse));
  const dshift = channelSums(dy);
  const dscale = tf.tidy(() => channelSums(tf.mul(dy, normalised)));
  const explained = tf.tidy(() => tf.add(tf.mul(normalised, tf.div(dscale, count)), tf.div(dshift, count)));
  return [tf.mul(tf.sub(dy, explained), tf.mul(scale, inverse)), dscale, dshift];
}
