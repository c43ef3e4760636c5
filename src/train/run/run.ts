// A run made ready: its programs compiled, its state on the device, and its checkpoints one call away.

import {
  type Backend,
  type Compiled,
  type CompileOptions,
  giveFirstState,
  type KernelChoices,
  type Tensors,
} from '../../backends/backend.ts';
import type { Resumable } from '../../checkpoint/checkpoint.ts';
import { describeTask, encodeCheckpoint } from '../../checkpoint/checkpoint.ts';
import { MEAN_IMAGE } from '../../checkpoint/mean-image.ts';
import { awaitsProbe, type Progress, START } from '../../checkpoint/progress.ts';
import { asBackbone, fitWeights, type Weights } from '../../checkpoint/weights.ts';
import { type Dataset, fingerprint, isMultiLabel } from '../../data/dataset.ts';
import { type ProgramSet, programSet } from '../../graph/program.ts';
import { type Pair, sameShape, sizeOf } from '../../graph/shape.ts';
import { unfrozenLayers } from '../../models/freezing.ts';
import { initialValues } from '../../models/initialise.ts';
import { channelsOf, type NamedTensor, tensorsOf } from '../../models/layer.ts';
import type { Model } from '../../models/model.ts';
import { buildNetwork, headTensors, tensorsAfterPool } from '../../models/network.ts';
import { findModel } from '../../models/registry.ts';
import { branchEnds } from '../../models/residual.ts';
import { preprocessingOf } from '../../settings/recipes.ts';
import type { Settings } from '../../settings/settings.ts';
import { UserError } from '../../util/errors.ts';
import { bytes } from '../../util/format.ts';
import { MOST_CHECKPOINT_BYTES } from '../../util/limits.ts';
import { option, say } from '../../util/wording.ts';
import { callSize, checkDivision, type Division, UNDIVIDED } from '../distributed/division.ts';
import { firstAverages } from '../programs/average.ts';
import { lossWeightsOf } from '../programs/class-weights.ts';
import { LOSS_SCALE } from '../programs/loss-scale.ts';
import { normalisationState } from '../programs/normalise.ts';
import { createOptimizer } from '../programs/optimizers.ts';
import { isGradient, type TrainingSpec } from '../programs/programs.ts';
import { createTask } from '../task/task.ts';
import type { Findings } from '../validation.ts';
import { headFits, withClassesOf, withKeptRows } from './classes.ts';
import { checkCacheable, FeatureCache } from './feature-cache.ts';
import { checkProbe, probedSamples } from './probe.ts';
import { programsOfRun, replicationOf, withSameTensors } from './run-programs.ts';
import type { Teacher, Teaching } from './teacher.ts';

/** All that is known before a device is touched. Every mistake in the settings or the weights shows by now. */
export interface TrainingPlan {
  readonly settings: Settings;
  readonly model: Model;
  readonly dataset: Dataset;
  readonly spec: TrainingSpec;
  readonly division: Division;
  readonly programs: ProgramSet;
  readonly progress: Progress;
  /** The latest that the run has had, on a back end that chooses them. */
  readonly kernels?: KernelChoices;
  /** Those that `probe` had computed when the run stopped. */
  readonly storedFeatures?: Float32Array;
  /** The one that the settings name. */
  readonly teacher?: Teacher;
}

export interface Run extends TrainingPlan {
  readonly compiled: Compiled;
  /** With `cacheFeatures`. The loop fills it, and it lasts as long as the run. */
  readonly features?: FeatureCache;
  /** With `probe`, until the head is fitted. */
  readonly headInputs?: FeatureCache;
  readonly teaching?: Teaching;
  readonly backend: Backend;
}

/** In the `last` of a run whose head is not yet fitted. */
const HEAD_INPUTS = 'probe/features';

export function trainingSpec(
  settings: Settings,
  classes: number,
  model: Model = findModel(settings.model),
  sizeSetting?: string,
): TrainingSpec {
  const { size, evalSize, dropout } = settings;
  const network = buildNetwork(model, size, { classes, dropout }, { evalSize, setting: sizeSetting });
  const layers = unfrozenLayers(network, settings.freeze);
  return {
    ...settings,
    network,
    layers,
    optimizer: createOptimizer(settings),
    task: createTask(describeTask(settings), classes),
  };
}

/** Leaves room for the description, with a million classes' names. */
const MOST_STATE_BYTES = MOST_CHECKPOINT_BYTES - 10 ** 8;

function requireSavable({ model }: Settings, programs: ProgramSet): void {
  const needed = Object.values(lastingState({ programs })).reduce((sum, shape) => sum + 4 * sizeOf(shape), 0);
  if (needed <= MOST_STATE_BYTES) return;
  throw new UserError('invalid-option', [
    `A checkpoint of this ${model} would take ${bytes(needed)}, and the most is ${bytes(MOST_STATE_BYTES)}. `,
    say`Freeze its first layers with ${option('freeze')}, or give ${option('ema', null)} or ${option('optimizer', 'sgd')}.`,
  ]);
}

