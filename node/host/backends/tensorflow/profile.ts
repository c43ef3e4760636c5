import type { Compiled, KernelTime } from '../../../../src/backends/backend.ts';
import { profileKernels } from '../../../../src/backends/cpu/profile.ts';
import type { Program } from '../../../../src/graph/program.ts';
import type { NativeKernels } from './native.ts';

export function profile(
  compiled: Compiled,
  native: NativeKernels,
  name: string,
  program: Program,
): Promise<KernelTime[]> {
  return profileKernels(program, (inputs, timers) => {
    native.time(timers);
    return compiled.run(name, inputs).finally(() => native.time(null));
  });
}
