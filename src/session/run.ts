// Carries out a plan: opens the device and the store, trains, and frees both however that ends.

import type { Tensors } from '../backends/backend.ts';
import { isFinished } from '../checkpoint/progress.ts';
import { contentIds } from '../data/holdout/identity.ts';
import type { Samples } from '../data/samples.ts';
import { UNDIVIDED } from '../train/distributed/division.ts';
import type { Ranks } from '../train/distributed/ranks.ts';
import type { LoopOptions, TrainEvent } from '../train/loop.ts';
import { train } from '../train/loop.ts';
import type { Run, TrainingPlan } from '../train/run/run.ts';
import { divided, startRun } from '../train/run/run.ts';
import type { Device, Host, Recorder } from './host.ts';
import type { Plan, Prepared } from './plan.ts';

export type RunEvent =
  /** Without a device, the plan is idle, and only the end follows. */
  { type: 'start'; plan: Plan; training: TrainingPlan; device?: Device; folder?: string } | TrainEvent;

export interface Control {
  /** Saves and stops. Before the run has begun, `run` throws its reason instead, and writes nothing. */
  readonly signal?: AbortSignal;
  /** Holds a stopped run on its device, until it gives the signal for going on. Without one, the run ends. */
  pause?(): Promise<AbortSignal | undefined>;
}

/** Every rank starts from the first's. */
async function sharedState(ranks: Ranks, own: Tensors = {}): Promise<Tensors> {
  const [lengths] = await ranks.gather(Object.entries(own).map(([name, { length }]) => [name, length] as const));
  const state = Object.fromEntries(lengths!.map(([name, length]) => [name, own[name] ?? new Float32Array(length)]));
  await ranks.broadcast(Object.values(state));
  return state;
}

async function onDevice(
  prepared: Prepared,
  { backend, division = UNDIVIDED }: Device,
  { ranks, report }: Host,
): Promise<Run> {
  const state = await sharedState(ranks, prepared.state);
  prepared.state = undefined;
  return startRun(backend, divided(prepared.training, division), state, report.progress);
}

async function* withPauses(first: Run, options: LoopOptions, control: Control): AsyncGenerator<TrainEvent, void> {
  let [current, signal] = [first, control.signal];
  do {
    for await (const event of train(current, { ...options, signal })) {
      yield event;
      if (event.type !== 'end') continue;
      if (event.isFinished) return;
      current = { ...current, progress: event.progress };
    }
    signal = await control.pause?.();
  } while (signal);
}

export async function* run(prepared: Prepared, host: Host, control: Control = {}): AsyncGenerator<RunEvent, void> {
  const { plan, training, output } = prepared;
  const { progress, settings, stopAfter, validateEvery, data } = plan;
  if (plan.whyIdle) {
    // The run may have been killed between its last checkpoint and its other files.
    const { folder, close } = await output.open(plan, training);
    await close?.();
    yield { type: 'start', plan, training, folder };
    yield { type: 'end', progress, isFinished: isFinished(progress, settings) };
    return;
  }
  control.signal?.throwIfAborted();
  const device = await host.openDevice(training);
  const started = await onDevice(prepared, device, host);
  let [recorder, loader, failure]: [Recorder?, ReturnType<Device['openLoader']>?, unknown?] = [];
  try {
    // Compiling is slow, and opening the output may move an earlier run.
    control.signal?.throwIfAborted();
    recorder = await output.open(plan, started, device);
    loader = device.openLoader();
    const { save, keep, saveEverySeconds, folder } = recorder;
    yield { type: 'start', plan, training: started, device, folder };
    const { ranks } = host;
    const options = {
      loader,
      ranks,
      save,
      keep,
      saveEverySeconds,
      stopAfter,
      validateEvery,
      sources: data.sources,
      identify: (samples: Samples) => contentIds(samples, host),
      onProgress: host.report.progress,
    };
    for await (const event of withPauses(started, options, control)) {
      await recorder.note?.(event);
      yield event;
    }
  } catch (error) {
    failure = error;
    throw error;
  } finally {
    await loader?.close();
    started.compiled.dispose();
    started.teaching?.evaluator.compiled.dispose();
    await recorder?.close?.(failure);
  }
}
