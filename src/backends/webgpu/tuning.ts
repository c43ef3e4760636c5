// Chooses among a task's variants by timing them on the adapter at hand.

import type { Allocation } from '../allocation.ts';
import { type Clock, clockOf } from './clock.ts';
import { type Command, costOf, prepareCommands, storageBuffer } from './commands.ts';
import { DeviceError, DeviceLostError, type Gpu } from './device.ts';
import type { Task } from './shader.ts';

/** By the tasks' keys. */
export type Variants = Readonly<Record<string, string>>;

/** The variants that are timed, of those that a task ranks first. A software adapter has fewer that suit it. */
const CANDIDATES = { card: 6, software: 4 };
/** A later candidate must be this much faster, so that noise does not pick among equals. */
const MARGIN = 0.95;
/** The candidates take turns, and each counts at its best, since a GPU's clock rises and other work interrupts. */
const ROUNDS = 2;

const MOST_REPEATS = 4096;

/** Each one's seconds, from runs as long as the clock needs. Undefined if time ran out, or the clock is too coarse. */
async function race(
  clock: Clock,
  candidates: readonly Command[][],
  isLate: () => boolean,
): Promise<number[] | undefined> {
  const runners = candidates.map((commands) => ({ commands, repeats: 1, samples: [] as number[] }));
  for (let running = runners; running.length > 0; running = runners.filter(({ samples }) => samples.length < ROUNDS)) {
    if (isLate()) return undefined;
    const seconds = await clock.time(running.map(({ commands, repeats }) => Array(repeats).fill(commands).flat()));
    for (const [index, runner] of running.entries()) {
      const shortfall = clock.leastSeconds / seconds[index]!;
      if (shortfall <= 1) runner.samples.push(seconds[index]! / runner.repeats);
      else if (runner.repeats === MOST_REPEATS) return undefined;
      else runner.repeats = Math.min(MOST_REPEATS, Math.ceil(runner.repeats * Math.min(32, 1.5 * shortfall)));
    }
  }
  return runners.map(({ samples }) => Math.min(...samples));
}

/** Undefined if time ran out, or if no candidate can run. They run on buffers of their own, which hold zeros. */
async function fastest(gpu: Gpu, clock: Clock, task: Task, isLate: () => boolean): Promise<string | undefined> {
  const buffers = new Map<Allocation, GPUBuffer>();
  const locate = (allocation: Allocation): GPUBufferBinding => {
    if (!buffers.has(allocation)) buffers.set(allocation, storageBuffer(gpu, allocation.bytes));
    return { buffer: buffers.get(allocation)! };
  };
  // A variant that the driver refuses is no candidate. If memory is short, planning the run says what fits.
  const passOver = (error: unknown): undefined => {
    if (!(error instanceof DeviceError) || error instanceof DeviceLostError) throw error;
    return undefined;
  };
  try {
    const names = task.variants.slice(0, gpu.isSoftware ? CANDIDATES.software : CANDIDATES.card);
    // Together, since a driver compiles on several threads.
    const prepared = await Promise.all(
      names.map((name) => prepareCommands(gpu, task.build(name), locate).catch(passOver)),
    );
    const candidates = prepared.flatMap((commands, index) => (commands ? [{ name: names[index]!, commands }] : []));
    const seconds = await race(
      clock,
      candidates.map(({ commands }) => commands),
      isLate,
    ).catch(passOver);
    const best = seconds?.reduce((first, each, index) => (each < MARGIN * seconds[first]! ? index : first), 0);
    return best === undefined ? undefined : candidates[best]?.name;
  } finally {
    for (const buffer of buffers.values()) buffer.destroy();
  }
}

/** The distinct tasks of one program, those that take most of its time first. */
function byWeight(tasks: readonly Task[]): Task[] {
  const distinct = new Map<string, { task: Task; cost: number; calls: number }>();
  for (const task of tasks) {
    const entry = distinct.get(task.key) ?? {
      task,
      cost: task.build(task.variants[0]!).reduce((sum, dispatch) => sum + costOf(dispatch), 0),
      calls: 0,
    };
    distinct.set(task.key, { ...entry, calls: entry.calls + 1 });
  }
  return [...distinct.values()].sort((a, b) => b.cost * b.calls - a.cost * a.calls).map(({ task }) => task);
}

/** Program by program, since the first runs most often. What is not reached in `seconds` is left out of the result. */
export async function tune(
  gpu: Gpu,
  programs: readonly (readonly Task[])[],
  seconds: number,
  onProgress: (share: number) => void,
): Promise<Variants> {
  const start = performance.now();
  const spent = (): number => (performance.now() - start) / 1000 / seconds;
  const clock = await clockOf(gpu);
  const ordered = programs.flatMap(byWeight);
  const chosen: Record<string, string> = {};
  for (const [index, task] of ordered.entries()) {
    if (spent() >= 1) break;
    const name = chosen[task.key] ?? (await fastest(gpu, clock, task, () => spent() >= 1));
    if (name) chosen[task.key] = name;
    onProgress(Math.min(1, Math.max(spent(), (index + 1) / ordered.length)));
  }
  return chosen;
}
