// A run as the library's caller sees it: an iterator of events, which stops the run when it is left.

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
