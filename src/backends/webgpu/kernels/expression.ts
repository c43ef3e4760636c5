// Element-wise expressions in WGSL, a quad at a time.

import { type Call, type Expression, isCall, type OperatorTable, operatorsIn } from '../../../graph/expression.ts';
import { expandFunctions } from '../../../graph/functions.ts';
import type { Value } from '../../../graph/program.ts';
import { type Shape, sizeOf } from '../../../graph/shape.ts';
import { type Lanes, RUNTIME_ZERO, range, type Shader } from '../shader.ts';
import type { Tensor } from '../tensor.ts';

/** An expression, and where the values that it reads are. */
export interface Formula {
  readonly expression: Expression;
  tensorOf(value: Value): Tensor;
  /** Those that are in no tensor, but in a vec4f of this name. */
  readonly held?: ReadonlyMap<Value, string>;
  /** Whether the code should hold for any number of channels, at the price of a division. */
  readonly isAnySize?: boolean;
}

const ZERO = 'vec4f()';

/** Activations select rather than clamp, so that a NaN is passed on and shows in the loss. */
const OPERATORS: OperatorTable<(a: string, b: string, c: string) => string, 'power'> = {
  add: (a, b) => `${a} + ${b}`,
  subtract: (a, b) => `${a} - ${b}`,
  multiply: (a, b) => `${a} * ${b}`,
  divide: (a, b) => `${a} / ${b}`,
  exp: (x) => `exp(${x})`,
  log: (x) => `log(${x})`,
  sqrt: (x) => `sqrt(${x})`,
  sigmoid: (x) => `1 / (1 + exp(select(-${x}, vec4f(87), ${x} < vec4f(-87))))`,
  relu: (x) => `select(${x}, ${ZERO}, ${x} < ${ZERO})`,
  relu6: (x) => `select(select(${x}, ${ZERO}, ${x} < ${ZERO}), vec4f(6), ${x} > vec4f(6))`,
  reluGradient: (dy, y) => `select(${ZERO}, ${dy}, ${y} > ${ZERO})`,
  relu6Gradient: (dy, y) => `select(${ZERO}, ${dy}, (${y} > ${ZERO}) & (${y} < vec4f(6)))`,
  greater: (a, b) => `vec4f(${a} > ${b})`,
  equal: (a, b) => `vec4f(${a} == ${b})`,
  where: (condition, a, b) => `select(${b}, ${a}, ${condition} != ${ZERO})`,
  detach: (x) => x,
};

/** WGSL's `pow` is undefined for a negative base, even with a whole exponent. */
function power(base: string, exponent: number): string {
  if (exponent === 0) return 'vec4f(1)';
  if (!Number.isInteger(exponent)) return `pow(${base}, vec4f(${exponent}))`;
  return `${exponent % 2 === 0 ? '' : `sign(${base}) * `}pow(abs(${base}), vec4f(${exponent}))`;
}

/** WGSL has no literal for an infinity, and refuses to work one out before the shader runs. */
function literal(value: number): string {
  if (Number.isFinite(Math.fround(value))) return `vec4f(${value.toExponential()})`;
  const [bits] = new Uint32Array(Float32Array.of(value).buffer);
  return `vec4f(bitcast<f32>(${bits}u | ${RUNTIME_ZERO}))`;
}

/** Collects statements that work out expressions, each shared part once. */
export class ExpressionWriter {
  private readonly statements: string[] = [];
  private readonly names = new Map<Expression, string>();

  constructor(
    private readonly load: (value: Value) => string,
    private readonly number = literal,
  ) {}

  get code(): string {
    return this.statements.join('\n');
  }

  /** The name of a vec4f that holds the expression's value after `code`. */
  nameOf(expression: Expression): string {
    // Numbers that happen to be equal are kept apart, so that the code does not depend on their values.
    if (typeof expression === 'number') return this.define(this.number(expression));
    let name = this.names.get(expression);
    if (name === undefined) {
      name = this.define(this.evaluate(expression));
      this.names.set(expression, name);
    }
    return name;
  }

  private define(value: string): string {
    const name = `e${this.statements.length}`;
    this.statements.push(`let ${name} = ${value};`);
    return name;
  }

  private evaluate(expression: Value | Call): string {
    if (!isCall(expression)) return this.load(expression);
    const { operator, operands } = expression;
    if (operator === 'power') return power(this.nameOf(operands[0]!), operands[1] as number);
    const write = OPERATORS[operator];
    if (!write) return this.nameOf(expandFunctions(expression, new Set()));
    return write(...(operands.map((operand) => this.nameOf(operand)) as [string, string, string]));
  }
}

/** Neighbouring axes of `shape` along which `source` is either stretched or not, last first. */
function runsOf(source: Shape, shape: Shape): { length: number; isStretched: boolean }[] {
  const runs: { length: number; isStretched: boolean }[] = [];
  for (const [fromEnd, length] of shape.toReversed().entries()) {
    if (length === 1) continue;
    const isStretched = (source.at(-1 - fromEnd) ?? 1) === 1;
    if (runs.at(-1)?.isStretched === isStretched) runs.at(-1)!.length *= length;
    else runs.push({ length, isStretched });
  }
  return runs;
}

/** The quad from element `at` of the tensor stretched to `shape`. */
function loadStretched(
  shader: Shader,
  tensor: Tensor,
  shape: Shape,
  at: string,
  lanes: Lanes,
  isAnySize: boolean,
): string {
  if (sizeOf(tensor.shape) === sizeOf(shape)) return shader.loadQuad(tensor, at, lanes);
  if (sizeOf(tensor.shape) === 1) return `vec4f(${shader.load(tensor, '0u')})`;
  const runs = runsOf(tensor.shape, shape);
  const sourceOf = (index: string): string => {
    const terms: string[] = [];
    let [unit, stride] = [1, 1];
    for (const { length, isStretched } of runs) {
      if (!isStretched) terms.push(`(${index}) / ${unit} % ${length} * ${stride}`);
      if (!isStretched) stride *= length;
      unit *= length;
    }
    return terms.join(' + ');
  };
  if (lanes !== null || runs[0]!.length % 4 !== 0) {
    return `vec4f(${range(4).map((lane) => shader.load(tensor, sourceOf(`${at} + ${lane}`)))})`;
  }
  const isPerChannel = runs.length === 2 && !runs[0]!.isStretched && tensor.type === 'float32';
  if (isPerChannel && isAnySize) return shader.loadQuad(tensor, `(${at}) / 4 % ${shader.quadsOf(tensor)} * 4`);
  return runs[0]!.isStretched ? `vec4f(${shader.load(tensor, sourceOf(at))})` : shader.loadQuad(tensor, sourceOf(at));
}

/** Statements that work out the quad from element `at` of a formula stretched to `shape`, and the result's name. */
export function evaluateQuad(
  shader: Shader,
  { expression, tensorOf, held, isAnySize = false }: Formula,
  shape: Shape,
  at: string,
  lanes: Lanes = null,
): { code: string; result: string } {
  const writer = new ExpressionWriter(
    (value) => held?.get(value) ?? loadStretched(shader, tensorOf(value), shape, at, lanes, isAnySize),
  );
  const result = writer.nameOf(expression);
  return { code: writer.code, result };
}

/** The operators in an expression, for a label. */
export function describeExpression(expression: Expression): string {
  return operatorsIn(expression).join('+') || 'copy';
}
