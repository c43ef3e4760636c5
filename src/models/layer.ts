// The layer graph: what a model is before it has a batch size, a mode or a back end.

import { ProgramBuilder } from '../graph/builder.ts';
import type { Expression } from '../graph/expression.ts';
import type { Value } from '../graph/program.ts';
import { type Pair, type Shape, ShapeError } from '../graph/shape.ts';

/**
 * What a tensor is for. Its first value and its weight decay follow from this. A `matrix` is [out, in], or has a
 * filter's four axes where a convolution does a fully connected layer's work. Only filters and matrices are decayed.
 */
type Role = 'filter' | 'matrix' | 'embedding' | 'bias' | 'scale' | 'shift' | 'mean' | 'variance';

export interface TensorSpec {
  readonly role: Role;
  /** As it lies on the device. */
  readonly shape: Shape;
  /** A filter's groups. */
  readonly groups?: number;
  /** A scale's first value, where that is not 1, or the deviation of an embedding's first values. */
  readonly initial?: number;
  /** For a position embedding, which can be resampled: its last rows are this grid's places. */
  readonly grid?: Pair;
}

export interface NamedTensor extends TensorSpec {
  readonly name: string;
}

/** PyTorch's. */
export const STATISTICS_MOMENTUM = 0.1;

interface ForwardContext<Key extends string = string> {
  readonly builder: ProgramBuilder;
  readonly inputs: readonly [Value, ...Value[]];
  readonly tensors: Readonly<Record<Key, Value>>;
  /** False in evaluation and in frozen layers. */
  readonly training: boolean;
  /** For a residual sum in training, the chance that an image skips the branch. */
  readonly branchDropRate: number;
  /** How far a step moves running statistics. */
  readonly momentum: Expression;
  update(tensor: Key, value: Expression): void;
  /** Uniform values that depend only on the seed, the step, this layer and each sample's place in the batch. */
  uniform(shape: Shape): Value;
}

interface LayerSpec<Key extends string = string> {
  /** Empty for an activation or a sum, which nobody needs to refer to. */
  readonly name?: string;
  /** What it does, for people: such as `conv 3×3/2`. */
  readonly kind: string;
  readonly inputs: readonly Layer[];
  readonly tensors?: Readonly<Record<Key, TensorSpec>>;
  /** What its tensors' names begin with. By default, its name and a dot. */
  readonly prefix?: string;
  /** For one sample, besides those of its weights. */
  readonly flops?: number;
  /** Whether it adds a branch, its first input, to a shortcut. */
  readonly isResidual?: boolean;
  forward(context: ForwardContext<Key>): Value;
}

export interface Layer extends Required<LayerSpec> {
  /** Of one sample. */
  readonly shape: Shape;
}

const PLAIN = { name: '', tensors: {}, flops: 0, isResidual: false };

/** Makes a layer. Its shape comes from tracing it once, so shape rules exist only for operations. */
export function defineLayer<Key extends string>(spec: LayerSpec<Key>): Layer {
  const layer = { ...PLAIN, prefix: `${spec.name}.`, ...spec } as Required<LayerSpec>;
  const builder = new ProgramBuilder();
  const inputs = spec.inputs.map((input, index) => builder.input(String(index), [1, ...input.shape]));
  try {
    return { ...layer, shape: traceLayer(builder, layer, inputs, null).shape.slice(1) };
  } catch (error) {
    throw error instanceof ShapeError ? new ShapeError(`in ${layer.name || 'a layer'}, ${error.message}`) : error;
  }
}

/** The layer that stands for a model's input. A trace supplies its value. */
export function inputLayer(shape: Shape): Layer {
  return { ...PLAIN, prefix: '', kind: 'input', inputs: [], shape, forward: ({ inputs }) => inputs[0] };
}

/** Writes one layer into a program: in training mode if `noise` is given. */
export function traceLayer(
  builder: ProgramBuilder,
  layer: Required<LayerSpec>,
  inputs: readonly Value[],
  noise: {
    readonly keys: Value;
    readonly salt: number;
    readonly branchDropRate?: number;
    readonly momentum?: Value;
  } | null,
): Value {
  if (layer.name) builder.origin = layer.name;
  const tensors = Object.entries(layer.tensors).map(([key, { shape }]) => [
    key,
    builder.state(layer.prefix + key, shape),
  ]);
  return layer.forward({
    builder,
    inputs: inputs as [Value, ...Value[]],
    tensors: Object.fromEntries(tensors),
    training: noise !== null,
    branchDropRate: noise?.branchDropRate ?? 0,
    momentum: noise?.momentum ?? STATISTICS_MOMENTUM,
    update: (key, value) => builder.write(layer.prefix + key, value),
    uniform: (shape) => {
      if (!noise) throw new Error(`${layer.name} asks for random values outside training`);
      return builder.uniform(noise.keys, noise.salt, shape);
    },
  });
}

/** A layer and all that it depends on, each after its inputs. */
export function layersUpTo(last: Layer): Layer[] {
  const layers = new Set<Layer>();
  const visit = (layer: Layer): void => {
    if (layers.has(layer)) return;
    layer.inputs.forEach(visit);
    layers.add(layer);
  };
  visit(last);
  return [...layers];
}

export function tensorsOf(layers: readonly Layer[]): NamedTensor[] {
  return layers.flatMap((layer) =>
    Object.entries(layer.tensors).map(([key, spec]) => ({ ...spec, name: layer.prefix + key })),
  );
}

/** Running statistics are tensors but not parameters. */
export function isParameter({ role }: TensorSpec): boolean {
  return role !== 'mean' && role !== 'variance';
}

export function isWeight({ role }: TensorSpec): boolean {
  return role === 'filter' || role === 'matrix';
}

export function channelsOf(layer: Layer): number {
  return layer.shape.at(-1)!;
}
