// Which programs a run needs. They are compiled together and share the state, whatever their sizes.

import { epochsDone } from '../../checkpoint/progress.ts';
import { shortBatchSize } from '../../data/batches/order.ts';
import type { Program } from '../../graph/program.ts';
import { type Pair, sameShape } from '../../graph/shape.ts';
import { tensorsOf } from '../../models/layer.ts';
import { trainingSizes } from '../../settings/sizes.ts';
import { UserError } from '../../util/errors.ts';
import { option, say } from '../../util/wording.ts';
import { callCount, callSize, type Division } from '../distributed/division.ts';
import { onAverage } from '../programs/average.ts';
import { programName } from '../programs/program-names.ts';
import {
  applyProgram,
  evaluateHeadProgram,
  evaluateProgram,
  gradientsProgram,
  stepProgram,
  type TrainingSpec,
} from '../programs/programs.ts';
import { type Replicated, sharers } from '../programs/replicas.ts';
import type { TrainingPlan } from './run.ts';

type Batching = Pick<TrainingPlan, 'settings' | 'division'>;

export function replicationOf({ replicas, ranks, isLinked }: Division): Replicated {
  return { replicas, linkedRanks: isLinked ? ranks : 1 };
}

export function exchangesOnHost({ ranks, isLinked }: Division): boolean {
  return ranks > 1 && !isLinked;
}

/**
 * Whether the update is a call of its own. Where the back end sums, the last part makes it instead, so that the one sum
 * travels during that part's backward pass. That takes a second large program, which one device is spared.
 */
export function needsApply({ settings, division }: Batching): boolean {
  return exchangesOnHost(division) || (settings.accumulate > 1 && sharers(replicationOf(division)) === 1);
}

const KINDS = {
  step: { short: 'shortStep', make: stepProgram },
  gradients: { short: 'shortGradients', make: gradientsProgram },
  lastPart: { short: 'shortLastPart', make: (spec: TrainingSpec, batch: number) => stepProgram(spec, batch, true) },
} as const;

function kindOf(plan: Batching, isLast: boolean): keyof typeof KINDS {
  if (!isLast || needsApply(plan)) return 'gradients';
  return plan.settings.accumulate > 1 ? 'lastPart' : 'step';
}

/**
 * For a call of `length` images, which may be its step's last. A short last batch has programs of its own, since
 * padding it would disturb batch norm.
 */
export function trainingProgramName(plan: Batching, length: number, size: Pair, isLast: boolean): string {
  const kind = kindOf(plan, isLast);
  const isFull = length === callSize(plan.division, plan.settings);
  return programName(isFull ? kind : KINDS[kind].short, sameShape(size, plan.settings.size) ? undefined : size);
}

/** Those that take a batch of `batch` images of this size. */
function trainingPrograms(plan: Batching, spec: TrainingSpec, size: Pair, batch: number): Record<string, Program> {
  const { settings, division } = plan;
  const length = callSize(division, settings, batch);
  const programs: Record<string, Program> = {};
  for (const isLast of callCount(division, settings, batch) > 1 ? [false, true] : [true]) {
    programs[trainingProgramName(plan, length, size, isLast)] ??= KINDS[kindOf(plan, isLast)].make(spec, length);
  }
  return programs;
}

/** Refuses a size at which the model would need other weights. */
export function withSameTensors(other: TrainingSpec, { network }: TrainingSpec): TrainingSpec {
  const changed = other.network.tensors.find(({ shape }, index) => !sameShape(shape, network.tensors[index]!.shape));
  if (!changed) return other;
  throw new UserError('invalid-option', [
    `This model's ${changed.name} depends on the size, so it cannot take both ${network.size.join('×')} and `,
    say`${other.network.size.join('×')} images. Give ${option('startSize', null)} and ${option('evalSize', null)}.`,
  ]);
}

export function programsOfRun(
  plan: Batching & Pick<TrainingPlan, 'dataset' | 'progress'>,
  specAt: (size: Pair) => TrainingSpec,
): Record<string, Program> {
  const { settings, division, dataset, progress } = plan;
  const full = callSize(division, settings);
  const short = shortBatchSize(dataset.train.length, settings);
  const programs: Record<string, Program> = {};
  const { patch } = specAt(settings.size).network;
  for (const size of settings.epochs > 0 ? trainingSizes(settings, epochsDone(progress), patch) : []) {
    const sized = specAt(size);
    for (const batch of [settings.batchSize, short].filter(Boolean))
      Object.assign(programs, trainingPrograms(plan, sized, size, batch));
  }
  if (needsApply(plan) && settings.epochs > 0) programs.apply = applyProgram(specAt(settings.size));

  const spec = specAt(settings.evalSize ?? settings.size);
  programs.evaluate = evaluateProgram(spec, full);
  if (settings.cacheFeatures) programs.evaluateHead = evaluateHeadProgram(spec, full);
  if (settings.ema !== null)
    programs.evaluateAverage = onAverage(programs.evaluateHead ?? programs.evaluate, tensorsOf(spec.layers));
  return programs;
}