export function planPrograms(
  { settings, model, dataset, progress }: Pick<TrainingPlan, 'settings' | 'model' | 'dataset' | 'progress'>,
  division = UNDIVIDED,
): TrainingPlan {
  checkDivision(division, settings);
  const task = createTask(describeTask(settings, isMultiLabel(dataset)), dataset.classes.length);
  if (task.thresholds && settings.loss !== 'binary') {
    throw new UserError(
      'invalid-option',
      say`${dataset.root} gives an image several labels, which needs ${option('loss', 'binary')}. For each combination of them to be one class, give ${option('multiLabel', false)}.`,
    );
  }
  const common = { ...replicationOf(division), task, lossWeights: lossWeightsOf(settings, dataset) };
  const spec = { ...trainingSpec(settings, dataset.classes.length, model), ...common };
  if (settings.dropPath > 0 && !spec.layers.some(({ isResidual }) => isResidual)) {
    throw new UserError(
      'invalid-option',
      say`No residual block of ${settings.model} trains, so there is none to drop. Give ${option('dropPath', 0)}.`,
    );
  }
  if (settings.cacheFeatures) checkCacheable(spec, dataset);
  if (settings.probe) checkProbe(spec);
  else if (settings.epochs === 0)
    throw new UserError(
      'invalid-option',
      say`${option('epochs', 0)} would train nothing. Give more, or ${option('probe')} to fit the head alone.`,
    );
  const specAt = (size: Pair): TrainingSpec => {
    if (sameShape(size, settings.size)) return spec;
    const resized: Settings = { ...settings, size: [...size], evalSize: settings.evalSize ?? settings.size };
    return withSameTensors({ ...trainingSpec(resized, dataset.classes.length, model, 'startSize'), ...common }, spec);
  };
  const each = programsOfRun({ settings, division, dataset, progress }, specAt);
  const programs = programSet(each, settings.precision, spec.network.tensors);
  requireSavable(settings, programs);
  return { settings, model, division, dataset, spec, progress, programs };
}

export function divided(plan: TrainingPlan, division: Division): TrainingPlan {
  if (division.ranks * division.replicas === 1) return plan;
  return { ...plan, ...planPrograms(plan, division) };
}

/** All but the gradients, which are zero between steps. So a run resumes however its batches are then divided. */
export function lastingState({ programs }: Pick<TrainingPlan, 'programs'>): ProgramSet['state'] {
  return Object.fromEntries(Object.entries(programs.state).filter(([name]) => !isGradient(name)));
}

function weightNames({ settings, spec }: TrainingPlan): string[] {
  return [...spec.network.tensors.map(({ name }) => name), ...(settings.meanImage ? [MEAN_IMAGE] : [])];
}

/** What `last` holds. A run with `probe` saves before its first step, when the optimizer has nothing to keep. */
export function savedNames(plan: TrainingPlan, step: number): string[] {
  return plan.settings.probe && step === 0 ? weightNames(plan) : Object.keys(lastingState(plan));
}

/** The tensors that start at random. */
function freshTensors(weights: Weights | undefined, spec: TrainingSpec, dataset: Dataset): readonly NamedTensor[] {
  const { network } = spec;
  if (!weights) return network.tensors;
  if (!weights.isBackbone) return headFits(weights, network, dataset) ? [] : headTensors(network);
  const head = new Set(headTensors(network).map(({ name }) => name));
  const fresh = tensorsAfterPool(network).filter(({ name }) => head.has(name) || !weights.tensors.has(name));
  if (tensorsOf(spec.layers).length >= fresh.length) return fresh;
  throw new UserError(
    'invalid-option',
    say`${option('freeze')} would keep ${fresh[0]!.name} at its random first values. Name an earlier layer.`,
  );
}

