// Element-wise expressions. Everything in one is float32; comparisons give 0 or 1.

import type { FunctionName } from './functions.ts';
import type { Value } from './program.ts';

/** Every back end has these. */
export type SimpleOperator =
  | 'add'
  | 'subtract'
  | 'multiply'
  | 'divide'
  | 'power'
  | 'exp'
  | 'log'
  | 'sqrt'
  | 'sigmoid'
  | 'relu'
  | 'relu6'
  | 'reluGradient'
  | 'relu6Gradient'
  | 'greater'
  | 'equal'
  | 'where'
  | 'detach';

export type CompositeOperator = FunctionName | `${FunctionName}Slope`;
export type Operator = SimpleOperator | CompositeOperator;

/** What a back end or a format does for each operator. A composite one that it leaves out is expanded for it. */
export type OperatorTable<Entry, Without extends Operator = never> = Record<Exclude<SimpleOperator, Without>, Entry> &
  Partial<Record<CompositeOperator, Entry>>;

export interface Call {
  readonly operator: Operator;
  readonly operands: readonly Expression[];
}

export type Expression = number | Value | Call;

export function isCall(expression: Expression): expression is Call {
  return typeof expression !== 'number' && 'operator' in expression;
}

/** The distinct parts of some expressions, each after its operands. */
export function partsOf(roots: readonly Expression[]): Expression[] {
  const parts = new Set<Expression>();
  const visit = (part: Expression): void => {
    if (parts.has(part)) return;
    if (isCall(part)) part.operands.forEach(visit);
    parts.add(part);
  };
  roots.forEach(visit);
  return [...parts];
}

/** The distinct values that an expression reads. */
export function valuesIn(expression: Expression): Value[] {
  return partsOf([expression]).filter((part): part is Value => typeof part !== 'number' && !isCall(part));
}

/** The distinct operators in an expression, innermost first. */
export function operatorsIn(expression: Expression): Operator[] {
  return [...new Set(partsOf([expression]).flatMap((part) => (isCall(part) ? part.operator : [])))];
}

/** Calls `convert` once for each part of an expression, with what it gave for that part's operands. */
export function convertParts<Result>(
  root: Expression,
  convert: (part: Expression, operands: Result[]) => Result,
): Result {
  const results = new Map<Expression, Result>();
  for (const part of partsOf([root])) {
    results.set(part, convert(part, isCall(part) ? part.operands.map((operand) => results.get(operand)!) : []));
  }
  return results.get(root)!;
}

/** The expression with each value replaced. A part that it uses twice stays one part. */
export function substitute(root: Expression, replace: (value: Value) => Expression): Expression {
  return convertParts<Expression>(root, (part, operands) =>
    typeof part === 'number' ? part : isCall(part) ? { ...part, operands } : replace(part),
  );
}

export type Unary = (x: Expression) => Call;
type Binary = (a: Expression, b: Expression) => Call;

export function operator(name: Operator): (...operands: Expression[]) => Call {
  return (...operands) => ({ operator: name, operands });
}

export const add: Binary = operator('add');
export const subtract: Binary = operator('subtract');
export const multiply: Binary = operator('multiply');
export const divide: Binary = operator('divide');
export const exp: Unary = operator('exp');
export const log: Unary = operator('log');
export const sqrt: Unary = operator('sqrt');
export const sigmoid: Unary = operator('sigmoid');
export const relu: Unary = operator('relu');
export const relu6: Unary = operator('relu6');
export const greater: Binary = operator('greater');
export const equal: Binary = operator('equal');
/** Its operand, with no gradient flowing back. */
export const detach: Unary = operator('detach');
/** These take the upstream gradient and the activation's output, so that its input need not be kept. */
export const reluGradient: Binary = operator('reluGradient');
export const relu6Gradient: Binary = operator('relu6Gradient');

/** `chosen` where the condition is not 0. The value that is passed over has no effect, even if it is not finite. */
export function where(condition: Expression, chosen: Expression, otherwise: Expression): Call {
  return { operator: 'where', operands: [condition, chosen, otherwise] };
}

export function power(base: Expression, exponent: number): Call {
  return { operator: 'power', operands: [base, exponent] };
}

/** Moves `from` the given share of the way to `to`: one step of a running average. */
export function blend(from: Expression, to: Expression, share: Expression): Call {
  return add(multiply(from, typeof share === 'number' ? 1 - share : subtract(1, share)), multiply(to, share));
}
