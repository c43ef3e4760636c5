// A session as the library's caller has it: events to iterate over, or a result to wait for.

import type { LogRow } from '../checkpoint/progress.ts';
import { bestRow } from '../checkpoint/progress.ts';
import { stepsPerEpoch } from '../data/batches/order.ts';
import type { Host } from '../session/host.ts';
import { deviceInWords } from '../session/host.ts';
import type { Plan } from '../session/plan.ts';
import { dryRun, plan } from '../session/plan.ts';
import type { Request } from '../session/request.ts';
import type { RunEvent } from '../session/run.ts';
import { run } from '../session/run.ts';
import { UserError } from '../util/errors.ts';
import { skippedInWords } from '../util/format.ts';
import type { Message } from '../util/messages.ts';
import { AS_OPTIONS, inWords, say } from '../util/wording.ts';
import type { Tell } from './events.ts';
import { eventsOf } from './events.ts';
import { signalIn } from './options.ts';
import type { Epoch, TrainingEvent, TrainingResult, TrainingRun } from './types.ts';

const publicEpoch = ({ exchangeSeconds: _, ...row }: LogRow): Epoch => row;

/** Field by field, so that what the loop gains does not become public by itself. */
function publicEvent(event: RunEvent, { settings, data, classes, progress }: Plan): TrainingEvent | undefined {
  switch (event.type) {
    case 'start': {
      const extent = { epochs: settings.epochs, stepsPerEpoch: stepsPerEpoch(data.train, settings) };
      const device = event.device ? inWords(deviceInWords(event.device), AS_OPTIONS) : 'none';
      return { type: 'start', device, classes: [...classes], ...extent, step: progress.step };
    }
    case 'step':
      return { type: 'step', step: event.step, loss: event.loss };
    case 'validation':
      return { type: 'progress', activity: 'validating', share: event.done / data.val };
    case 'features':
      return { type: 'progress', activity: 'computing features', share: event.done / event.total };
    case 'unreadable':
      return { type: 'warning', message: skippedInWords(event.problem) };
    case 'epoch':
      return { type: 'epoch', ...publicEpoch(event.log.at(-1)!), isBest: event.isBest };
    case 'end':
      return { type: 'end', step: event.progress.step, isFinished: event.isFinished };
    default:
      return undefined;
  }
}

export function publicMessage(message: Message): TrainingEvent {
  return message.type === 'progress'
    ? { type: 'progress', activity: message.activity, share: message.share }
    : { type: message.type, message: inWords(message.text, AS_OPTIONS) };
}

type Outcome = Omit<TrainingResult, 'warnings'>;

/** That of a run which is aborted before it begins. */
const NOT_BEGUN: Outcome = { isFinished: false, step: 0, classes: [], epochs: [], best: null };

export async function runRequest(request: Request, host: Host, tell: Tell, signal: AbortSignal): Promise<Outcome> {
  if (request.dryRun) return dryRun(request, host).then(() => NOT_BEGUN);
  const prepared = await plan(request, host);
  if (prepared.plan.whyIdle) host.report.note(say`The run ${prepared.plan.whyIdle}. There is nothing to do.`);
  let outcome = NOT_BEGUN;
  for await (const event of run(prepared, host, { signal })) {
    if (event.type === 'end') {
      const { step, log } = event.progress;
      const epochs = log.map(publicEpoch);
      const best = epochs[log.indexOf(bestRow(log)!)] ?? null;
      outcome = { isFinished: event.isFinished, step, classes: [...prepared.plan.classes], epochs, best };
    }
    const shown = publicEvent(event, prepared.plan);
    if (shown) await tell(shown);
  }
  return outcome;
}

export interface Runtime {
  /** Checks the options, and runs. */
  work(tell: Tell, signal: AbortSignal): Promise<Outcome>;
  /** Calls back when a run that is still unread seems to be left so. Gives the function that takes that back. */
  watch(onAbandoned: () => void): () => void;
}

const UNREAD =
  'Tandem: a run of train() has not been read, so it has not started. Await its "result", or loop over it with for await.';
const collected = new FinalizationRegistry<() => void>((onAbandoned) => onAbandoned());

/** Apart from the run, which would else be kept from the collector. Gives the function to call when it is read. */
function reportUnlessRead(run: object, watch: Runtime['watch']): () => void {
  const read = (): void => {
    collected.unregister(read);
    unwatch();
  };
  const report = (): void => {
    read();
    console.warn(UNREAD);
  };
  const unwatch = watch(report);
  collected.register(run, report, read);
  return read;
}

/** `options` are the caller's, as yet unchecked. */
export function trainingRun(options: unknown, { work, watch }: Runtime): TrainingRun {
  const warnings: string[] = [];
  let outcome = NOT_BEGUN;
  let reader: 'loop' | 'result' | undefined;
  let settle!: { resolve(result: TrainingResult): void; reject(error: unknown): void };
  const result = new Promise<TrainingResult>((resolve, reject) => {
    settle = { resolve, reject };
  });
  // A caller who loops gets the failure there.
  result.catch(() => {});

  async function* read(): AsyncGenerator<TrainingEvent, void> {
    markRead();
    try {
      yield* eventsOf(signalIn(options), async (tell, signal) => {
        const keeping: Tell = (event) => {
          if (event.type === 'warning') warnings.push(event.message);
          return tell(event);
        };
        outcome = await work(keeping, signal).catch((error: unknown) => {
          if (!signal.aborted || error !== signal.reason) settle.reject(error);
          throw error;
        });
      });
    } finally {
      settle.resolve({ ...outcome, warnings });
    }
  }

  const events = read();
  const drain = async (): Promise<void> => {
    if (reader) return;
    reader = 'result';
    for await (const _ of events);
  };
  const run: TrainingRun = {
    next: () => events.next(),
    // A generator that has not begun would skip its `finally`.
    return: () =>
      events.return().finally(() => {
        markRead();
        settle.resolve({ ...outcome, warnings });
      }),
    throw: (error) => events.throw(error),
    [Symbol.asyncIterator]() {
      if (reader === 'result')
        throw new UserError(
          'invalid-option',
          'This run is being read for its "result". Begin the loop over its events first.',
        );
      reader = 'loop';
      return run;
    },
    get result() {
      // A loop that begins in this same turn gets the events.
      Promise.resolve().then(drain).catch(settle.reject);
      return result;
    },
  };
  const markRead = reportUnlessRead(run, watch);
  return run;
}
