// A network for people: as rows of a table, and as a graph.

import { sizeOf } from '../graph/shape.ts';
import { channelsOf, isWeight, type Layer, layersUpTo, tensorsOf } from './layer.ts';
import { countParameters, type Network } from './network.ts';

export interface LayerSummary {
  readonly name: string;
  readonly kind: string;
  /** Of one sample's output: height, width and channels, or channels alone. */
  readonly shape: readonly number[];
  readonly parameters: number;
  /** Of one image's forward pass. Only convolutions, linear layers and attention count, a multiply-add as two. */
  readonly flops: number;
  /** It runs in training alone. */
  readonly isAuxiliary: boolean;
}

function flopsOf(layer: Layer): number {
  const weights = tensorsOf([layer]).filter(isWeight);
  return layer.flops + (2 * countParameters(weights) * sizeOf(layer.shape)) / channelsOf(layer);
}

/** Of the forward pass in evaluation. */
export function totalFlops(layers: readonly LayerSummary[]): number {
  return layers.reduce((sum, { flops, isAuxiliary }) => sum + (isAuxiliary ? 0 : flops), 0);
}

export function summarise({ layers }: Network): LayerSummary[] {
  const main = new Set(layersUpTo(layers.at(-1)!));
  return layers.map((layer) => ({
    name: layer.name,
    kind: layer.kind,
    shape: layer.shape,
    parameters: countParameters(tensorsOf([layer])),
    flops: flopsOf(layer),
    isAuxiliary: !main.has(layer),
  }));
}

/** In Graphviz's language. */
export function toDot(title: string, network: Network): string {
  const places = new Map(network.layers.map((layer, place) => [layer, place]));
  const nodes = summarise(network).map(({ name, kind, shape, parameters, isAuxiliary }, place) => {
    const label = JSON.stringify([name, kind, shape.join('×')].filter(Boolean).join('\n'));
    const style = ['rounded', ...(parameters > 0 ? ['filled'] : []), ...(isAuxiliary ? ['dashed'] : [])];
    return `  ${place} [label=${label}, style="${style.join(',')}"];`;
  });
  const edges = network.layers.flatMap(({ inputs }, place) =>
    inputs.map((input) => `  ${places.get(input)} -> ${place};`),
  );
  const look = '  node [shape=box, fillcolor=lightblue, fontname=Helvetica];';
  return [`digraph ${JSON.stringify(title)} {`, look, ...nodes, ...edges, '}', ''].join('\n');
}
