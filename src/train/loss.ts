import type { ProgramBuilder } from '../graph/builder.ts';
import { add, detach, equal, exp, greater, log, multiply, subtract } from '../graph/expression.ts';
import type { Value } from '../graph/program.ts';

/** Sums over a batch, in which each sample counts as its weight says. */
export type Scores = Record<'loss' | 'top1' | 'top5', Value>;

/** Softmax cross-entropy and hits, from logits [batch, classes], labels [batch] and weights [batch]. */
export function score(builder: ProgramBuilder, logits: Value, labels: Value, weights: Value): Scores {
  builder.origin = 'loss';
  const [batch, classCount] = logits.shape as [number, number];
  const classes = builder.constant(Array.from({ length: classCount }, (_, index) => index));
  const label = builder.reshape(labels, [batch, 1]);
  const weight = builder.reshape(weights, [batch, 1]);

  const shifted = builder.map(subtract(logits, detach(builder.reduce('max', logits, [1])))); // [batch, classes]
  const truth = builder.reduce('sum', multiply(shifted, equal(classes, label)), [1]); // [batch, 1]
  const loss = subtract(log(builder.reduce('sum', exp(shifted), [1])), truth);

  // A tie goes to the lower class, as in a prediction, so a model that says nothing does not score.
  const isAhead = add(greater(shifted, truth), multiply(equal(shifted, truth), greater(label, classes)));
  const rank = builder.reduce('sum', isAhead, [1]);
  return {
    loss: builder.total(multiply(loss, weight)),
    top1: builder.total(multiply(greater(1, rank), weight)),
    top5: builder.total(multiply(greater(5, rank), weight)),
  };
}
