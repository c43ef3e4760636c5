import type { ProgramBuilder } from '../graph/builder.ts';
import type { Value } from '../graph/program.ts';
import { type Pair, ShapeError, sameShape, sizeOf } from '../graph/shape.ts';
import { UserError } from '../util/errors.ts';
import { hash } from '../util/random.ts';
import { option, say } from '../util/wording.ts';
import { type HeadOptions, headLayer } from './heads.ts';
import { inferredStructure } from './inferred-structure.ts';
import { inputLayer, isParameter, type Layer, layersUpTo, type NamedTensor, tensorsOf, traceLayer } from './layer.ts';
import type { AuxiliaryHead, Model } from './model.ts';
import { declaredStructure, type Structure } from './structure.ts';
import { PatchError } from './tokens.ts';

/** A model at one input size and class count. */
export interface Network extends Structure {
  readonly size: Pair;
  /** What a side must be a multiple of, if the model cuts the image into patches. */
  readonly patch?: number;
  readonly classes: number;
  /** From the input to the logits, each after its inputs. An auxiliary head follows the layer that it branches from. */
  readonly layers: readonly Layer[];
  readonly auxiliary: readonly AuxiliaryHead[];
  readonly tensors: readonly NamedTensor[];
}

function withBranch(layers: readonly Layer[], { logits }: AuxiliaryHead): readonly Layer[] {
  const needed = new Set(layersUpTo(logits));
  const branch = [...needed].filter((layer) => !layers.includes(layer));
  return layers.toSpliced(layers.findLastIndex((layer) => needed.has(layer)) + 1, 0, ...branch);
}

/** The nearest sizes, below and above, that a model's patches fill. */
function nearestSizes(size: Pair, { patch, sides }: PatchError): string {
  const unit = patch * Math.round(size[0] / sides[0]);
  const rounded = (round: (x: number) => number): string =>
    [...new Set(size.map((side) => unit * Math.max(1, round(side / unit))))].join('x');
  return [...new Set([Math.floor, Math.ceil].map(rounded))].join(' or ');
}

interface Sizing {
  /** Position embeddings are stored for this size, as a checkpoint's are, and resampled at each use for another. */
  readonly evalSize?: Pair | null;
  /** The setting that gave the size, for a message. */
  readonly setting?: string;
}

export function buildNetwork(
  model: Model,
  size: Pair,
  head: HeadOptions,
  { evalSize, setting = 'size' }: Sizing = {},
): Network {
  const storedSize = evalSize ?? size;
  const stored = sameShape(size, storedSize)
    ? []
    : buildNetwork(model, storedSize, head, { setting: 'evalSize' }).tensors;
  const grids = new Map(stored.flatMap(({ name, grid }) => (grid ? [[name, grid] as const] : [])));
  try {
    const built = model.architecture(inputLayer([...size, 3]), { ...head, grids });
    const auxiliary = 'auxiliary' in built ? built.auxiliary : [];
    const layers = auxiliary.reduce(withBranch, layersUpTo('logits' in built ? built.logits : built));
    const structure = 'stages' in built ? declaredStructure(layers, built) : inferredStructure(layers);
    const tensors = tensorsOf(layers);
    const grid = tensors.findLast((tensor) => tensor.grid)?.grid;
    const patch = grid && Math.round(storedSize[0] / grid[0]);
    return { ...structure, size, patch, classes: head.classes, layers, auxiliary, tensors };
  } catch (error) {
    if (!(error instanceof ShapeError)) throw error;
    const sizes = error instanceof PatchError ? nearestSizes(size, error) : model.size;
    throw new UserError(
      'invalid-option',
      say`${model.name} cannot take ${size.join('×')} images: ${error.message}. Try ${option(setting)} ${sizes}.`,
    );
  }
}

export function countParameters(tensors: readonly NamedTensor[]): number {
  return tensors.filter(isParameter).reduce((count, { shape }) => count + sizeOf(shape), 0);
}

/** The tensors that depend on the classes, the main head's first. In a file, each one's first axis counts them. */
export function headTensors({ layers, auxiliary }: Network): NamedTensor[] {
  return tensorsOf([layers.at(-1)!, ...auxiliary.map(({ logits }) => logits)].map(headLayer));
}

export function tensorsAfterPool({ layers, features }: Network): NamedTensor[] {
  return tensorsOf(layers.slice(layers.indexOf(features)));
}

/** How many blocks follow each tensor's own. */
export function tensorDepths({ depths }: Network): Map<string, number> {
  return new Map([...depths].flatMap(([layer, depth]) => tensorsOf([layer]).map(({ name }) => [name, depth] as const)));
}

/** The layers before `layer` that the way from there to the logits also reads, as it does a residual shortcut. */
export function bypassing({ layers }: Network, layer: Layer): Layer[] {
  const place = layers.indexOf(layer);
  const read = new Set(layers.slice(place + 1).flatMap(({ inputs }) => inputs));
  return layers.slice(0, place).filter((earlier) => read.has(earlier));
}

/** A layer whose value is given, with the values of those that bypass it. */
export interface TraceStart {
  readonly layer: Layer;
  readonly value: Value;
  readonly bypasses?: ReadonlyMap<Layer, Value>;
}

/**
 * Writes the forward pass into a program, from `start` on, and gives each layer's value.
 * Layers not listed as training run as in evaluation.
 */
export function traceNetwork(
  builder: ProgramBuilder,
  { layers, dropFractions }: Network,
  start: TraceStart,
  training?: {
    readonly layers: readonly Layer[];
    readonly keys: Value;
    readonly dropPath?: number;
    readonly momentum?: Value;
  },
): Map<Layer, Value> {
  const isTraining = new Set(training?.layers);
  const values = new Map(start.bypasses).set(start.layer, start.value);
  for (const [index, layer] of [...layers.entries()].slice(layers.indexOf(start.layer) + 1)) {
    const inputs = layer.inputs.map((input) => values.get(input)!);
    const branchDropRate = (training?.dropPath ?? 0) * (dropFractions.get(layer) ?? 0);
    const noise =
      training && isTraining.has(layer)
        ? { keys: training.keys, salt: hash('layer', index), branchDropRate, momentum: training.momentum }
        : null;
    values.set(layer, traceLayer(builder, layer, inputs, noise));
  }
  return values;
}
