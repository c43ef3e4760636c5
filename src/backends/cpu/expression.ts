// Expressions as instructions for native/expression.h.

import { type Call, type Expression, isCall, type OperatorTable, valuesIn } from '../../graph/expression.ts';
import type { Value } from '../../graph/program.ts';
import { type Shape, sizeOf } from '../../graph/shape.ts';

export const OPCODES: OperatorTable<number> = {
  add: 0,
  subtract: 1,
  multiply: 2,
  divide: 3,
  power: 4,
  exp: 5,
  log: 6,
  sqrt: 7,
  sigmoid: 8,
  relu: 9,
  relu6: 10,
  reluGradient: 11,
  relu6Gradient: 12,
  greater: 13,
  equal: 14,
  where: 15,
  detach: 16,
  gelu: 17,
  geluSlope: 18,
  silu: 19,
  siluSlope: 20,
  hardSwish: 21,
  hardSwishSlope: 22,
};

interface Encoded {
  /** The kernel's first inputs, beginning with any that were given as leading. */
  readonly values: readonly Value[];
  readonly numbers: readonly number[];
  readonly constants: readonly number[];
}

/** Lengths and strides, innermost first. Neighbours that are both stretched, or both not, are one axis. */
function axesOf({ shape }: Value, walked: Shape): [length: number, stride: number][] {
  const size = sizeOf(walked);
  if (sizeOf(shape) === size) return [[size, 1]];
  if (sizeOf(shape) === 1) return [[size, 0]];
  const axes: [number, number][] = [];
  let stride = 1;
  for (const [inner, length] of walked.toReversed().entries()) {
    if (length === 1) continue;
    const isStretched = (shape.at(-1 - inner) ?? 1) === 1;
    const last = axes.at(-1);
    if (last && (last[1] === 0) === isStretched) last[0] *= length;
    else axes.push([length, isStretched ? 0 : stride]);
    if (!isStretched) stride *= length;
  }
  return axes;
}

/** A part that several roots share is worked out once. Instructions come in the order that the roots need them. */
export function encodeExpressions(
  roots: readonly Expression[],
  walked: Shape,
  leading: readonly Value[] = [],
): Encoded {
  const values = [...new Set([...leading, ...roots.flatMap(valuesIn)])];
  const [constants, calls] = [new Set<number>(), new Set<Call>()];
  const collect = (part: Expression): void => {
    if (typeof part === 'number') constants.add(part);
    else if (isCall(part) && !calls.has(part)) {
      part.operands.forEach(collect);
      calls.add(part);
    }
  };
  roots.forEach(collect);
  const slots = new Map<Expression, number>([...values, ...constants, ...calls].map((part, slot) => [part, slot]));
  const instruction = ({ operator, operands }: Call): number[] => {
    const [a, b = a, c = a] = operands.map((operand) => slots.get(operand)!) as [number, number?, number?];
    return operator === 'power' && operands[1] === 2 ? [OPCODES.multiply, a, a, a] : [OPCODES[operator]!, a, b, c];
  };
  const counted = (items: readonly (readonly number[])[]): number[] => [items.length, ...items.flat()];
  const numbers = [
    sizeOf(walked),
    ...counted(values.map((value) => counted(axesOf(value, walked)))),
    constants.size,
    ...counted([...calls].map(instruction)),
    ...counted(roots.map((root) => [slots.get(root)!])),
  ];
  return { values, numbers, constants: [...constants] };
}
