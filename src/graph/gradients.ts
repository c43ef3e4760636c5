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
import { isFunction, slopeOf } from './functions.ts';
import type { Node, Value } from './program.ts';
import { type Shape, sameShape, sizeOf } from './shape.ts';

/** The gradient of each operand, given the call's result `y` and that result's gradient. Null: none flows. */
function operandGradients({ operator, operands }: Call, y: Expression, dy: Value): (Expression | null)[] {
  const [a, b] = operands as [Expression, Expression];
  if (isFunction(operator)) return [multiply(dy, slopeOf(operator, a))];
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
      return [multiply(dy, multiply(b === 2 ? a : power(a, (b as number) - 1), b)), null];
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
    default:
      throw new Error(`${operator} has no gradient`);
  }
}

/** Undoes broadcasting. */
function sumTo(builder: ProgramBuilder, gradient: Value, shape: Shape): Value {
  if (sameShape(gradient.shape, shape)) return gradient;
  const added = gradient.shape.length - shape.length;
  const stretched = [...gradient.shape.keys()].filter((axis) => (shape[axis - added] ?? 1) === 1);
  return builder.reshape(builder.reduce('sum', gradient, stretched), shape);
}

/** One gradient per input of any node but a map or a slice. Those that nothing uses are dropped with the other dead code. */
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
        end += shape[node.axis]!;
        return builder.slice(dy, start, end - start, node.axis);
      });
    }
    case 'matmul': {
      const { transposeA, transposeB } = node;
      // A matrix that all rows share gets the sum over them.
      const [rows, dRows] = [x, dy].map((each) =>
        other.shape.length > 2 ? each : builder.reshape(each, [sizeOf(each.shape.slice(0, -1)), each.shape.at(-1)!]),
      ) as [Value, Value];
      return [
        transposeA ? builder.matmul(other, dy, transposeB, true) : builder.matmul(dy, other, false, !transposeB),
        transposeB ? builder.matmul(dRows, rows, true, transposeA) : builder.matmul(rows, dRows, !transposeA, false),
      ];
    }
    case 'composite': {
      const shapes = node.inputs.map((input) => input.shape);
      const operation = { kind: 'compositeGradient', composite: node.composite } as const;
      return builder.emit(operation, [dy, ...node.outputs, ...node.inputs], shapes);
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

/** A slice's gradient, where it belongs. */
interface Piece {
  readonly axis: number;
  readonly start: number;
  readonly dy: Value;
}

/** Gradients of `shape`, with zeros around the pieces. Those that lie side by side, as a split's do, share one. */
function assemble(builder: ProgramBuilder, pieces: readonly Piece[], shape: Shape): Value[] {
  if (pieces.length === 0) return [];
  const { axis } = pieces[0]!;
  const [parts, rest]: [Value[], Piece[]] = [[], []];
  let end = 0;
  const fillUpTo = (start: number): void => {
    if (start > end) parts.push(builder.map(0, shape.with(axis, start - end)));
  };
  for (const piece of pieces.toSorted((a, b) => a.start - b.start)) {
    if (piece.axis !== axis || piece.start < end) rest.push(piece);
    else {
      fillUpTo(piece.start);
      parts.push(piece.dy);
      end = piece.start + piece.dy.shape[axis]!;
    }
  }
  fillUpTo(shape[axis]!);
  return [builder.concat(parts, axis), ...assemble(builder, rest, shape)];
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
  const pieces = new Map<Value, Piece[]>();
  /** Once all that reads the value has been passed. */
  const gradientOf = (value: Value): Value | undefined => {
    for (const gradient of assemble(builder, pieces.get(value) ?? [], value.shape)) accumulate(value, gradient);
    pieces.delete(value);
    return gradients.get(value);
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
    builder.origin = node.origin;
    const dy = gradientOf(y);
    if (!dy) continue;
    const x = node.inputs[0]!;
    if (node.kind === 'map') descend(node.expression, y, dy);
    else if (node.kind === 'slice')
      pieces.set(x, [...(pieces.get(x) ?? []), { axis: node.axis, start: node.start, dy }]);
    else for (const [index, dx] of inputGradients(builder, node, dy).entries()) accumulate(node.inputs[index]!, dx);
  }
  return targets.map((target) => gradientOf(target) ?? builder.map(0, target.shape));
}
