import type { ProgramBuilder } from '../../graph/builder.ts';
import {
  add,
  detach,
  type Expression,
  equal,
  exp,
  greater,
  log,
  multiply,
  relu,
  subtract,
} from '../../graph/expression.ts';
import type { Value } from '../../graph/program.ts';
import type { Settings } from '../../settings/settings.ts';

/** Sums over a batch, in which each sample counts as its weight says. */
export type Scores = Record<'loss' | 'top1' | 'top5', Value> & Record<string, Value>;

/** What training minimises. Evaluation has none of it, so that its loss is plain cross-entropy for every recipe. */
export interface Objective
  extends Partial<
    Pick<Settings, 'loss' | 'labelSmoothing' | 'targetThreshold' | 'teacherWeight' | 'teacherTemperature'>
  > {
  /** The teacher's probabilities at that temperature, [batch, classes]. */
  readonly soft?: Value;
  /** One for each class. */
  readonly lossWeights?: readonly number[];
  mixTargets?(own: Value): Value;
}

/** As timm's, it is a mean over the classes. A class's weight is that of its own images alone, PyTorch's `pos_weight`. */
function binaryLoss(
  builder: ProgramBuilder,
  logits: Value,
  targets: Expression,
  weighted: (x: Expression) => Expression,
): Expression {
  // Whatever `top` is, the sum is the same; this keeps both powers below 1.
  const top = builder.map(detach(relu(logits)));
  const ifAbsent = builder.map(add(top, log(add(exp(subtract(0, top)), exp(subtract(logits, top))))));
  const parts = add(multiply(weighted(targets), subtract(ifAbsent, logits)), multiply(subtract(1, targets), ifAbsent));
  const sum = builder.reduce('sum', parts, [1]);
  return multiply(sum, 1 / logits.shape[1]!);
}

const weightedBy =
  (builder: ProgramBuilder, lossWeights?: readonly number[]) =>
  (x: Expression): Expression =>
    lossWeights ? multiply(x, builder.constant(lossWeights)) : x;

/** An image is a hit if one of its classes is among the top ones or, having none, if no logit is positive. */
function scoreTargets(
  builder: ProgramBuilder,
  logits: Value,
  own: Value,
  weights: Value,
  objective: Objective,
): Scores {
  const { labelSmoothing = 0, targetThreshold = null, lossWeights, mixTargets } = objective;
  const weight = builder.reshape(weights, [logits.shape[0]!, 1]);
  const smoothed = add(multiply(mixTargets?.(own) ?? own, 1 - labelSmoothing), labelSmoothing / 2);
  const targets = targetThreshold === null ? smoothed : greater(smoothed, targetThreshold);
  const loss = binaryLoss(builder, logits, targets, weightedBy(builder, lossWeights));

  const hasAny = builder.reduce('max', own, [1]);
  const least = builder.map(subtract(0, builder.reduce('max', subtract(0, logits), [1])));
  const ofBest = builder.reduce('max', add(multiply(own, logits), multiply(subtract(1, own), least)), [1]);
  const rank = builder.reduce('sum', greater(logits, multiply(ofBest, hasAny)), [1]);
  const hits = (count: number): Value =>
    builder.total(multiply(greater(add(1, multiply(hasAny, count - 1)), rank), weight));
  return { loss: builder.total(multiply(loss, weight)), top1: hits(1), top5: hits(5) };
}

/** Hinton et al., "Distilling the Knowledge in a Neural Network". The square keeps the gradient's size at any temperature. */
function distillationLoss(builder: ProgramBuilder, logits: Value, weights: Value, objective: Objective): Value {
  const { teacherTemperature: temperature = 1, mixTargets } = objective;
  const [soft, cooled] = [
    mixTargets?.(objective.soft!) ?? objective.soft!,
    builder.map(multiply(logits, 1 / temperature)),
  ];
  const crossEntropy = (): Expression => {
    const shifted = builder.map(subtract(cooled, detach(builder.reduce('max', cooled, [1]))));
    return subtract(log(builder.reduce('sum', exp(shifted), [1])), builder.reduce('sum', multiply(soft, shifted), [1]));
  };
  const each = objective.loss === 'binary' ? binaryLoss(builder, cooled, soft, (x) => x) : crossEntropy();
  return builder.total(multiply(multiply(each, temperature ** 2), builder.reshape(weights, [logits.shape[0]!, 1])));
}