/** A new run, from random values or from `given`. `meanImage` is the one that the settings name. */
export function planRun(
  settings: Settings,
  dataset: Dataset,
  given?: Weights,
  meanImage = given?.meanImage,
  model = findModel(settings.model),
): { plan: TrainingPlan; state: Tensors; hasNewHead: boolean } {
  if (settings.freeze !== null && !given) {
    throw new UserError('invalid-option', [
      say`${option('freeze')} would keep layers at their random first values. `,
      {
        usually: say`Add ${option('pretrained')} or ${option('init')}.`,
        page: 'Choose pretrained weights or a file, or train everything.',
      },
    ]);
  }
  const weights = given && asBackbone(given, model);
  const planned = planPrograms({
    settings,
    model,
    dataset: withClassesOf(weights, dataset, settings, model),
    progress: START,
  });
  const fresh = freshTensors(weights, planned.spec, planned.dataset);
  const hasNewHead = weights !== undefined && fresh.length > 0;
  const state = weights ? fitWeights(weights, model, planned.spec.network.tensors, fresh) : {};
  for (const tensor of fresh) state[tensor.name] = initialValues(tensor, settings.seed, settings);
  if (hasNewHead && settings.init)
    Object.assign(state, withKeptRows(state, planned.spec.network, weights, planned.dataset.classes));
  if (settings.zeroInitResidual && !weights) for (const name of branchEnds(planned.spec.layers)) state[name]!.fill(0);
  const averages = settings.ema !== null && firstAverages(state, tensorsOf(planned.spec.layers));
  return { plan: planned, state: { ...state, ...averages, ...normalisationState(settings, meanImage) }, hasNewHead };
}

/** The run that `checkpoint` left off. `settings` are its own, but for those that may change. */
export function planResumed(
  settings: Settings,
  dataset: Dataset,
  checkpoint: Resumable,
  model = findModel(settings.model),
): { plan: TrainingPlan; state: Tensors } {
  const { progress, kernels } = checkpoint.training;
  const planned = planPrograms({ settings, model, dataset, progress });
  const names = savedNames(planned, progress.step).filter((name) => name !== MEAN_IMAGE);
  const wanted = names.map((name) => ({ name, shape: planned.programs.state[name]! }));
  const isNewlyMixed = settings.precision !== checkpoint.training.settings.precision;
  const fresh = isNewlyMixed ? Object.values(LOSS_SCALE).map((name) => ({ name, shape: [] })) : [];
  const state = fitWeights(checkpoint, model, wanted, fresh);
  const averages = settings.ema !== null && firstAverages(state, tensorsOf(planned.spec.layers));
  return {
    plan: { ...planned, kernels, storedFeatures: checkpoint.tensors.get(HEAD_INPUTS)?.values.slice() },
    state: { ...averages, ...state, ...normalisationState(settings, checkpoint.meanImage) },
  };
}

export async function startRun(
  backend: Backend,
  planned: TrainingPlan,
  state: Tensors,
  onProgress?: CompileOptions['onProgress'],
): Promise<Run> {
  const { settings, progress, spec, storedFeatures, programs, kernels } = planned;
  const compiled = await backend.compile(programs, { kernels, isBrief: settings.epochs === 0, onProgress });
  await giveFirstState(compiled, state);
  const { features: pool, layers } = spec.network;
  const features = settings.cacheFeatures ? new FeatureCache('features', channelsOf(pool)) : undefined;
  const headInputs = awaitsProbe(progress, settings)
    ? new FeatureCache('headInput', channelsOf(layers.at(-1)!.inputs[0]!))
    : undefined;
  if (storedFeatures) headInputs?.restore(probedSamples(planned), storedFeatures);
  const { teacher, division } = planned;
  const teaching = teacher && {
    ...teacher,
    evaluator: await teacher.compile(backend, callSize(division, settings), onProgress).catch((error: unknown) => {
      compiled.dispose();
      throw error;
    }),
  };
  return { ...planned, backend, compiled, features, headInputs, teaching, kernels: compiled.kernels ?? kernels };
}

/** The run's weights, or with `resumable`, all that it needs to go on. */
export function checkpointOf(
  run: TrainingPlan & Pick<Run, 'headInputs'>,
  state: Tensors,
  resumable?: { readonly progress: Progress; readonly sources: readonly string[] },
  { thresholds, prototypes, outOfFold }: Findings = {},
): Uint8Array {
  const { settings, model, dataset, spec, programs, kernels } = run;
  const names = resumable ? savedNames(run, resumable.progress.step) : weightNames(run);
  const tensors = new Map(names.map((name) => [name, { shape: programs.state[name]!, values: state[name]! }]));
  const values = resumable && awaitsProbe(resumable.progress, settings) && run.headInputs?.stored(probedSamples(run));
  if (values && values.length > 0) tensors.set(HEAD_INPUTS, { shape: [values.length], values });
  const counts = { train: dataset.train.length, val: dataset.val.length, split: dataset.split };
  return encodeCheckpoint(tensors, {
    model: settings.model,
    isOwnModel: model.origin === 'own',
    classes: dataset.classes,
    preprocessing: preprocessingOf(settings),
    task: { ...spec.task.description, thresholds },
    flipAverage: settings.flipAverage,
    trainedOn: dataset.trainedOn?.(),
    outOfFold,
    prototypes,
    training: resumable && {
      settings,
      progress: resumable.progress,
      data: { sources: [...resumable.sources], ...dataset.options, fingerprint: fingerprint(dataset), ...counts },
      kernels,
    },
  });
}
