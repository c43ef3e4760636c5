// Chooses among a task's variants by timing them on the adapter at hand.

import { costOf, prepareCommands, stopwatchFor, storageBuffer } from './commands.ts';
import { DeviceError, DeviceLostError, type Gpu } from './device.ts';
import type { Task } from './shader.ts';
import type { Allocation } from './tensor.ts';

/** By the tasks' keys. */
export type Variants = Readonly<Record<string, string>>;

/** The variants that are timed, of those that a task ranks first. */
const CANDIDATES = 4;
/** A later candidate must be this much faster, so that noise does not pick among equals. */
const MARGIN = 0.95;
/** The candidates take turns, and each counts at its best, since a GPU's clock rises and other work interrupts. */
const ROUNDS = 2;

/** Undefined if time ran out, or if no candidate can run. They run on buffers of their own, which hold zeros. */
async function fastest(gpu: Gpu, task: Task, isLate: () => boolean): Promise<string | undefined> {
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
    const names = task.variants.slice(0, CANDIDATES);
    // Together, since a driver compiles on several threads.
    const prepared = await Promise.all(
      names.map((name) => prepareCommands(gpu, task.build(name), locate).catch(passOver)),
    );
    const candidates: { name: string; sample(): Promise<number>; seconds: number }[] = [];
    for (const [index, commands] of prepared.entries()) {
      if (isLate()) return undefined;
      const sample = commands && (await stopwatchFor(gpu, commands).catch(passOver));
      if (sample) candidates.push({ name: names[index]!, sample, seconds: Infinity });
    }
    for (let round = 0; round < ROUNDS && !(round > 0 && isLate()); round++) {
      for (const each of candidates) each.seconds = Math.min(each.seconds, await each.sample());
    }
    return candidates.reduce((best, each) => (each.seconds < MARGIN * best.seconds ? each : best), candidates[0]!)
      ?.name;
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
  const ordered = programs.flatMap(byWeight);
  const chosen: Record<string, string> = {};
  for (const [index, task] of ordered.entries()) {
    if (spent() >= 1) break;
    const name = chosen[task.key] ?? (await fastest(gpu, task, () => spent() >= 1));
    if (name) chosen[task.key] = name;
    onProgress(Math.min(1, Math.max(spent(), (index + 1) / ordered.length)));
  }
  return chosen;
}
