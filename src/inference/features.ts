// Any weights, with a head or without, made ready to give each image's feature vector.

import type { Backend, CompileOptions } from '../backends/backend.ts';
import { giveFirstState } from '../backends/backend.ts';
import type { Checkpoint } from '../checkpoint/checkpoint.ts';
import { fitWeights } from '../checkpoint/weights.ts';
import { programSet } from '../graph/program.ts';
import { sizeOf } from '../graph/shape.ts';
import type { Model } from '../models/model.ts';
import { buildNetwork } from '../models/network.ts';
import { preprocessingOf } from '../settings/recipes.ts';
import type { Settings } from '../settings/settings.ts';
import type { Evaluator } from '../train/evaluate.ts';
import { normalisationState } from '../train/programs/normalise.ts';
import { featureProgram } from '../train/programs/programs.ts';
import { paddedBatch } from '../train/programs/replicas.ts';

export interface Extractor {
  readonly weights: Checkpoint;
  readonly model: Model;
  readonly settings: Settings;
}

/** The features are what the last linear layer reads, as timm's `pre_logits` are, or else the pooled ones. */
export async function compileExtractor(
  backend: Backend,
  { weights, model, settings }: Extractor,
  options: CompileOptions,
): Promise<Evaluator & { readonly width: number }> {
  const network = buildNetwork(model, settings.size, { classes: 2, dropout: 0 });
  const [head, batchSize] = [network.layers.at(-1)!, paddedBatch(backend, settings.batchSize)];
  const layer =
    head.tensors.weight?.shape.length === 2 && head.inputs[0]!.shape.length === 1 ? head.inputs[0]! : network.features;
  const evaluate = featureProgram({ ...settings, network, replicas: backend.replicas }, batchSize, layer);
  const set = programSet({ evaluate }, settings.precision);
  const unread = network.tensors.filter(({ name }) => !(name in set.state));
  const state = {
    ...fitWeights(weights, model, network.tensors, unread),
    ...normalisationState(settings, weights.meanImage),
  };
  const compiled = await backend.compile(set, options);
  await giveFirstState(compiled, state);
  return { compiled, preprocessing: preprocessingOf(settings), batchSize, width: sizeOf(layer.shape) };
}
