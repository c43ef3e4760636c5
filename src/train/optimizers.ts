// Optimizers as element-wise expressions, written once for every back end. The updates are PyTorch's by default.

import type { ProgramBuilder } from '../graph/builder.ts';
import { add, blend, divide, type Expression, multiply, sqrt, subtract } from '../graph/expression.ts';
import type { Value } from '../graph/program.ts';
import type { Settings } from './settings.ts';

export interface UpdateContext {
  readonly builder: ProgramBuilder;
  readonly weight: Value;
  readonly gradient: Value;
  /** This parameter's weight decay. */
  readonly decay: number;
  /** This parameter's learning rate. */
  readonly rate: Value;
  /** One of the numbers that `scalars` gives for the step. */
  scalar(name: string): Value;
  /** Changes the named piece of this parameter's optimizer state, which starts as zeros, and gives its new value. */
  slot(name: string, change: (before: Value) => Expression): Value;
}

export interface Optimizer {
  /** The numbers that change with the step, counted from 0. They are worked out here in double precision and fed. */
  scalars(step: number): Record<string, number>;
  /** The parameter's new value. */
  update(context: UpdateContext): Expression;
}

type OptimizerSettings = Pick<Settings, 'optimizer' | 'momentum' | 'nesterov' | 'rateInVelocity' | 'betas' | 'epsilon'>;

function sgd({ momentum, nesterov, rateInVelocity }: OptimizerSettings): Optimizer {
  return {
    scalars: () => ({}),
    update({ builder, weight, gradient, decay, rate, slot }) {
      const descend = (direction: Expression): Expression => subtract(weight, multiply(direction, rate));
      const decayed = decay === 0 ? gradient : builder.map(add(gradient, multiply(weight, decay)));
      if (momentum === 0) return descend(decayed);
      if (rateInVelocity) {
        // MXNet's and Chainer's form, and their sign: the velocity is the weight's last move.
        const push = (before: Expression): Expression => subtract(multiply(before, momentum), multiply(decayed, rate));
        const move = slot('velocity', push);
        return add(weight, nesterov ? push(move) : move);
      }
      const velocity = slot('velocity', (before) => add(multiply(before, momentum), decayed));
      return descend(nesterov ? add(decayed, multiply(velocity, momentum)) : velocity);
    },
  };
}

function adamw({ betas: [beta1, beta2], epsilon }: OptimizerSettings): Optimizer {
  return {
    // Both bias corrections are folded into the scalars, which saves two passes over each tensor.
    scalars(step) {
      const correction = Math.sqrt(1 - beta2 ** (step + 1));
      return { correction: correction / (1 - beta1 ** (step + 1)), epsilon: epsilon * correction };
    },
    update({ weight, gradient, decay, rate, scalar, slot }) {
      const mean = slot('mean', (before) => blend(before, gradient, 1 - beta1));
      const square = slot('square', (before) => blend(before, multiply(gradient, gradient), 1 - beta2));
      const decayed = decay === 0 ? weight : multiply(weight, subtract(1, multiply(rate, decay)));
      return subtract(
        decayed,
        multiply(divide(mean, add(sqrt(square), scalar('epsilon'))), multiply(rate, scalar('correction'))),
      );
    },
  };
}

const OPTIMIZERS: Record<Settings['optimizer'], (settings: OptimizerSettings) => Optimizer> = { sgd, adamw };

export function createOptimizer(settings: OptimizerSettings): Optimizer {
  return OPTIMIZERS[settings.optimizer](settings);
}
