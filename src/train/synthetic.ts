// Full training steps, or forward passes, on one batch of random images, for timing.

import type { Backend, Compiled, CompileOptions, Inputs, Tensors } from '../backends/backend.ts';
import { type Program, programSet } from '../graph/program.ts';
import { sizeOf } from '../graph/shape.ts';
import { initialValues } from '../models/initialise.ts';
import type { Model } from '../models/model.ts';
import { branchEnds } from '../models/residual.ts';
import type { Settings } from '../settings/settings.ts';
import { hash, Random } from '../util/random.ts';
import { callCount, callSize, checkDivision, UNDIVIDED } from './distributed/division.ts';
import {
  applyProgram,
  evaluateProgram,
  gradientsProgram,
  stepInputs,
  stepProgram,
  type TrainingSpec,
} from './programs/programs.ts';
import { type Replicated, sharers } from './programs/replicas.ts';
import { trainingSpec } from './run/run.ts';

export const SYNTHETIC_CLASSES = 1000;
/** Untimed: kernels are chosen and memory is first touched in them. */
export const WARM_UP_STEPS = 2;
/** Low enough that random images do not drive the weights to infinity. */
const RATE = 1e-3;
/** Of a residual branch's last batch norm. At 1 a deep random network is chaotic: rounding alone changes its second loss. */
const BRANCH_SCALE = 0.1;
/** A batch repeats so many images, so that any multiple of them has the same losses, and a small one checks a large. */
export const SYNTHETIC_PICTURES = 8;

export function syntheticState({ network }: TrainingSpec, settings: Settings): Tensors {
  const state = Object.fromEntries(
    network.tensors.map((each) => [each.name, initialValues(each, settings.seed, settings)]),
  );
  const ends = new Set(branchEnds(network.layers));
  for (const { name } of network.tensors.filter((each) => ends.has(each.name) && each.role === 'scale'))
    state[name]!.fill(BRANCH_SCALE);
  return state;
}

/** Gives each step's inputs, for a call with `size` of its `count` images. */
export function syntheticInputs(spec: TrainingSpec, size: number, count: number = size): (step: number) => Inputs {
  const random = new Random(hash('bench'));
  const length = sizeOf(spec.network.size) * 3;
  const pictures = Array.from({ length: SYNTHETIC_PICTURES }, () => ({
    label: random.below(SYNTHETIC_CLASSES),
    pixels: new Uint8Array(length).map(() => random.uniform(0, 256)),
  }));
  const batch = {
    pixels: new Uint8Array(size * length),
    labels: new Int32Array(size),
    weights: new Float32Array(size).fill(1),
  };
  for (let place = 0; place < size; place++) {
    // Each round begins one further on, or a kernel could mix up samples unseen.
    const { label, pixels } = pictures[(place + Math.floor(place / SYNTHETIC_PICTURES)) % SYNTHETIC_PICTURES]!;
    batch.labels[place] = label;
    batch.pixels.set(pixels, place * length);
  }
  return (step) => stepInputs(spec, batch, { seed: 0, step, rate: RATE, count });
}

interface SyntheticRun {
  /** Its program is `step`, which with `accumulate` only adds up one part's gradients. */
  readonly compiled: Compiled;
  /** Runs more steps, queued as the training loop queues them, and gives their time and the last one's mean loss. */
  time(count: number, onStep?: () => void): Promise<{ seconds: number; loss: number }>;
}

interface SyntheticOptions extends Pick<CompileOptions, 'onProgress' | 'isBrief'>, Pick<Replicated, 'linkedRanks'> {
  readonly isForward?: boolean;
  readonly model?: Model;
}

export async function startSyntheticRun(
  backend: Backend,
  settings: Settings,
  { onProgress, isBrief, isForward, linkedRanks, model }: SyntheticOptions = {},
): Promise<SyntheticRun> {
  const { accumulate } = settings;
  const division = { ...UNDIVIDED, replicas: backend.replicas ?? 1 };
  checkDivision(division, settings);
  const batchSize = callSize(division, settings);
  const calls = callCount(division, settings, settings.batchSize);
  const spec = { ...trainingSpec(settings, SYNTHETIC_CLASSES, model), replicas: division.replicas, linkedRanks };
  const closing = (): Record<string, Program> =>
    sharers(spec) === 1 ? { apply: applyProgram(spec) } : { lastPart: stepProgram(spec, batchSize, true) };
  const programs: Record<string, Program> = isForward
    ? { step: evaluateProgram(spec, batchSize) }
    : accumulate > 1
      ? { step: gradientsProgram(spec, batchSize), ...closing() }
      : { step: stepProgram(spec, batchSize) };
  const compiled = await backend.compile(programSet(programs, settings.precision), { onProgress, isBrief });
  await compiled.writeState(syntheticState(spec, settings));

  const inputsOf = syntheticInputs(spec, batchSize, batchSize * calls);
  let [step, loss] = [0, NaN];
  return {
    compiled,
    async time(count, onStep) {
      const [start, end] = [performance.now(), step + count];
      const keepBusy = async (): Promise<void> => {
        while (step < end) {
          const inputs = inputsOf(step++);
          for (let call = 1; call < calls; call++) await compiled.run('step', inputs, inputs);
          loss = (await compiled.run(programs.lastPart ? 'lastPart' : 'step', inputs, inputs)).loss![0]!;
          if (programs.apply) await compiled.run('apply', inputs);
          onStep?.();
        }
      };
      await Promise.all(compiled.isQueued && !programs.apply ? [keepBusy(), keepBusy()] : [keepBusy()]);
      return { seconds: (performance.now() - start) / 1000, loss: loss / batchSize };
    },
  };
}
