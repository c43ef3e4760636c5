// Trained weights, made ready to classify as their checkpoint says.

import type { Backend, CompileOptions, Tensors } from '../backends/backend.ts';
import { giveFirstState } from '../backends/backend.ts';
import type { Checkpoint } from '../checkpoint/checkpoint.ts';
import { describeTask } from '../checkpoint/checkpoint.ts';
import { assumeClasses } from '../checkpoint/classes.ts';
import type { StoredTensor } from '../checkpoint/safetensors.ts';
import { fitWeights, NAME_THE_MODEL } from '../checkpoint/weights.ts';
import { type ProgramSet, programSet } from '../graph/program.ts';
import type { Model } from '../models/model.ts';
import type { Network } from '../models/network.ts';
import { buildNetwork } from '../models/network.ts';
import { findModel, heldModel } from '../models/registry.ts';
import { preprocessingOf, resolveSettings } from '../settings/recipes.ts';
import type { Chosen, Settings } from '../settings/settings.ts';
import type { Evaluator } from '../train/evaluate.ts';
import { normalisationState } from '../train/programs/normalise.ts';
import { evaluateProgram } from '../train/programs/programs.ts';
import { paddedBatch, type Replicated } from '../train/programs/replicas.ts';
import { headSize, lacksHeadAlone } from '../train/run/classes.ts';
import type { Task } from '../train/task/task.ts';
import { createTask } from '../train/task/task.ts';
import { UserError } from '../util/errors.ts';
import { option, say } from '../util/wording.ts';

export interface Classifier {
  readonly weights: Checkpoint & { readonly classes: readonly string[] };
  readonly model: Model;
  readonly task: Task;
  readonly settings: Settings;
}

type Warn = (message: string) => void;

/** `meanImage` is the one that `chosen` names. Only a bare file of tensors is warned of. */
export function classifierOf(
  weights: Checkpoint,
  chosen: Chosen = {},
  warn?: Warn,
  meanImage?: StoredTensor,
): Classifier {
  const { source, flipAverage = false } = weights;
  if (weights.model) heldModel(weights.model, weights, chosen.ownModel);
  else if (!chosen.model)
    throw new UserError('invalid-weights', say`${source} does not say which model it holds. ${NAME_THE_MODEL}`);
  const settings = resolveSettings({ flipAverage, ...chosen }, Infinity, weights, meanImage);
  const model = findModel(settings.model, chosen.ownModel);
  if (weights.isBackbone || (!weights.classes && lacksHeadAlone(weights, model, settings.size))) {
    throw new UserError(
      'invalid-weights',
      say`${source} has no classifier for ${model.name}. Train one first, with ${option('pretrained')} or ${option('init')}.`,
    );
  }
  const assumed = (): readonly string[] => {
    const { classes, words } = assumeClasses(headSize(weights, model, settings.size) ?? 1);
    warn?.(`${source} does not describe itself. Assuming ${words} and the default preprocessing.`);
    return classes;
  };
  const classes = weights.classes ?? assumed();
  const task = createTask(weights.task ?? describeTask({}), classes.length);
  return { weights: { ...weights, meanImage: meanImage ?? weights.meanImage, classes }, model, task, settings };
}

/** The network that the weights are for, and all the state that it needs to evaluate. */
export function trainedNetwork({ weights, model, settings }: Classifier): { network: Network; state: Tensors } {
  const network = buildNetwork(model, settings.size, { classes: weights.classes.length, dropout: 0 });
  const state = { ...fitWeights(weights, model, network.tensors), ...normalisationState(settings, weights.meanImage) };
  return { network, state };
}

/** All that a device needs to run a classifier, as plain data. */
export interface Evaluable extends Omit<Evaluator, 'compiled'> {
  readonly programs: ProgramSet;
  readonly state: Tensors;
}

export function evaluableOf(
  classifier: Classifier,
  { replicas }: Replicated,
  wanted = classifier.settings.batchSize,
): Evaluable {
  const { settings, task } = classifier;
  const batchSize = paddedBatch({ replicas }, wanted);
  const { network, state } = trainedNetwork(classifier);
  const evaluate = evaluateProgram({ ...settings, network, task, replicas }, batchSize);
  const programs = programSet({ evaluate }, settings.precision, network.tensors);
  return { programs, state, preprocessing: preprocessingOf(settings), batchSize };
}

export async function compileEvaluable(
  backend: Backend,
  { programs, state, preprocessing, batchSize }: Evaluable,
  onProgress?: CompileOptions['onProgress'],
): Promise<Evaluator> {
  const compiled = await backend.compile(programs, { onProgress });
  await giveFirstState(compiled, state);
  return { compiled, preprocessing, batchSize };
}

export function compileEvaluator(
  backend: Backend,
  classifier: Classifier,
  { batchSize, onProgress }: { batchSize?: number } & Pick<CompileOptions, 'onProgress'> = {},
): Promise<Evaluator> {
  return compileEvaluable(backend, evaluableOf(classifier, backend, batchSize), onProgress);
}