/** The loss and the hits, from logits [batch, classes], weights [batch], and labels [batch] or multi-label [batch, classes]. */
export function score(
  builder: ProgramBuilder,
  logits: Value,
  labels: Value,
  weights: Value,
  objective: Objective = {},
): Scores {
  builder.origin = 'loss';
  const scores = (labels.shape.length === 2 ? scoreTargets : scoreLabels)(builder, logits, labels, weights, objective);
  const { soft, teacherWeight = 0 } = objective;
  if (!soft) return scores;
  const taught = multiply(distillationLoss(builder, logits, weights, objective), teacherWeight);
  return { ...scores, loss: builder.map(add(multiply(scores.loss, 1 - teacherWeight), taught)) };
}

function scoreLabels(
  builder: ProgramBuilder,
  logits: Value,
  labels: Value,
  weights: Value,
  objective: Objective,
): Scores {
  const { labelSmoothing = 0, targetThreshold = null, lossWeights, mixTargets } = objective;
  const [batch, classCount] = logits.shape as [number, number];
  const classes = builder.constant(Array.from({ length: classCount }, (_, index) => index));
  const own = builder.reshape(labels, [batch, 1]);
  const weight = builder.reshape(weights, [batch, 1]);

  const mixed = mixTargets?.(builder.map(equal(classes, own)));
  // A mixed image is a hit if the model names its greater part.
  const label = mixed
    ? builder.reduce('max', multiply(equal(mixed, builder.reduce('max', mixed, [1])), classes), [1])
    : own;
  const shifted = builder.map(subtract(logits, detach(builder.reduce('max', logits, [1])))); // [batch, classes]
  const truth = builder.reduce('sum', multiply(shifted, equal(classes, label)), [1]); // [batch, 1]
  const logOfSum = log(builder.reduce('sum', exp(shifted), [1]));

  const lossOfEach = (): Expression => {
    const targets = add(multiply(mixed ?? equal(classes, own), 1 - labelSmoothing), labelSmoothing / classCount);
    const weighted = weightedBy(builder, lossWeights);
    if (objective.loss === 'binary')
      return binaryLoss(
        builder,
        logits,
        targetThreshold === null ? targets : greater(targets, targetThreshold),
        weighted,
      );
    if (!mixed && !lossWeights && labelSmoothing === 0) return subtract(logOfSum, truth);
    return builder.reduce('sum', multiply(weighted(targets), subtract(builder.map(logOfSum), shifted)), [1]);
  };

  // A tie goes to the lower class, as in a prediction, so a model that says nothing does not score.
  const isAhead = add(greater(shifted, truth), multiply(equal(shifted, truth), greater(label, classes)));
  const rank = builder.reduce('sum', isAhead, [1]);
  return {
    loss: builder.total(multiply(lossOfEach(), weight)),
    top1: builder.total(multiply(greater(1, rank), weight)),
    top5: builder.total(multiply(greater(5, rank), weight)),
  };
}

/** With auxiliary heads the loss is a weighted sum, and `loss1`, `loss2`… are its parts, the main head's last. */
export function scoreHeads(
  builder: ProgramBuilder,
  logits: Value,
  labels: Value,
  weights: Value,
  objective?: Objective,
  auxiliary: readonly { readonly logits: Value; readonly weight: number }[] = [],
): Scores {
  const main = score(builder, logits, labels, weights, objective);
  if (auxiliary.length === 0) return main;
  const losses = auxiliary.map((head) => score(builder, head.logits, labels, weights, objective).loss);
  const sum = losses.reduce<Expression>(
    (total, loss, index) => add(total, multiply(loss, auxiliary[index]!.weight)),
    main.loss,
  );
  const parts = Object.fromEntries([...losses, main.loss].map((loss, index) => [`loss${index + 1}`, loss]));
  return { ...main, ...parts, loss: builder.map(sum) };
}
