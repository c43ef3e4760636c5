// What a classifier says of each image of a batch.

import type { Tensors } from '../backends/backend.ts';
import type { Prototypes } from '../checkpoint/checkpoint.ts';
import type { Batch } from '../data/batches/batches.ts';
import { placesWhere } from '../data/holdout/identity.ts';
import { rowAt } from '../train/metrics.ts';
import { type Novelty, noveltyBy } from '../train/task/novelty.ts';
import type { Guess, Task } from '../train/task/task.ts';

export interface Answer extends Partial<Novelty> {
  /** Best first. */
  readonly guesses: readonly Guess[];
  /** Multi-label: all the classes that reach their thresholds, best first. */
  readonly present?: readonly number[];
}

export type Answerer = (
  batch: Pick<Batch, 'weights'>,
  outputs: Tensors,
  top?: number,
) => (Answer & { readonly place: number })[];

export function answerFrom({ topClasses, thresholds }: Task, logits: Float32Array, top?: number): Answer {
  const present = thresholds && topClasses(logits).flatMap(({ index, isPresent }) => (isPresent ? index : []));
  return { guesses: topClasses(logits, top), ...(present && { present }) };
}

/** It passes over the images that could not be read. */
export function answererOf(task: Task, prototypes?: Prototypes): Answerer {
  const noveltyOf = prototypes && noveltyBy(prototypes);
  return (batch, { logits, headInput }, top) =>
    placesWhere(batch.weights.length, (place) => batch.weights[place]! > 0).map((place) => ({
      place,
      ...answerFrom(task, rowAt(logits!, place, batch), top),
      ...(headInput && noveltyOf?.(rowAt(headInput, place, batch))),
    }));
}
