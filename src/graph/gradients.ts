// Reverse-mode differentiation: appends the backward pass to the program being built.

import type { ProgramBuilder } from './builder.ts';
import {
  add,
  type Call,
  divide,
  type Expression,
  isCall,
  multiply,
  power,
  relu6Gradient,
  reluGradient,
  subtract,
  valuesIn,
  where,
} from './expression.ts';
import type { Node, Value } from './program.ts';
import type { Shape } from './shape.ts';

/** The gradient of each operand, given the call's result `y` and that result's gradient. Null: none flows. */
function operandGradients({ operator, operands }: Call, y: Expression, dy: Value): (Expression | null)[] {
  const [a, b] = operands as [Expression, Expression];
  switch (operator) {
    case 'add':
      return [dy, dy];
    case 'subtract':
      return [dy, multiply(dy, -1)];
    case 'multiply':
      return [multiply(dy, b), multiply(dy, a)];
    case 'divide':
      return [divide(dy, b), multiply(divide(multiply(dy, y), b), -1)];
    case 'power':
      return [multiply(dy, multiply(power(a, (b as number) - 1), b)), null];
    case 'exp':
      return [multiply(dy, y)];
    case 'log':
      return [divide(dy, a)];
    case 'sqrt':
      return [divide(dy, multiply(y, 2))];
    case 'sigmoid':
      return [multiply(dy, multiply(y, subtract(1, y)))];
    case 'relu':
      return [reluGradient(dy, y)];
    case 'relu6':
      return [relu6Gradient(dy, y)];
    case 'where':
      return [null, where(a, dy, 0), where(a, 0, dy)];
    case 'greater':
    case 'equal':
    case 'detach':
      return [];
    case 'reluGradient':
    case 'relu6Gradient':
      throw new Error(`${operator} has no gradient`);
  }
}

/** Undoes broadcasting. */
function sumTo(builder: ProgramBuilder, gradient: Value, shape: Shape): Value {
  const added = gradient.shape.length - shape.length;
  const stretched = [...gradient.shape.keys()].filter((axis) => (shape[axis - added] ?? 1) === 1);
  return builder.reshape(builder.reduce('sum', gradient, stretched), shape);
}

/** One gradient per input of any node but a map. Those that nothing uses are dropped with the other dead code. */
function inputGradients(builder: ProgramBuilder, node: Node, dy: Value): Value[] {
  const [x, other] = node.inputs as [Value, Value];
  switch (node.kind) {
    case 'reshape':
      return [builder.reshape(dy, x.shape)];
    case 'transpose': {
      const inverse = node.order.map((_, axis) => node.order.indexOf(axis));
      return [builder.transpose(dy, inverse)];
    }
    case 'concat': {
      let end = 0;
      return node.inputs.map(({ shape }) => {
        const start = end;
        end += shape.at(-1)!;
        return builder.slice(dy, start, end - start);
      });
    }
    case 'matmul': {
      const { transposeA, transposeB } = node;
      return [
        transposeA ? builder.matmul(other, dy, transposeB, true) : builder.matmul(dy, other, false, !transposeB),
        transposeB ? builder.matmul(dy, x, true, transposeA) : builder.matmul(x, dy, !transposeA, false),
      ];
    }
    case 'conv':
      return [
        builder.emitOne({ kind: 'convInputGradient', window: node.window }, [dy, other], x.shape),
        builder.emitOne({ kind: 'convFilterGradient', window: node.window }, [dy, x], other.shape),
      ];
    case 'batchNorm': {
      const inputs = [dy, x, other, ...node.outputs.slice(1)];
      const shapes = node.inputs.map((input) => input.shape);
      return builder.emit({ kind: 'batchNormGradient', epsilon: node.epsilon }, inputs, shapes);
    }
    case 'maxPool':
      return [builder.emitOne({ kind: 'maxPoolGradient', window: node.window }, [dy, x, ...node.outputs], x.shape)];
    case 'averagePool':
      return [builder.emitOne({ kind: 'averagePoolGradient', window: node.window }, [dy], x.shape)];
    case 'reduce':
      if (node.reduction === 'sum') return [builder.map(dy, x.shape)];
  }
  throw new Error(`${node.kind} in ${node.origin} has no gradient`);
}

/**
 * The gradients of `result` with respect to `targets`, given the gradient of `result` itself.
 * Nothing is emitted for nodes that no target leads to, so frozen layers get no backward pass.
 */
export function differentiate(
  builder: ProgramBuilder,
  result: Value,
  upstream: Expression,
  targets: readonly Value[],
): Value[] {
  const varying = new Set(targets);
  const path = builder.nodes.filter((node) => {
    if (!node.inputs.some((input) => varying.has(input))) return false;
    for (const output of node.outputs) varying.add(output);
    return true;
  });

  const gradients = new Map([[result, builder.map(upstream, result.shape)]]);
  const accumulate = (value: Value, gradient: Value): void => {
    const earlier = gradients.get(value);
    gradients.set(value, earlier ? builder.map(add(earlier, gradient)) : gradient);
  };
  const descend = (expression: Expression, y: Expression, dy: Value): void => {
    if (typeof expression === 'number') return;
    if (!isCall(expression)) {
      accumulate(expression, sumTo(builder, dy, expression.shape));
      return;
    }
    for (const [index, gradient] of operandGradients(expression, y, dy).entries()) {
      const operand = expression.operands[index]!;
      const isWanted = valuesIn(operand).some((value) => varying.has(value));
      if (gradient !== null && isWanted) descend(operand, operand, builder.map(gradient));
    }
  };

  for (const node of path.reverse()) {
    const [y, ...statistics] = node.outputs as [Value, ...Value[]];
    if (statistics.some((value) => gradients.has(value)))
      throw new Error(`${node.origin}: statistics have no gradient`);
    const dy = gradients.get(y);
    if (!dy) continue;
    builder.origin = node.origin;
    if (node.kind === 'map') descend(node.expression, y, dy);
    else for (const [index, dx] of inputGradients(builder, node, dy).entries()) accumulate(node.inputs[index]!, dx);
  }
  return targets.map((target) => gradients.get(target) ?? builder.map(0, target.shape));
}
