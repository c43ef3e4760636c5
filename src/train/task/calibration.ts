// Temperature scaling: Guo et al., "On Calibration of Modern Neural Networks".

import type { Labelled } from '../../data/dataset.ts';

/** What a model said of an image that it was not trained on. */
export interface HeldOut extends Labelled {
  readonly logits: Float32Array;
  /** How much it counts. By default, 1. */
  readonly weight?: number;
}

const TEMPERATURES = { least: 0.02, most: 50 };
const MOST_ITERATIONS = 30;
const CLOSE_ENOUGH = 1e-3;

type WithSlopes = [loss: number, first: number, second: number];

export const sigmoid = (logit: number): number => 1 / (1 + Math.exp(-logit));

/** The mean over the classes. */
function scaledBinaryLoss(logits: Float32Array, labels: readonly number[], scale: number, doubt: number): WithSlopes {
  let [loss, first, second] = [0, 0, 0];
  for (let at = 0; at < logits.length; at++) {
    const [logit, target] = [logits[at]!, labels.includes(at) ? 1 - doubt : doubt];
    const probability = sigmoid(scale * logit);
    loss += Math.max(0, scale * logit) + Math.log1p(Math.exp(-Math.abs(scale * logit))) - scale * logit * target;
    first += (probability - target) * logit;
    second += probability * (1 - probability) * logit * logit;
  }
  return [loss / logits.length, first / logits.length, second / logits.length];
}

/**
 * The cross-entropy of `scale` times the logits, with its two derivatives by the scale. The other classes share
 * `doubt` of the target.
 */
export function scaledLoss({ logits, label, labels }: HeldOut, scale: number, doubt = 0): WithSlopes {
  if (labels) return scaledBinaryLoss(logits, labels, scale, doubt);
  let [most, total, sum, first, second] = [-Infinity, 0, 0, 0, 0];
  for (let at = 0; at < logits.length; at++) most = Math.max(most, logits[at]!);
  for (let at = 0; at < logits.length; at++) {
    const logit = logits[at]! - most;
    const power = Math.exp(scale * logit);
    total += logit;
    sum += power;
    first += power * logit;
    second += power * logit * logit;
  }
  const own = logits[label]! - most;
  const target = (1 - doubt) * own + (doubt * (total - own)) / Math.max(1, logits.length - 1);
  return [Math.log(sum) - scale * target, first / sum - target, second / sum - (first / sum) ** 2];
}

/** Platt's: so many right answers in a row still leave this chance of a wrong one. Without it, they would mean certainty. */
export const doubtAfter = (count: number): number => 1 / (count + 2);

/** What to divide the logits by, for the least cross-entropy. */
export function fitTemperature(images: readonly HeldOut[]): number {
  let [low, high, scale] = [1 / TEMPERATURES.most, 1 / TEMPERATURES.least, 1];
  for (let iteration = 0; iteration < MOST_ITERATIONS; iteration++) {
    let [slope, curvature] = [0, 0];
    for (const image of images) {
      const [, first, second] = scaledLoss(image, scale, doubtAfter(images.length));
      slope += (image.weight ?? 1) * first;
      curvature += (image.weight ?? 1) * second;
    }
    if (slope === 0) break;
    [low, high] = slope > 0 ? [low, scale] : [scale, high];
    // Newton's method, where it stays within what is known.
    const [before, guess] = [scale, scale - slope / curvature];
    scale = guess > low && guess < high ? guess : Math.sqrt(low * high);
    if (Math.abs(scale / before - 1) < CLOSE_ENOUGH) break;
  }
  return 1 / scale;
}

export function dividedBy(values: Float32Array, temperature: number): Float32Array {
  return values.map((value) => value / temperature);
}
