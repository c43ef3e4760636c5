import { didYouMean, UserError } from '../errors.ts';
import type { ProgramBuilder } from '../graph/builder.ts';
import type { Value } from '../graph/program.ts';
import { type Pair, ShapeError, sizeOf } from '../graph/shape.ts';
import { hash } from '../random.ts';
import { inputLayer, isParameter, type Layer, type NamedTensor, tensorsOf, traceLayer } from './layer.ts';

export interface HeadOptions {
  readonly classes: number;
  readonly dropout: number;
}

/** Takes the normalised pictures and gives the logits. */
export type Architecture = (input: Layer, head: HeadOptions) => Layer;

export interface Model {
  readonly name: string;
  readonly architecture: Architecture;
  /** The side of its usual input. */
  readonly size: number;
  /** The hub repository that `--pretrained` takes by default. */
  readonly pretrained?: string;
}

/** A model at one input size and class count. */
export interface Network {
  readonly size: Pair;
  readonly classes: number;
  /** From the input to the logits, each after its inputs. */
  readonly layers: readonly Layer[];
  readonly tensors: readonly NamedTensor[];
}

export function buildNetwork(model: Model, size: Pair, head: HeadOptions): Network {
  const layers = new Set<Layer>();
  const visit = (layer: Layer): void => {
    if (layers.has(layer)) return;
    layer.inputs.forEach(visit);
    layers.add(layer);
  };
  try {
    visit(model.architecture(inputLayer([...size, 3]), head));
  } catch (error) {
    if (!(error instanceof ShapeError)) throw error;
    throw new UserError(
      `${model.name} cannot take ${size.join('×')} pictures: ${error.message}. Try --size ${model.size}.`,
    );
  }
  return { size, classes: head.classes, layers: [...layers], tensors: tensorsOf([...layers]) };
}

export function countParameters(tensors: readonly NamedTensor[]): number {
  return tensors.filter(isParameter).reduce((count, { shape }) => count + sizeOf(shape), 0);
}

/** The tensors of the last layer that has any: those that depend on the classes. */
export function headTensors({ layers }: Network): NamedTensor[] {
  return tensorsOf(layers.filter((layer) => Object.keys(layer.tensors).length > 0).slice(-1));
}

/** The layers that train when all are frozen up to and including `freeze`, a layer or a group such as `layer3`. */
export function unfrozenLayers({ layers }: Network, freeze: string | null): readonly Layer[] {
  if (freeze === null) return layers;
  const last = layers.findLastIndex(({ name }) => `${name}.`.startsWith(`${freeze}.`));
  if (last < 0) {
    const groups = [...new Set(layers.map(({ name }) => name.match(/^blocks\.\d+|^[^.]+/)?.[0] ?? ''))].filter(Boolean);
    const choices = groups.slice(0, -1).join(', ');
    throw new UserError(
      `There is no layer "${freeze}" to freeze.${didYouMean(freeze, groups)} Choose from: ${choices}.`,
    );
  }
  const unfrozen = layers.slice(last + 1);
  if (!tensorsOf(unfrozen).some(isParameter)) {
    throw new UserError(`Freezing up to ${freeze} leaves nothing to train. Name an earlier layer.`);
  }
  return unfrozen;
}

/** Writes the forward pass into a program and gives the logits. Layers not listed as training run as in evaluation. */
export function traceNetwork(
  builder: ProgramBuilder,
  { layers }: Network,
  pictures: Value,
  training?: { readonly layers: readonly Layer[]; readonly keys: Value },
): Value {
  const isTraining = new Set(training?.layers);
  const values = new Map<Layer, Value>();
  for (const [index, layer] of layers.entries()) {
    const inputs = layer.inputs.length > 0 ? layer.inputs.map((input) => values.get(input)!) : [pictures];
    const noise = training && isTraining.has(layer) ? { keys: training.keys, salt: hash('layer', index) } : null;
    values.set(layer, traceLayer(builder, layer, inputs, noise));
  }
  return values.get(layers.at(-1)!)!;
}
