import type { Preprocessing } from '../augment/transform.ts';
import { type Backend, type Compiled, type CompileOptions, giveFirstState, type Tensors } from '../backends/backend.ts';
import type { Checkpoint } from '../checkpoint/checkpoint.ts';
import { assumeClasses } from '../checkpoint/classes.ts';
import type { StoredTensor } from '../checkpoint/safetensors.ts';
import { fitWeights, type Weights } from '../checkpoint/weights.ts';
import { type Batch, type Loader, prefetch } from '../data/batches/batches.ts';
import { evaluationRequests } from '../data/batches/order.ts';
import type { Samples } from '../data/samples.ts';
import { programSet } from '../graph/program.ts';
import { buildNetwork, type Network } from '../models/network.ts';
import { findModel, heldModel } from '../models/registry.ts';
import { preprocessingOf, resolveSettings } from '../settings/recipes.ts';
import type { Recipe, Settings } from '../settings/settings.ts';
import { UserError } from '../util/errors.ts';
import type { Division } from './distributed/division.ts';
import { normalisationState } from './programs/normalise.ts';
import { batchInputs, evaluateProgram } from './programs/programs.ts';
import { paddedBatch } from './programs/replicas.ts';
import { headSize, lacksHeadAlone } from './run/classes.ts';

/** A compiled `evaluate` program, and how to make its batches. */
export interface Evaluator {
  readonly compiled: Compiled;
  readonly preprocessing: Preprocessing;
  readonly batchSize: number;
}

export type TrainedWeights = Weights & { readonly classes: readonly string[] };

/** Weights that are ready to classify, and how. */
export interface Classifier {
  readonly weights: Checkpoint & TrainedWeights;
  readonly settings: Settings;
}

type Warn = (message: string) => void;

/** For a bare file of tensors. */
function assumedClasses(weights: Checkpoint, settings: Settings, warn: Warn): readonly string[] {
  const { classes, words } = assumeClasses(headSize(weights, settings) ?? 1);
  warn(`${weights.source} does not describe itself. Assuming ${words} and the default preprocessing.`);
  return classes;
}

/** `meanImage` is the one that `chosen` names. */
export function classifierOf(weights: Checkpoint, chosen: Recipe, warn: Warn, meanImage?: StoredTensor): Classifier {
  if (weights.model) heldModel(weights.model, weights.source, weights.isOwnModel);
  else if (!chosen.model)
    throw new UserError(`${weights.source} does not say which model it holds. Name it with --model.`);
  const settings = resolveSettings(chosen, Infinity, weights, meanImage);
  if (weights.isBackbone || (!weights.classes && lacksHeadAlone(weights, settings))) {
    throw new UserError(
      `${weights.source} has no classifier for ${settings.model}. Train one first, with --pretrained or --init.`,
    );
  }
  const classes = weights.classes ?? assumedClasses(weights, settings, warn);
  return { weights: { ...weights, meanImage: meanImage ?? weights.meanImage, classes }, settings };
}

/** The network that the weights are for, and all the state that it needs to evaluate. */
export function trainedNetwork(weights: TrainedWeights, settings: Settings): { network: Network; state: Tensors } {
  const model = findModel(settings.model);
  const network = buildNetwork(model, settings.size, { classes: weights.classes.length, dropout: 0 });
  const state = { ...fitWeights(weights, model, network.tensors), ...normalisationState(settings, weights.meanImage) };
  return { network, state };
}

export async function compileEvaluator(
  backend: Backend,
  weights: TrainedWeights,
  settings: Settings,
  onProgress?: CompileOptions['onProgress'],
): Promise<Evaluator> {
  const batchSize = paddedBatch(backend, settings.batchSize);
  const { network, state } = trainedNetwork(weights, settings);
  const evaluate = evaluateProgram({ ...settings, network, replicas: backend.replicas }, batchSize);
  const compiled = await backend.compile(programSet({ evaluate }, settings.precision, network.tensors), { onProgress });
  await giveFirstState(compiled, state);
  return { compiled, preprocessing: preprocessingOf(settings), batchSize };
}

/** Runs the model on every sample once, in order. Ranks take turns. */
export async function* evaluateBatches(
  { compiled, preprocessing, batchSize }: Evaluator,
  loader: Loader,
  samples: Samples,
  division?: Pick<Division, 'rank' | 'ranks'>,
): AsyncGenerator<{ batch: Batch; outputs: Tensors }> {
  const batches = prefetch(loader, evaluationRequests(samples, preprocessing, batchSize, division));
  let batch = (await batches.next()).value;
  while (batch) {
    const next = (await batches.next()).value;
    yield { batch, outputs: await compiled.run('evaluate', batchInputs(batch), next ? batchInputs(next) : undefined) };
    batch = next;
  }
}

/** `source` names the weights that gave these logits. */
export function requireFinite(logits: Float32Array, source = 'The model'): Float32Array {
  if (logits.every(Number.isFinite)) return logits;
  throw new UserError(`${source} gives values that are not finite. Use an earlier checkpoint of its run.`);
}
