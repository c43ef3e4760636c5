import { type Compiled, type KernelTime, zeroInputs } from '../../../../src/backends/backend.ts';
import { kernelTimes, timersFor } from '../../../../src/backends/tensorflow/native/profile.ts';
import type { Program } from '../../../../src/graph/program.ts';
import type { NativeKernels } from './native.ts';

const RUNS = 3;

/** Times Tandem's CPU kernels within whole runs, so that each finds the caches as it does in training. */
export async function profile(
  compiled: Compiled,
  native: NativeKernels,
  name: string,
  program: Program,
): Promise<KernelTime[]> {
  const [timers, inputs] = [timersFor(program), zeroInputs(program)];
  const start = performance.now();
  native.time(timers);
  try {
    for (let run = 0; run < RUNS; run++) await compiled.run(name, inputs);
  } finally {
    native.time(null);
  }
  return kernelTimes(program, timers, RUNS, (performance.now() - start) / 1000);
}
