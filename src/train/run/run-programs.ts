// Which programs a run needs. They are compiled together and share the state, whatever their sizes.

import { shortBatchSize } from '../../data/batches/order.ts';
import { UserError } from '../../errors.ts';
import type { Program } from '../../graph/program.ts';
import { type Pair, sameShape } from '../../graph/shape.ts';
import { tensorsOf } from '../../models/layer.ts';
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
import { trainingSizes } from '../settings/sizes.ts';
import { callSize } from '../steps/division.ts';
import { epochsDone } from './progress.ts';
import type { Plan } from './run.ts';

type Batching = Pick<Plan, 'settings' | 'division'>;

/** Whether nothing comes between a step's gradients and its update. */
export function isOneCall({ settings, division }: Batching): boolean {
  return settings.accumulate === 1 && division.ranks === 1;
}

/** For a call of `length` pictures. A short last batch has a program of its own, since padding it would disturb batch norm. */
export function trainingProgramName(plan: Batching, length: number, size: Pair): string {
  const [full, short] = isOneCall(plan) ? (['step', 'shortStep'] as const) : (['gradients', 'shortGradients'] as const);
  const kind = length === callSize(plan.division, plan.settings) ? full : short;
  return programName(kind, sameShape(size, plan.settings.size) ? undefined : size);
}

/** Refuses a size at which the model would need other weights. */
export function withSameTensors(other: TrainingSpec, { network }: TrainingSpec): TrainingSpec {
  const changed = other.network.tensors.find(({ shape }, index) => !sameShape(shape, network.tensors[index]!.shape));
  if (!changed) return other;
  throw new UserError(
    `This model's ${changed.name} depends on the size, so it cannot take both ${network.size.join('×')} and ` +
      `${other.network.size.join('×')} pictures. Give --start-size none and --eval-size none.`,
  );
}

export function programsOfRun(
  plan: Batching & Pick<Plan, 'dataset' | 'progress'>,
  specAt: (size: Pair) => TrainingSpec,
): Record<string, Program> {
  const { settings, division, dataset, progress } = plan;
  const full = callSize(division, settings);
  const short = shortBatchSize(dataset.train.length, settings);
  const programs: Record<string, Program> = {};
  const trainingProgram = isOneCall(plan) ? stepProgram : gradientsProgram;
  const lengths = new Set([full, short > 0 ? callSize(division, settings, short) : full]);
  for (const size of trainingSizes(settings, epochsDone(progress), specAt(settings.size).network.patch)) {
    const sized = specAt(size);
    for (const length of lengths) programs[trainingProgramName(plan, length, size)] = trainingProgram(sized, length);
  }
  if (!isOneCall(plan)) programs.apply = applyProgram(specAt(settings.size));

  const spec = specAt(settings.evalSize ?? settings.size);
  programs.evaluate = evaluateProgram(spec, full);
  if (settings.cacheFeatures) programs.evaluateHead = evaluateHeadProgram(spec, full);
  if (settings.ema !== null)
    programs.evaluateAverage = onAverage(programs.evaluateHead ?? programs.evaluate, tensorsOf(spec.layers));
  return programs;
}
