// What cross-validation said of each training image, kept with weights that were then fitted on all of them.

import { z } from 'zod';

/** An image's content id, some of its classes, and their logits. The other classes share the logit that comes last. */
export const outOfFoldSchema = z.array(z.tuple([z.number(), z.array(z.number().int().min(0)), z.array(z.number())]));

export type OutOfFold = z.infer<typeof outOfFoldSchema>;

const DIGITS = 4;
/** Its exponential is nothing beside 1, and JSON has no infinity. */
const LEAST_LOGIT = -700;

/** The probabilities of the classes in `kept` stay as they are. */
export function compactLogits(
  id: number,
  logits: Float32Array,
  kept: readonly number[],
  isSoftmax: boolean,
): OutOfFold[number] {
  const most = isSoftmax ? logits.reduce((a, b) => Math.max(a, b)) : 0;
  const rest = logits.reduce((sum, logit, at) => (kept.includes(at) ? sum : sum + Math.exp(logit - most)), 0);
  const shared = Math.max(LEAST_LOGIT, Math.log(rest / Math.max(1, logits.length - kept.length)));
  return [id, [...kept], [...kept.map((at) => logits[at]! - most), shared].map((each) => Number(each.toFixed(DIGITS)))];
}

export function expandLogits([, kept, values]: OutOfFold[number], classes: number): Float32Array {
  const logits = new Float32Array(classes).fill(values.at(-1) ?? 0);
  for (const [at, label] of kept.entries()) logits[label] = values[at] ?? 0;
  return logits;
}
