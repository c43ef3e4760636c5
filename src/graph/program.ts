// What the core hands to a back end: plain data, which can be sent to a worker.

import type { Composite } from './composites.ts';
import type { Expression } from './expression.ts';
import { formatShape, mapAxes, type Shape, sizeOf, type Window } from './shape.ts';

/** Only inputs have a type other than float32. */
export type DataType = 'float32' | 'int32' | 'uint8';

export interface Value {
  readonly id: number;
  readonly shape: Shape;
  readonly type: DataType;
}

/** One that a pass makes, outside any builder. */
export function newValue(shape: Shape): Value {
  return { id: -1, shape, type: 'float32' };
}

export interface Convolution extends Window {
  readonly groups: number;
}

/** Whether TensorFlow's and tfjs's depthwise kernels can run it. They take one stride for both axes. */
export function suitsDepthwiseKernels(input: Shape, { groups, stride }: Convolution): boolean {
  return groups > 1 && groups === mapAxes(input).channels && stride[0] === stride[1];
}

/**
 * Each comment gives inputs → outputs. Maps are [batch, height, width, channels] and filters are
 * [height, width, input channels / groups, output channels].
 */
export type Operation =
  /** → the array of this name that the caller passes */
  | { readonly kind: 'input'; readonly name: string }
  /** → the tensor of this name, as it was before the program began */
  | { readonly kind: 'state'; readonly name: string }
  /** → these values */
  | { readonly kind: 'constant'; readonly values: readonly number[] }
  /** int32 keys[batch] → element i of sample n is `uniformAt(keys[n] ^ salt, i)` */
  | { readonly kind: 'uniform'; readonly salt: number }
  /** the values that the expression reads → its result, broadcast to the output's shape */
  | { readonly kind: 'map'; readonly expression: Expression }
  /** x → x reduced over the axes, which stay with a length of one */
  | { readonly kind: 'reduce'; readonly reduction: 'sum' | 'max'; readonly axes: readonly number[] }
  /** values → a scalar: 1 if any of their elements is infinite or not a number, else 0 */
  | { readonly kind: 'anyNonFinite' }
  /** values → each one summed over the replicas of all ranks, in one exchange. With `mayRound` it may go in 16 bits. */
  | { readonly kind: 'sumReplicas'; readonly mayRound: boolean }
  /** x → the same elements in the output's shape */
  | { readonly kind: 'reshape' }
  /** x → x with axis `order[i]` in place i */
  | { readonly kind: 'transpose'; readonly order: readonly number[] }
  /** parts → the parts joined along the axis */
  | { readonly kind: 'concat'; readonly axis: number }
  /** x → as much of the axis as the output holds, from `start` */
  | { readonly kind: 'slice'; readonly axis: number; readonly start: number }
  /** table[rows, columns], indices → the row at each index, [...indices, columns]. Indices must be whole and within. */
  | { readonly kind: 'lookup' }
  /** a, b → their product over the last two axes. b has a's other axes, or is one matrix for all of a's rows. */
  | { readonly kind: 'matmul'; readonly transposeA: boolean; readonly transposeB: boolean }
  /** See composites.ts. */
  | { readonly kind: 'composite'; readonly composite: Composite }
  /** dy, y, the composite's inputs → a gradient for each of those inputs */
  | { readonly kind: 'compositeGradient'; readonly composite: Composite }
  /** x, filter → y */
  | { readonly kind: 'conv'; readonly window: Convolution }
  /** dy, filter → dx */
  | { readonly kind: 'convInputGradient'; readonly window: Convolution }
  /** dy, x → dfilter */
  | { readonly kind: 'convFilterGradient'; readonly window: Convolution }
  /** x, scale, shift → y, the batch's mean, its biased variance */
  | { readonly kind: 'batchNorm'; readonly epsilon: number }
  /** dy, x, scale, and the mean and variance that `batchNorm` gave → dx, dscale, dshift */
  | { readonly kind: 'batchNormGradient'; readonly epsilon: number }
  /** x → y. Padding never wins. */
  | { readonly kind: 'maxPool'; readonly window: Window }
  /** dy, x, y → dx. Among equals, the first in its window takes the gradient. */
  | { readonly kind: 'maxPoolGradient'; readonly window: Window }
  /** x → y. Padding counts in the divisor. */
  | { readonly kind: 'averagePool'; readonly window: Window }
  /** dy → dx */
  | { readonly kind: 'averagePoolGradient'; readonly window: Window };

