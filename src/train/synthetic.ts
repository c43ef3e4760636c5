// Full training steps, or forward passes, on one batch of random pictures, for timing.

import type { Backend, Compiled, CompileOptions } from '../backends/backend.ts';
import { type Program, programSet } from '../graph/program.ts';
import { sizeOf } from '../graph/shape.ts';
import { initialValues } from '../models/initialise.ts';
import { hash, Random } from '../random.ts';
import { applyProgram, evaluateProgram, gradientsProgram, stepInputs, stepProgram } from './programs/programs.ts';
import { trainingSpec } from './run/run.ts';
import type { Settings } from './settings/settings.ts';
import { callCount, callSize, checkDivision, UNDIVIDED } from './steps/division.ts';

export const SYNTHETIC_CLASSES = 1000;
/** Untimed: kernels are chosen and memory is first touched in them. */
export const WARM_UP_STEPS = 2;
/** Low enough that random pictures do not drive the weights to infinity. */
const RATE = 1e-3;

interface SyntheticRun {
  /** Its program is `step`, which with `accumulate` only adds up one part's gradients. */
  readonly compiled: Compiled;
  /** Runs more steps, queued as the training loop queues them, and gives the seconds that they took. */
  time(count: number, onStep?: () => void): Promise<number>;
}

export async function startSyntheticRun(
  backend: Backend,
  settings: Settings,
  { onProgress, isForward }: Pick<CompileOptions, 'onProgress'> & { readonly isForward?: boolean } = {},
): Promise<SyntheticRun> {
  const { seed, accumulate } = settings;
  const division = { ...UNDIVIDED, replicas: backend.replicas ?? 1 };
  checkDivision(division, settings);
  const batchSize = callSize(division, settings);
  const calls = callCount(division, settings, settings.batchSize);
  const spec = { ...trainingSpec(settings, SYNTHETIC_CLASSES), replicas: division.replicas };
  const programs: Record<string, Program> = isForward
    ? { step: evaluateProgram(spec, batchSize) }
    : accumulate > 1
      ? { step: gradientsProgram(spec, batchSize), apply: applyProgram(spec) }
      : { step: stepProgram(spec, batchSize) };
  const compiled = await backend.compile(programSet(programs, settings.precision), { onProgress });
  await compiled.writeState(
    Object.fromEntries(spec.network.tensors.map((tensor) => [tensor.name, initialValues(tensor, seed, settings)])),
  );

  const random = new Random(hash('bench'));
  const batch = {
    pixels: new Uint8Array(batchSize * sizeOf(settings.size) * 3).map(() => random.uniform(0, 256)),
    labels: new Int32Array(batchSize).map(() => random.below(SYNTHETIC_CLASSES)),
    weights: new Float32Array(batchSize).fill(1),
  };
  let step = 0;
  return {
    compiled,
    async time(count, onStep) {
      const [start, end] = [performance.now(), step + count];
      const keepBusy = async (): Promise<void> => {
        while (step < end) {
          const inputs = stepInputs(spec, batch, { seed, step: step++, rate: RATE, count: batchSize * calls });
          for (let call = 0; call < calls; call++) await compiled.run('step', inputs, inputs);
          if (programs.apply) await compiled.run('apply', inputs);
          onStep?.();
        }
      };
      await Promise.all(compiled.isQueued && !programs.apply ? [keepBusy(), keepBusy()] : [keepBusy()]);
      return (performance.now() - start) / 1000;
    },
  };
}
