// Dynamic loss scaling. Small gradients vanish in 16 bits, so the loss is multiplied by as much as does not overflow.
// It is all in the programs and their state: the host never waits for it, and a checkpoint keeps it.

import type { ProgramBuilder } from '../../graph/builder.ts';
import { add, divide, greater, multiply, where } from '../../graph/expression.ts';
import type { Value } from '../../graph/program.ts';

/** Zero, as a new state is, stands for the first scale. */
export const LOSS_SCALE = { value: 'optimizer/loss_scale', steadySteps: 'optimizer/loss_scale_steps' } as const;

const FIRST_SCALE = 2 ** 12;
const GREATEST_SCALE = 2 ** 24;
/** Without an overflow, after which the scale doubles. */
const STEADY_STEPS = 500;
/** In a row. The scale is far below 1 by then, so it is not what overflows. */
export const MOST_SKIPPED_STEPS = 32;

export function lossScale(builder: ProgramBuilder): Value {
  const stored = builder.state(LOSS_SCALE.value, []);
  return builder.map(where(stored, stored, FIRST_SCALE));
}

/** Gives the true gradients, and whether the step must be skipped because one overflowed. That halves the scale. */
export function unscale(builder: ProgramBuilder, scaled: readonly Value[]): { gradients: Value[]; overflow: Value } {
  builder.origin = 'loss scale';
  const scale = lossScale(builder);
  const overflow = builder.anyNonFinite(scaled);
  const steady = add(builder.state(LOSS_SCALE.steadySteps, []), 1);
  const isGrowing = multiply(greater(steady, STEADY_STEPS - 1), greater(GREATEST_SCALE, scale));
  builder.write(LOSS_SCALE.value, multiply(scale, where(overflow, 0.5, add(isGrowing, 1))));
  builder.write(LOSS_SCALE.steadySteps, where(add(overflow, isGrowing), 0, steady));
  const inverse = builder.map(divide(1, scale));
  return { gradients: scaled.map((gradient) => builder.map(multiply(gradient, inverse))), overflow };
}
