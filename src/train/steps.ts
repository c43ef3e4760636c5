// Training steps, with the next one queued behind the one that runs where the back end has a queue.

import type { Tensors } from '../backends/backend.ts';
import { stepsPerEpoch } from '../data/order.ts';
import { type StepBatch, stepInputs } from './programs.ts';
import { type Run, stepProgramName } from './run.ts';
import { learningRate } from './schedules.ts';

export interface DoneStep {
  readonly batch: StepBatch;
  readonly outputs: Tensors;
  /** Seconds spent waiting for the loader since the step before. */
  readonly waited: number;
}

/**
 * Runs steps from `first` while `mayStart` allows. Every step that reaches the device is yielded, even when getting a
 * later batch fails, so the caller's count of steps always matches the state.
 */
export async function* runSteps(
  { settings, dataset, spec, compiled }: Run,
  first: number,
  mayStart: (step: number) => boolean,
  nextBatch: () => Promise<StepBatch>,
): AsyncGenerator<DoneStep, void> {
  const steps = stepsPerEpoch(dataset.train.length, settings);
  const queue: Promise<DoneStep>[] = [];
  let failure: { error: unknown } | undefined;
  for (let step = first; mayStart(step); step++) {
    const start = performance.now();
    const batch = await nextBatch().catch((error: unknown) => {
      failure = { error };
    });
    if (!batch) break;
    const waited = (performance.now() - start) / 1000;
    const rate = learningRate(settings, steps, step);
    const inputs = stepInputs(spec.optimizer, batch, { seed: settings.seed, step, rate });
    const done = compiled
      .run(stepProgramName(batch.labels.length, settings), inputs)
      .then((outputs) => ({ batch, outputs, waited }));
    // Its failure is met when its turn comes.
    done.catch(() => {});
    if (queue.push(done) > (compiled.isQueued ? 1 : 0)) yield await queue.shift()!;
  }
  for (const done of queue) yield await done;
  if (failure) throw failure.error;
}
