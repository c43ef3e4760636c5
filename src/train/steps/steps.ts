// Training steps, with the next one queued behind the one that runs where the back end has a queue.

import type { Tensors } from '../../backends/backend.ts';
import { stepsPerEpoch } from '../../data/batches/order.ts';
import { sameShape } from '../../graph/shape.ts';
import { learningRate } from '../../settings/schedules.ts';
import { secondsSince } from '../../util/timing.ts';
import type { Ranks } from '../distributed/ranks.ts';
import { addSums, type Sums, sumsOf } from '../metrics.ts';
import { drawMix, isMixing, mixInputs } from '../programs/mixing.ts';
import { batchInputs, stepInputs, updateInputs } from '../programs/programs.ts';
import type { Run } from '../run/run.ts';
import { needsApply, trainingProgramName } from '../run/run-programs.ts';
import type { Exchange } from './all-reduce.ts';
import { type DealtBatch, sizeAt } from './step-batches.ts';

interface DoneStep extends Pick<DealtBatch, 'count' | 'problems'> {
  /** Over all ranks. */
  readonly sums: Sums;
  /** Whether mixed precision skipped the update. */
  readonly overflowed: boolean;
  /** Seconds spent waiting for the loader since the step before. */
  readonly waited: number;
  /** Seconds in which the step only waited for the ranks' exchange. */
  readonly exchanged: number;
}

interface StepSources {
  nextBatch(): Promise<DealtBatch>;
  readonly ranks: Ranks;
  /** With several ranks that are not linked. */
  readonly exchange?: Exchange;
}

async function runStep(
  run: Run,
  { ranks, exchange }: StepSources,
  step: number,
  { calls, first, count, following }: DealtBatch,
): Promise<Pick<DoneStep, 'sums' | 'overflowed' | 'exchanged'>> {
  const { settings, dataset, spec, compiled, division } = run;
  const rate = learningRate(settings, stepsPerEpoch(dataset.train.length, settings), step);
  const [length, size] = [calls[0]!.labels.length, sizeAt(run, step)];
  const mix = isMixing(settings) && drawMix(settings, size, step);
  const outputs: Tensors[] = [];
  const awaitedBefore = compiled.awaitedSeconds?.() ?? 0;
  for (const [index, call] of calls.entries()) {
    const place = { seed: settings.seed, step, rate, count, first: first + index * length };
    const inputs = { ...stepInputs(spec, call, place), ...(mix && mixInputs(mix, call.weights, division.replicas)) };
    const next = calls[index + 1] ?? (sameShape(size, sizeAt(run, step + 1)) ? following : undefined);
    const ahead = next?.labels.length === length ? batchInputs(next) : undefined;
    const isLast = index === calls.length - 1;
    const runCall = (): Promise<Tensors> => compiled.run(trainingProgramName(run, length, size, isLast), inputs, ahead);
    outputs.push(await (isLast && division.isLinked ? ranks.inStep(runCall) : runCall()));
  }
  const own = outputs.map(({ overflow: _, ...scores }) => sumsOf(scores)).reduce(addSums);
  const sums = (await ranks.gather(own)).reduce(addSums);

  const start = performance.now();
  await exchange?.run();
  const exchanged = exchange ? secondsSince(start) : (compiled.awaitedSeconds?.() ?? 0) - awaitedBefore;
  const { overflow } = needsApply(run) ? await compiled.run('apply', updateInputs(spec, step, rate)) : outputs.at(-1)!;
  return { sums, overflowed: Boolean(overflow?.[0]), exchanged };
}

/**
 * Runs steps from `first` while `mayStart` allows. Every step that reaches the device is yielded, even when getting a
 * later batch fails, so the caller's count of steps always matches the state.
 */
export async function* runSteps(
  run: Run,
  sources: StepSources,
  first: number,
  mayStart: (step: number) => Promise<boolean>,
): AsyncGenerator<DoneStep, void> {
  const mostQueued = run.compiled.isQueued && !needsApply(run) ? 1 : 0;
  const queue: Promise<DoneStep>[] = [];
  let failure: { error: unknown } | undefined;
  for (let step = first; await mayStart(step); step++) {
    const start = performance.now();
    const batch = await sources.nextBatch().catch((error: unknown) => {
      failure = { error };
    });
    if (!batch) break;
    const { count, problems } = batch;
    const waited = secondsSince(start);
    const done = runStep(run, sources, step, batch).then((result) => ({ ...result, count, problems, waited }));
    // Its failure is met when its turn comes.
    done.catch(() => {});
    if (queue.push(done) > mostQueued) yield await queue.shift()!;
  }
  for (const done of queue) yield await done;
  if (failure) throw failure.error;
}
