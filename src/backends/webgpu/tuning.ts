// Chooses among a task's variants by timing them on the adapter at hand.

import { costOf, pipelineFor, prepareCommands, storageBuffer, timeCommands } from './commands.ts';
import type { Gpu } from './device.ts';
import type { Dispatch, Task } from './shader.ts';
import type { Allocation } from './tensor.ts';

/** By the tasks' keys. */
export type Variants = Readonly<Record<string, string>>;

/** The variants that are timed, of those that a task ranks first. */
const CANDIDATES = 4;
/** A later candidate must be this much faster, so that noise does not pick among equals. */
const MARGIN = 0.95;

/** On buffers of its own, which hold zeros. */
async function timeDispatches(gpu: Gpu, dispatches: readonly Dispatch[]): Promise<number> {
  const buffers = new Map<Allocation, GPUBuffer>();
  const locate = (allocation: Allocation): GPUBufferBinding => {
    if (!buffers.has(allocation)) buffers.set(allocation, storageBuffer(gpu, allocation.bytes));
    return { buffer: buffers.get(allocation)! };
  };
  try {
    return await timeCommands(gpu, await prepareCommands(gpu, dispatches, locate));
  } finally {
    for (const buffer of buffers.values()) buffer.destroy();
  }
}

/** The tasks that take most of a step come first. What is not reached in `seconds` is left out of the result. */
export async function tune(
  gpu: Gpu,
  tasks: readonly Task[],
  seconds: number,
  onProgress: (share: number) => void,
): Promise<Variants> {
  const start = performance.now();
  const spent = (): number => (performance.now() - start) / 1000 / seconds;
  const distinct = new Map<string, { task: Task; cost: number; calls: number }>();
  for (const task of tasks) {
    const entry = distinct.get(task.key) ?? {
      task,
      cost: task.build(task.variants[0]!).reduce((sum, dispatch) => sum + costOf(dispatch), 0),
      calls: 0,
    };
    distinct.set(task.key, { ...entry, calls: entry.calls + 1 });
  }
  const ordered = [...distinct.values()].sort((a, b) => b.cost * b.calls - a.cost * a.calls);

  const chosen: Record<string, string> = {};
  for (const [index, { task }] of ordered.entries()) {
    const candidates = task.variants.slice(0, CANDIDATES).map((name) => ({ name, dispatches: task.build(name) }));
    if (spent() >= 1) break;
    // Together, since a driver compiles on several threads.
    await Promise.all(candidates.flatMap(({ dispatches }) => dispatches.map((dispatch) => pipelineFor(gpu, dispatch))));
    let best = { name: '', time: Infinity };
    for (const { name, dispatches } of candidates) {
      if (spent() >= 1) return chosen;
      const time = await timeDispatches(gpu, dispatches);
      if (time < MARGIN * best.time) best = { name, time };
    }
    chosen[task.key] = best.name;
    onProgress(Math.min(1, Math.max(spent(), (index + 1) / ordered.length)));
  }
  return chosen;
}
