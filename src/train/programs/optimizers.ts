// Optimizers as element-wise expressions, written once for every back end. The updates are PyTorch's or timm's.

import type { ProgramBuilder } from '../../graph/builder.ts';
import { add, blend, divide, type Expression, multiply, sqrt, subtract, where } from '../../graph/expression.ts';
import type { Value } from '../../graph/program.ts';
import type { Settings } from '../../settings/settings.ts';

interface UpdateContext {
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

type OptimizerSettings = Pick<
  Settings,
  'optimizer' | 'momentum' | 'nesterov' | 'rateInVelocity' | 'betas' | 'epsilon' | 'trustCoefficient'
>;

/** Where an optimizer keeps a piece of its state. */
export function slotName(slot: string, parameter: string): string {
  return `optimizer/${slot}/${parameter}`;
}

function lengthOf(builder: ProgramBuilder, values: Value): Value {
  return builder.map(sqrt(builder.total(multiply(values, values))));
}

/** A layer's trust ratio, but 1 where either length is 0, so that a tensor which starts at zero can move. */
function trust(builder: ProgramBuilder, weight: Value, direction: Value, ratio: Expression): Value {
  return builder.map(where(weight, where(direction, ratio, 1), 1));
}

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

/** You et al., "Large Batch Training of Convolutional Networks". A parameter without decay gets plain SGD. */
function lars(settings: OptimizerSettings): Optimizer {
  const plain = sgd(settings);
  return {
    ...plain,
    update(context) {
      const { builder, weight, gradient, decay } = context;
      if (decay === 0) return plain.update(context);
      const [own, pull] = [lengthOf(builder, weight), lengthOf(builder, gradient)];
      const ratio = divide(
        multiply(own, settings.trustCoefficient),
        add(add(pull, multiply(own, decay)), settings.epsilon),
      );
      const trusted = multiply(add(gradient, multiply(weight, decay)), trust(builder, own, pull, ratio));
      return plain.update({ ...context, gradient: builder.map(trusted), decay: 0 });
    },
  };
}

/** Both bias corrections are folded into the scalars, which saves two passes over each tensor. */
function adamScalars({ betas: [beta1, beta2], epsilon }: OptimizerSettings): Optimizer['scalars'] {
  return (step) => {
    const correction = Math.sqrt(1 - beta2 ** (step + 1));
    return { correction: correction / (1 - beta1 ** (step + 1)), epsilon: epsilon * correction };
  };
}

/** Adam's direction, still to be multiplied by `correction`. */
function adamDirection(
  { betas: [beta1, beta2] }: OptimizerSettings,
  { gradient, scalar, slot }: UpdateContext,
): Expression {
  const mean = slot('mean', (before) => blend(before, gradient, 1 - beta1));
  const square = slot('square', (before) => blend(before, multiply(gradient, gradient), 1 - beta2));
  return divide(mean, add(sqrt(square), scalar('epsilon')));
}

function adamw(settings: OptimizerSettings): Optimizer {
  return {
    scalars: adamScalars(settings),
    update(context) {
      const { weight, decay, rate, scalar } = context;
      const decayed = decay === 0 ? weight : multiply(weight, subtract(1, multiply(rate, decay)));
      return subtract(decayed, multiply(adamDirection(settings, context), multiply(rate, scalar('correction'))));
    },
  };
}

/** You et al., "Large Batch Optimization for Deep Learning". A parameter without decay gets plain Adam. */
function lamb(settings: OptimizerSettings): Optimizer {
  const plain = adamw(settings);
  return {
    ...plain,
    update(context) {
      const { builder, weight, decay, rate, scalar } = context;
      if (decay === 0) return plain.update(context);
      const adam = multiply(adamDirection(settings, context), scalar('correction'));
      const direction = builder.map(add(adam, multiply(weight, decay)));
      const [own, pull] = [lengthOf(builder, weight), lengthOf(builder, direction)];
      return subtract(weight, multiply(direction, multiply(rate, trust(builder, own, pull, divide(own, pull)))));
    },
  };
}

const OPTIMIZERS: Record<Settings['optimizer'], (settings: OptimizerSettings) => Optimizer> = {
  sgd,
  adamw,
  lamb,
  lars,
};

export function createOptimizer(settings: OptimizerSettings): Optimizer {
  return OPTIMIZERS[settings.optimizer](settings);
}