export type Node = Operation & {
  readonly inputs: readonly Value[];
  readonly outputs: readonly Value[];
  /** The layer or parameter that it was made for. */
  readonly origin: string;
};

export type NodeOf<Kind extends Node['kind']> = Extract<Node, { kind: Kind }>;

type Factors = Pick<NodeOf<'matmul'>, 'transposeA' | 'transposeB'> & {
  readonly inputs: readonly { readonly shape: Shape }[];
};

/** For a profile. */
export function describeProduct({ inputs: [a, b], transposeA, transposeB }: Factors): string {
  return `matmul ${formatShape(a!.shape)}${transposeA ? 'ᵀ' : ''}×${formatShape(b!.shape)}${transposeB ? 'ᵀ' : ''}`;
}

/** A matrix product as `count` separate ones. Where b is one matrix, all of a's rows make one. */
export function productAxes({
  inputs: [a, b],
  transposeA,
  transposeB,
}: Factors): Record<'count' | 'rows' | 'inner' | 'columns', number> {
  const [count, inner] = [sizeOf(b!.shape.slice(0, -2)), a!.shape.at(transposeA ? -2 : -1)!];
  return { count, rows: sizeOf(a!.shape) / count / inner, inner, columns: b!.shape.at(transposeB ? -2 : -1)! };
}

/**
 * How `count` devices share a call, each running the program on its own copy of the state. The program's shapes are one
 * replica's. Any input not named here goes whole to each, and any output not named comes from the first.
 */
export interface Replication {
  readonly count: number;
  /** Inputs that are cut into equal parts along their first axis. */
  readonly divided: readonly string[];
  /** Outputs that are joined along their first axis, in order. */
  readonly joined: readonly string[];
  /** Outputs that are added up. */
  readonly summed: readonly string[];
}

export interface Program {
  /** Each node comes after those that make its inputs. */
  readonly nodes: readonly Node[];
  readonly outputs: Readonly<Record<string, Value>>;
  /** New values of state tensors. They take effect together, after everything else. */
  readonly writes: Readonly<Record<string, Value>>;
  /** Only where there are several replicas and something to divide. */
  readonly replication?: Replication;
}

export const PRECISIONS = ['fp32', 'mixed'] as const;

/** `mixed` lets a back end store activations, and their gradients, in 16 bits. Sums and the state stay float32. */
export type Precision = (typeof PRECISIONS)[number];

/** Programs that share one state of named float32 tensors. */
export interface ProgramSet {
  readonly state: Readonly<Record<string, Shape>>;
  readonly programs: Readonly<Record<string, Program>>;
  readonly precision: Precision;
}

/** What a run leaves behind: its outputs, and the state's new values. */
export function resultsOf({ outputs, writes }: Program): Value[] {
  return [...Object.values(outputs), ...Object.values(writes)];
}

export function nodesOfKind<Kind extends Node['kind']>(program: Program, kind: Kind): NodeOf<Kind>[] {
  return program.nodes.filter((node): node is NodeOf<Kind> => node.kind === kind);
}

/** Gathers programs into a set whose state is every tensor that one of them reads or writes, and those in `kept`. */
export function programSet(
  programs: Readonly<Record<string, Program>>,
  precision: Precision = 'fp32',
  kept: readonly { readonly name: string; readonly shape: Shape }[] = [],
): ProgramSet {
  const state: Record<string, Shape> = {};
  for (const program of Object.values(programs)) {
    for (const node of nodesOfKind(program, 'state')) state[node.name] = node.outputs[0]!.shape;
    for (const [name, value] of Object.entries(program.writes)) state[name] = value.shape;
  }
  for (const { name, shape } of kept) state[name] = shape;
  return { state, programs, precision };
}
