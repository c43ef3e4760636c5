// What training and the reports know of a model's parts. A family states them in an outline.

import type { Pair } from '../graph/shape.ts';
import { GLOBAL_POOL } from './heads.ts';
import type { Layer } from './layer.ts';

/** The layer that activation maps are made from. Its last places are the grid's. */
export interface MapSource {
  readonly layer: Layer;
  readonly grid: Pair;
  /**
   * Selvaraju et al.'s Grad-CAM: the gradient is averaged over the places, and only what speaks for the class counts. In
   * recent models a few places with huge values would hide the rest.
   */
  readonly isGradCam?: boolean;
}

export interface Stage {
  /** What `freeze` takes to freeze all up to its end. */
  readonly name: string;
  /** The last layer of each. */
  readonly blocks: readonly Layer[];
}

/** What lies between the last block and the features belongs to that block. All after the features is the head. */
export interface Outline {
  readonly stem: Stage;
  readonly stages: readonly Stage[];
  readonly features: Layer;
  readonly logits: Layer;
  readonly mapSource: MapSource;
  /** The fraction of `dropPath` that a block's branches get. */
  dropFraction(block: number, blocks: number): number;
}

export interface Structure {
  /** The layer that turns the last map into a vector: what the head takes or, in a few models, the logits. */
  readonly features: Layer;
  readonly mapSource: MapSource;
  /** How many blocks follow each layer's own, for layer decay. The head counts as one. */
  readonly depths: ReadonlyMap<Layer, number>;
  /** For each residual sum, its fraction of `dropPath`. */
  readonly dropFractions: ReadonlyMap<Layer, number>;
  /** The names to offer for `freeze`, in order. */
  readonly groups: readonly string[];
  /** What to freeze to train the head alone, and to train the last stage with it. */
  readonly freezePoints: { readonly head: string; readonly lastStage: string };
}

/** From 0 for the first to 1 for the last. */
export function evenlyRising(index: number, count: number): number {
  return count > 1 ? index / (count - 1) : 1;
}

export function wholeMap(layer: Layer): MapSource {
  return { layer, grid: [layer.shape[0]!, layer.shape[1]!] };
}

export function declaredStructure(layers: readonly Layer[], outline: Outline): Structure {
  const { stem, stages, features, dropFraction } = outline;
  const mapSource = { ...outline.mapSource, isGradCam: true };
  const blocks = stages.flatMap((stage) => stage.blocks);
  const ends = new Set([...stem.blocks, ...blocks].with(-1, features));
  const [depths, dropFractions] = [new Map<Layer, number>(), new Map<Layer, number>()];
  let depth = ends.size;
  for (const layer of layers) {
    depths.set(layer, depth);
    if (layer.isResidual) dropFractions.set(layer, dropFraction(blocks.length - depth, blocks.length));
    if (ends.has(layer)) depth--;
  }
  const names = [stem, ...stages].map(({ name }) => name);
  const freezePoints = { head: GLOBAL_POOL, lastStage: names.at(-2)! };
  return { features, mapSource, depths, dropFractions, groups: [...names, GLOBAL_POOL], freezePoints };
}
