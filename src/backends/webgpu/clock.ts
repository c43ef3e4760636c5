// Times commands: by the device's own clock, or by the host's where the adapter has no timestamp queries.

import { type Command, inSubmissions, readableBuffer, submit } from './commands.ts';
import type { Gpu } from './device.ts';

export interface Clock {
  /** A run shorter than this is not measured to a twentieth. */
  readonly leastSeconds: number;
  /** Runs each list of commands in turn, and gives their seconds. */
  time(runs: readonly (readonly Command[])[]): Promise<number[]>;
}

/** Browsers round timestamps to a tenth of a millisecond. */
const TICK_SECONDS = 1e-4;
const LEAST_TICKS = 20;
/** A query set holds 4,096 timestamps. */
const MOST_STAMPED = 2048;

async function stamped(gpu: Gpu, submissions: readonly (readonly Command[])[]): Promise<number[]> {
  const { device } = gpu;
  const [count, size] = [2 * submissions.length, 16 * submissions.length];
  const querySet = device.createQuerySet({ type: 'timestamp', count });
  const resolved = device.createBuffer({ size, usage: GPUBufferUsage.QUERY_RESOLVE | GPUBufferUsage.COPY_SRC });
  const readable = readableBuffer(gpu, size);
  try {
    for (const [index, submission] of submissions.entries()) {
      const timestampWrites = { querySet, beginningOfPassWriteIndex: 2 * index, endOfPassWriteIndex: 2 * index + 1 };
      submit(gpu, submission, { timestampWrites });
    }
    const encoder = device.createCommandEncoder();
    encoder.resolveQuerySet(querySet, 0, count, resolved, 0);
    encoder.copyBufferToBuffer(resolved, 0, readable, 0, size);
    device.queue.submit([encoder.finish()]);
    await readable.mapAsync(GPUMapMode.READ);
    const stamps = new BigInt64Array(readable.getMappedRange());
    // A device may reset its clock between two stamps.
    return submissions.map((_, index) => Math.max(0, Number(stamps[2 * index + 1]! - stamps[2 * index]!)) / 1e9);
  } finally {
    for (const each of [querySet, resolved, readable]) each.destroy();
  }
}

function deviceClock(gpu: Gpu): Clock {
  return {
    leastSeconds: LEAST_TICKS * TICK_SECONDS,
    async time(runs) {
      const divided = runs.map(inSubmissions);
      const [all, seconds] = [divided.flat(), [] as number[]];
      while (seconds.length < all.length) {
        seconds.push(...(await gpu.checked(() => stamped(gpu, all.slice(seconds.length).slice(0, MOST_STAMPED)))));
      }
      return divided.map(({ length }) => seconds.splice(0, length).reduce((sum, each) => sum + each, 0));
    },
  };
}

/** It ticks as often as the host looks for finished work, which Firefox does only ten times a second. */
async function hostClock(gpu: Gpu): Promise<Clock> {
  const time: Clock['time'] = async (runs) => {
    const seconds: number[] = [];
    for (const run of runs) {
      const start = performance.now();
      await gpu.checked(() => {
        for (const submission of inSubmissions(run)) submit(gpu, submission);
        return gpu.device.queue.onSubmittedWorkDone();
      });
      seconds.push((performance.now() - start) / 1000);
    }
    return seconds;
  };
  // The first wait begins anywhere within a tick.
  const [, tick] = await time([[], []]);
  return { leastSeconds: LEAST_TICKS * Math.max(TICK_SECONDS, tick!), time };
}

export async function clockOf(gpu: Gpu): Promise<Clock> {
  return gpu.device.features.has('timestamp-query') ? deviceClock(gpu) : hostClock(gpu);
}
