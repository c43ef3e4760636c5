import { didYouMean, UserError } from '../errors.ts';
import type { ProgramBuilder } from '../graph/builder.ts';
import type { Value } from '../graph/program.ts';
import { type Pair, ShapeError, sizeOf } from '../graph/shape.ts';
import { hash } from '../random.ts';
import { inputLayer, isParameter, type Layer, type NamedTensor, tensorsOf, traceLayer } from './layer.ts';
import { GLOBAL_POOL } from './layers.ts';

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

/** The layer that turns the last map into the features that the head takes. */
export function poolLayer({ layers }: Network): Layer {
  return layers.findLast(({ name }) => name === GLOBAL_POOL)!;
}

/** Such as `layer3` or `blocks.4`. Empty for a layer without a name. */
function groupOf({ name }: Layer): string {
  return name.match(/^blocks\.\d+|^[^.]+/)?.[0] ?? '';
}

function groupsOf(layers: readonly Layer[]): string[] {
  return [...new Set(layers.map(groupOf))].filter(Boolean);
}

/** What to freeze to train the head alone, or with it the last stage: all from the group that last shrinks the map. */
export function freezePoints(model: Model): { head: string; lastStage: string } {
  const network = buildNetwork(model, [model.size, model.size], { classes: 2, dropout: 0 });
  const pool = poolLayer(network);
  const shrinking = network.layers.find(({ shape }) => shape[0] === pool.inputs[0]!.shape[0])!;
  const groups = groupsOf(network.layers);
  return { head: pool.name, lastStage: groups[groups.indexOf(groupOf(shrinking)) - 1]! };
}

/** The layers that train when all are frozen up to and including `freeze`, a layer or a group such as `layer3`. */
export function unfrozenLayers({ layers }: Network, freeze: string | null): readonly Layer[] {
  if (freeze === null) return layers;
  const last = layers.findLastIndex(({ name }) => `${name}.`.startsWith(`${freeze}.`));
  if (last < 0) {
    const groups = groupsOf(layers);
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

/** A layer whose value is given: the input, or one that all later layers depend on alone. */
export interface TraceStart {
  readonly layer: Layer;
  readonly value: Value;
}

/**
 * Writes the forward pass into a program, from `start` on, and gives each layer's value.
 * Layers not listed as training run as in evaluation.
 */
export function traceNetwork(
  builder: ProgramBuilder,
  { layers }: Network,
  start: TraceStart,
  training?: { readonly layers: readonly Layer[]; readonly keys: Value },
): Map<Layer, Value> {
  const isTraining = new Set(training?.layers);
  const values = new Map([[start.layer, start.value]]);
  for (const [index, layer] of [...layers.entries()].slice(layers.indexOf(start.layer) + 1)) {
    const inputs = layer.inputs.map((input) => values.get(input)!);
    const noise = training && isTraining.has(layer) ? { keys: training.keys, salt: hash('layer', index) } : null;
    values.set(layer, traceLayer(builder, layer, inputs, noise));
  }
  return values;
}
