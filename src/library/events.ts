// A run as the library's caller sees it: an iterator of events, which stops the run when it is left.

import { stepsPerEpoch } from '../data/batches/order.ts';
import { type LoopOptions, type TrainEvent, train } from '../train/loop.ts';
import type { Run } from '../train/run/run.ts';
import { skippedInWords } from '../util/format.ts';
import type { TrainingEvent } from './types.ts';

/** Settles once the caller has dealt with the event, or has left. */
export type Tell = (event: TrainingEvent) => Promise<void>;

/** Passes on a `progress` event only if it shows another whole percentage. */
function thinned(tell: Tell): Tell {
  let shown = '';
  return async (event) => {
    if (event.type !== 'progress') return tell(event);
    const [before, now] = [shown, `${event.activity} ${Math.floor(100 * event.share)}`];
    shown = now;
    if (now !== before) await tell(event);
  };
}

/** What `work` tells. Its signal aborts with `signal` or when the iterator is left, which then waits for it to end. */
export async function* eventsOf(
  signal: AbortSignal | undefined,
  work: (tell: Tell, signal: AbortSignal) => Promise<void>,
): AsyncGenerator<TrainingEvent, void, undefined> {
  if (signal?.aborted) return;
  const halt = new AbortController();
  const stop = (): void => halt.abort();
  const queue: { event: TrainingEvent; release(): void }[] = [];
  let [isOver, hasLeft] = [false, false];
  let wake = (): void => {};
  const tell: Tell = (event) =>
    new Promise((release) => {
      if (hasLeft) return release();
      queue.push({ event, release });
      wake();
    });

  signal?.addEventListener('abort', stop);
  const working = work(thinned(tell), halt.signal)
    .catch((error: unknown) => {
      // Stopping before the run has begun is no failure.
      if (!halt.signal.aborted || error !== halt.signal.reason) throw error;
    })
    .finally(() => {
      isOver = true;
      wake();
    });
  // It is thrown below, after the events that came before it.
  working.catch(() => {});
  try {
    while (queue.length > 0 || !isOver) {
      if (queue.length === 0) {
        await new Promise<void>((resolve) => {
          wake = resolve;
        });
        continue;
      }
      yield queue[0]!.event;
      queue.shift()!.release();
    }
  } finally {
    hasLeft = true;
    signal?.removeEventListener('abort', stop);
    stop();
    for (const { release } of queue) release();
    await working;
  }
}

/** Field by field, so that what the loop gains does not become public by itself. */
function publicEvent(event: TrainEvent, { dataset }: Run): TrainingEvent | undefined {
  switch (event.type) {
    case 'step':
      return { type: 'step', step: event.step, loss: event.loss };
    case 'validation':
      return { type: 'progress', activity: 'validating', share: event.done / dataset.val.length };
    case 'features':
      return { type: 'progress', activity: 'computing features', share: event.done / event.total };
    case 'unreadable':
      return { type: 'warning', message: skippedInWords(event.problem) };
    case 'epoch': {
      const row = event.log.at(-1)!;
      const { epoch, step, lr, loss, top1, valLoss, valTop1, valTop5, emaLoss, emaTop1, emaTop5 } = row;
      const scores = {
        loss,
        top1,
        valLoss,
        valTop1,
        valTop5,
        ...(emaLoss !== undefined && { emaLoss, emaTop1, emaTop5 }),
      };
      const { imagesPerSecond, seconds } = row;
      return { type: 'epoch', epoch, step, lr, ...scores, imagesPerSecond, seconds, isBest: event.isBest };
    }
    case 'end':
      return { type: 'end', step: event.progress.step, isFinished: event.isFinished };
    default:
      return undefined;
  }
}

interface Audience {
  readonly device: string;
  readonly tell: Tell;
  /** Gets each of the loop's own events first, for the runtime's files. */
  record?(event: TrainEvent): Promise<unknown>;
}

export async function followRun(run: Run, options: LoopOptions, { device, tell, record }: Audience): Promise<void> {
  const { settings, dataset, progress } = run;
  const extent = { epochs: settings.epochs, stepsPerEpoch: stepsPerEpoch(dataset.train.length, settings) };
  await tell({ type: 'start', device, classes: [...dataset.classes], ...extent, step: progress.step });
  for await (const event of train(run, options)) {
    await record?.(event);
    const shown = publicEvent(event, run);
    if (shown) await tell(shown);
  }
}
