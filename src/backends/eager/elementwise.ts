import * as tf from '@tensorflow/tfjs-core';
import type { Supplied } from '../../graph/expand.ts';
import { convertParts, type Expression, isCall, type OperatorTable, partsOf } from '../../graph/expression.ts';
import type { Value } from '../../graph/program.ts';
import { broadcast, type Shape, sameShape } from '../../graph/shape.ts';

export function reshape(x: tf.Tensor, shape: Shape): tf.Tensor {
  return sameShape(x.shape, shape) ? x : tf.reshape(x, [...shape]);
}

/** By a product, because `broadcastTo` copies where nothing changes, and is slow on wasm. */
export function stretch(x: tf.Tensor | number, shape: Shape): tf.Tensor {
  if (typeof x === 'number') return tf.fill([...shape], x, 'float32');
  return sameShape(x.shape, shape) ? x : tf.mul(x, stretch(1, shape));
}

/** The operands have the condition's shape, or are stretched to it. */
function select(condition: tf.Tensor, chosen: tf.Tensor | number, otherwise: tf.Tensor | number): tf.Tensor {
  const [t, e] = [stretch(chosen, condition.shape), stretch(otherwise, condition.shape)];
  return tf.engine().runKernel<tf.Tensor>(tf.Select, { condition, t, e });
}

/** On WebGPU a cast only relabels a buffer of integers. The product makes floats of them. */
export function asFloat(flags: tf.Tensor): tf.Tensor {
  return tf.mul(tf.cast(flags, 'float32'), 1);
}

/** A maximum passes over NaN on most back ends, which would hide it. Infinity gets through. */
export function nanAsInfinity(x: tf.Tensor): tf.Tensor {
  return select(tf.isNaN(x), Infinity, x);
}

/** A boolean scalar. */
export function allFinite(tensors: readonly tf.Tensor[]): tf.Tensor {
  const flags = tensors.map((tensor) => tf.tidy(() => tf.all(tf.isFinite(tf.reshape(tensor, [-1])))));
  return flags.length > 0 ? flags.reduce((a, b) => tf.logicalAnd(a, b)) : tf.scalar(true);
}

/** Some back ends clamp NaN to a number, and a network would go on with that layer dead. */
function keepingNaN(activation: (x: tf.Tensor) => tf.Tensor): (x: tf.Tensor) => tf.Tensor {
  return (x) => select(tf.isNaN(x), x, activation(x));
}

function gate(dy: tf.Tensor, y: tf.Tensor, isOpen: (y: tf.Tensor) => tf.Tensor): tf.Tensor {
  return select(isOpen(stretch(y, broadcast([dy.shape, y.shape]))), dy, 0);
}

const OPERATORS: OperatorTable<(a: tf.Tensor, b: tf.Tensor, c: tf.Tensor) => tf.Tensor> = {
  add: (a, b) => tf.add(a, b),
  subtract: (a, b) => tf.sub(a, b),
  multiply: (a, b) => tf.mul(a, b),
  divide: (a, b) => tf.div(a, b),
  power: (a, b) => tf.pow(a, b),
  exp: (x) => tf.exp(x),
  log: (x) => tf.log(x),
  sqrt: (x) => tf.sqrt(x),
  sigmoid: keepingNaN(tf.sigmoid),
  relu: keepingNaN(tf.relu),
  relu6: keepingNaN(tf.relu6),
  reluGradient: (dy, output) => gate(dy, output, (y) => tf.greater(y, 0)),
  relu6Gradient: (dy, output) => gate(dy, output, (y) => tf.logicalAnd(tf.greater(y, 0), tf.less(y, 6))),
  greater: (a, b) => asFloat(tf.greater(a, b)),
  equal: (a, b) => asFloat(tf.equal(a, b)),
  where(condition, a, b) {
    const shape = broadcast([condition.shape, a.shape, b.shape]);
    return select(tf.notEqual(stretch(condition, shape), 0), a, b);
  },
  detach: (x) => tf.reshape(x, x.shape),
  erf: (x) => tf.erf(x),
};

export const EAGER_SUPPLIES: Supplied = new Set(Object.keys(OPERATORS));

/** Call it within `tf.tidy`. It frees each part after its last use, since wasm has little memory. */
export function evaluateExpression(root: Expression, tensorOf: (value: Value) => tf.Tensor): tf.Tensor {
  const lastReader = new Map(
    partsOf([root]).flatMap((part) => (isCall(part) ? part.operands.map((operand) => [operand, part] as const) : [])),
  );
  return convertParts<tf.Tensor>(root, (part, operands) => {
    if (typeof part === 'number') return tf.scalar(part);
    if (!isCall(part)) return tensorOf(part);
    const result = tf.tidy(() => OPERATORS[part.operator]!(...(operands as [tf.Tensor, tf.Tensor, tf.Tensor])));
    for (const [index, operand] of part.operands.entries()) {
      if (isCall(operand) && lastReader.get(operand) === part) operands[index]!.dispose();
    }
    return result;
  });
}
