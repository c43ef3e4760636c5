// Whether a run's tensors fit in memory. A system that runs out of it kills the process without a word.

import { type Program, resultsOf, type Value } from '../../graph/program.ts';
import { sizeOf } from '../../graph/shape.ts';
import { UserError } from '../../util/errors.ts';
import { bytes } from '../../util/format.ts';
import type { Reporter } from '../../util/messages.ts';
import { option, say, type Text } from '../../util/wording.ts';
import { pieceCount } from '../distributed/division.ts';
import { planPrograms, type TrainingPlan } from '../run/run.ts';

/** Of the memory. The rest is for what `leastBytes` leaves out, kernels' scratch space, the loader and the system. */
const SAFE_SHARE = 0.4;

/** The most elements that are alive at once. A map's result is left out: a back end may fuse it, or write it in place. */
function peakElements(program: Program): number {
  const { nodes } = program;
  const lastUse = new Map<Value, number>();
  for (const [at, { inputs }] of nodes.entries()) for (const value of inputs) lastUse.set(value, at);
  for (const value of resultsOf(program)) lastUse.delete(value);
  const changes = new Float64Array(nodes.length + 1);
  for (const [at, { kind, outputs }] of nodes.entries()) {
    if (['input', 'state', 'reshape', 'map'].includes(kind)) continue;
    for (const value of outputs) {
      changes[at]! += sizeOf(value.shape);
      changes[(lastUse.get(value) ?? at) + 1]! -= sizeOf(value.shape);
    }
  }
  let [alive, peak] = [0, 0];
  for (const change of changes) {
    alive += change;
    peak = Math.max(peak, alive);
  }
  return peak;
}

/** For one process. It errs low, so that a run that would fit is not refused. */
export function leastBytes({ programs: { state, programs, precision }, division }: TrainingPlan): number {
  const stored = Object.values(state).reduce((sum, shape) => sum + sizeOf(shape), 0);
  const peak = Math.max(...Object.values(programs).map(peakElements));
  return division.replicas * (4 * stored + (precision === 'mixed' ? 2 : 4) * peak);
}

function advice(plan: TrainingPlan, available: number): Text {
  const { settings, division } = plan;
  for (let parts = 2; settings.batchSize / parts >= 2 * pieceCount(division, settings); parts *= 2) {
    const batchSize = Math.floor(settings.batchSize / parts);
    const smaller = planPrograms({ ...plan, settings: { ...settings, batchSize } }, division);
    if (leastBytes(smaller) <= SAFE_SHARE * available)
      return say`Give ${option('batchSize', batchSize)}, or keep the batch with ${option('accumulate', parts * settings.accumulate)}.`;
  }
  return say`Choose a smaller ${option('model')} or ${option('size')}.`;
}

/** Refuses a run that cannot fit in `available` bytes, and warns of one that may not. Both name a batch that fits. */
export function requireMemory(plan: TrainingPlan, available: number, report: Pick<Reporter, 'warn'>): void {
  const needed = leastBytes(plan);
  if (needed <= SAFE_SHARE * available) return;
  const { model, batchSize } = plan.settings;
  const problem = `Training ${model} on batches of ${batchSize} needs at least ${bytes(needed)} of memory, and there is ${bytes(available)}. `;
  if (needed > available) throw new UserError('device', [problem, advice(plan, available)]);
  report.warn([problem, 'It may take twice that or more, and be killed. ', advice(plan, available)]);
}
