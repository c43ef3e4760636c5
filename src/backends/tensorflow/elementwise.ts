import type { Supplied } from '../../graph/expand.ts';
import { convertParts, type Expression, isCall, type OperatorTable, valuesIn } from '../../graph/expression.ts';
import type { Value } from '../../graph/program.ts';
import { broadcast, type Shape, sameShape, sizeOf } from '../../graph/shape.ts';
import { MIX } from '../../util/random.ts';
import { attribute, type GraphWriter } from './graph-def.ts';

const OPS: OperatorTable<string> = {
  add: 'AddV2',
  subtract: 'Sub',
  multiply: 'Mul',
  divide: 'RealDiv',
  power: 'Pow',
  exp: 'Exp',
  log: 'Log',
  sqrt: 'Sqrt',
  sigmoid: 'Sigmoid',
  relu: 'Relu',
  relu6: 'Relu6',
  reluGradient: 'ReluGrad',
  relu6Gradient: 'Relu6Grad',
  greater: 'Greater',
  equal: 'Equal',
  where: 'SelectV2',
  detach: 'Identity',
  erf: 'Erf',
};

/** XLA fuses the other composites' expansions, and TensorFlow has no kernel for most of them. */
export const TENSORFLOW_SUPPLIES: Supplied = new Set(Object.keys(OPS));

export const ELEMENTWISE_OPS: ReadonlySet<string> = new Set([...Object.values(OPS), 'Cast']);

interface Lowered {
  readonly tensor: string;
  readonly shape: Shape;
}

/** XLA would take the gradient's mask from the sum, and so read both its terms again in place of the one result. */
function isReluOfSum(expression: Expression, shape: Shape): boolean {
  const isMap = (term: Expression): boolean => valuesIn(term).some((value) => sameShape(value.shape, shape));
  const sum = isCall(expression) && expression.operator === 'relu' && expression.operands[0]!;
  return sum !== false && isCall(sum) && sum.operator === 'add' && sum.operands.every(isMap);
}

export function lowerExpression(
  graph: GraphWriter,
  root: Expression,
  resultShape: Shape,
  tensorOf: (value: Value) => string,
): string {
  const stretch = ({ tensor, shape }: Lowered, to: Shape): string =>
    sameShape(shape, to) ? tensor : graph.float('BroadcastTo', [tensor, graph.integers(to)]);

  const lower = (expression: Expression, operands: Lowered[]): Lowered => {
    if (typeof expression === 'number') return { tensor: graph.scalar(expression), shape: [] };
    if (!isCall(expression)) {
      return { tensor: graph.cast(tensorOf(expression), expression.type, 'float32'), shape: expression.shape };
    }
    const { operator } = expression;
    const shape = broadcast(operands.map((operand) => operand.shape));
    const broadcasts = operator !== 'reluGradient' && operator !== 'relu6Gradient';
    const inputs = operands.map((operand) => (broadcasts ? operand.tensor : stretch(operand, shape)));
    if (operator === 'where') inputs[0] = graph.cast(inputs[0]!, 'float32', 'bool');
    const tensor = graph.float(OPS[operator]!, inputs);
    const isComparison = operator === 'greater' || operator === 'equal';
    return { tensor: isComparison ? graph.cast(tensor, 'bool', 'float32') : tensor, shape };
  };
  const result = stretch(convertParts(root, lower), resultShape);
  return graph.options.xla && isReluOfSum(root, resultShape) ? graph.barrier(result) : result;
}

/** Tensors of one size share a reduction, since each is a kernel or two. */
export function lowerAnyNonFinite(graph: GraphWriter, tensors: readonly string[], shapes: readonly Shape[]): string {
  const and = (a: string, b: string): string => graph.node('LogicalAnd', [a, b]);
  const bySize = new Map<number, string>();
  for (const [index, tensor] of tensors.entries()) {
    const size = sizeOf(shapes[index]!);
    const flags = graph.float('IsFinite', [graph.reshape(tensor, [size])]);
    bySize.set(size, bySize.has(size) ? and(bySize.get(size)!, flags) : flags);
  }
  const allFinite = [...bySize.values()].map((flags) => graph.node('All', [flags, graph.integers([0])])).reduce(and);
  return graph.cast(graph.node('LogicalNot', [allFinite]), 'bool', 'float32');
}

/** `uniformAt` in TensorFlow's integer operations. */
export function lowerUniform(graph: GraphWriter, keys: string, salt: number, shape: Shape): string {
  const word = (op: string, a: string, b: string | number): string =>
    graph.node(op, [a, typeof b === 'number' ? graph.scalar(b, 'uint32') : b], { T: attribute.type('uint32') });
  const fold = (x: string, shift: number): string => word('BitwiseXor', x, word('RightShift', x, shift));
  const mix = (x: string): string => {
    const first = word('Mul', fold(x, MIX.shifts[0]), MIX.multipliers[0]);
    return fold(word('Mul', fold(first, MIX.shifts[1]), MIX.multipliers[1]), MIX.shifts[2]);
  };

  const batch = shape[0]!;
  const limits = [0, sizeOf(shape) / batch, 1].map((limit) => graph.scalar(limit, 'int32'));
  const indices = graph.cast(graph.node('Range', limits), 'int32', 'uint32');
  const salted = word('BitwiseXor', graph.cast(graph.reshape(keys, [batch, 1], 'int32'), 'int32', 'uint32'), salt);
  const bits = word('RightShift', mix(word('BitwiseXor', salted, mix(indices))), 8);
  return graph.reshape(graph.float('Mul', [graph.cast(bits, 'uint32', 'float32'), graph.scalar(2 ** -24)]), shape);
}
