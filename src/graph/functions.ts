// Composite element-wise functions. Each is an operator, and so is its slope; both expand into simple operators for a
// back end or a format that has none of its own.

import {
  add,
  type Call,
  type CompositeOperator,
  convertParts,
  divide,
  type Expression,
  exp,
  greater,
  isCall,
  multiply,
  operator,
  relu6,
  relu6Gradient,
  sigmoid,
  subtract,
  type Unary,
  where,
} from './expression.ts';

export type FunctionName = 'erf' | 'gelu' | 'silu' | 'hardSigmoid' | 'hardSwish';

export const erf: Unary = operator('erf');
export const gelu: Unary = operator('gelu');
export const silu: Unary = operator('silu');
export const hardSigmoid: Unary = operator('hardSigmoid');
export const hardSwish: Unary = operator('hardSwish');

/** Abramowitz and Stegun's 7.1.26, which is within 1.5e-7. */
const ERF = { scale: 0.3275911, powers: [1.061405429, -1.453152027, 1.421413741, -0.284496736, 0.254829592] };

const bell = (x: Expression, width: number): Call => exp(multiply(multiply(x, x), -1 / width));
const normalBelow = (x: Expression): Call => add(erf(divide(x, Math.SQRT2)), 1);

const FUNCTIONS: Record<FunctionName, Record<'value' | 'slope', Unary>> = {
  erf: {
    value(x) {
      const sign = where(greater(0, x), -1, 1);
      const t = divide(1, add(multiply(multiply(x, sign), ERF.scale), 1));
      const tail = ERF.powers.slice(1).reduce((sum, next) => multiply(add(sum, next), t), multiply(t, ERF.powers[0]!));
      return multiply(subtract(1, multiply(tail, bell(x, 1))), sign);
    },
    slope: (x) => multiply(bell(x, 1), 2 / Math.sqrt(Math.PI)),
  },
  gelu: {
    // In the order that ONNX Runtime knows as a GELU, and fuses.
    value: (x) => multiply(multiply(x, normalBelow(x)), 0.5),
    slope: (x) => add(multiply(normalBelow(x), 0.5), multiply(multiply(x, bell(x, 2)), 1 / Math.sqrt(2 * Math.PI))),
  },
  silu: {
    value: (x) => multiply(x, sigmoid(x)),
    slope(x) {
      const gate = sigmoid(x);
      return multiply(gate, add(multiply(x, subtract(1, gate)), 1));
    },
  },
  hardSigmoid: {
    value: (x) => multiply(relu6(add(x, 3)), 1 / 6),
    slope: (x) => relu6Gradient(1 / 6, add(x, 3)),
  },
  hardSwish: {
    value: (x) => multiply(x, hardSigmoid(x)),
    slope: (x) => add(hardSigmoid(x), multiply(x, slopeOf('hardSigmoid', x))),
  },
};

const EXPANSIONS = new Map(
  Object.entries(FUNCTIONS).flatMap(([name, { value, slope }]) => [
    [name, value],
    [`${name}Slope`, slope],
  ]),
);

export const COMPOSITE_OPERATORS: readonly string[] = [...EXPANSIONS.keys()];

export function isFunction(name: string): name is FunctionName {
  return name in FUNCTIONS;
}

export function slopeOf(name: FunctionName, x: Expression): Call {
  return operator(`${name}Slope` satisfies CompositeOperator)(x);
}

/** The same in simple operators, and the composite ones that are `supplied`. */
export function expandFunctions(root: Expression, supplied: ReadonlySet<string>): Expression {
  const expansionOf = ({ operator: name }: Call): Unary | undefined =>
    supplied.has(name) ? undefined : EXPANSIONS.get(name);
  return convertParts<Expression>(root, (part, operands) => {
    if (!isCall(part)) return part;
    const expansion = expansionOf(part);
    if (expansion) return expandFunctions(expansion(operands[0]!), supplied);
    return operands.every((operand, index) => operand === part.operands[index]) ? part : { ...part, operands };
  });
}
