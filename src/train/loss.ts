import type { ProgramBuilder } from '../graph/builder.ts';
import { add, detach, type Expression, equal, exp, greater, log, multiply, subtract } from '../graph/expression.ts';
import type { Value } from '../graph/program.ts';

/** Sums over a batch, in which each sample counts as its weight says. */
export type Scores = Record<'loss' | 'top1' | 'top5', Value> & Record<string, Value>;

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

/** With auxiliary heads the loss is a weighted sum, and `loss1`, `loss2`… are its parts, the main head's last. */
export function scoreHeads(
  builder: ProgramBuilder,
  logits: Value,
  auxiliary: readonly { readonly logits: Value; readonly weight: number }[],
  labels: Value,
  weights: Value,
): Scores {
  const main = score(builder, logits, labels, weights);
  if (auxiliary.length === 0) return main;
  const losses = auxiliary.map((head) => score(builder, head.logits, labels, weights).loss);
  const sum = losses.reduce<Expression>(
    (total, loss, index) => add(total, multiply(loss, auxiliary[index]!.weight)),
    main.loss,
  );
  const parts = Object.fromEntries([...losses, main.loss].map((loss, index) => [`loss${index + 1}`, loss]));
  return { ...main, ...parts, loss: builder.map(sum) };
}
