// The edge of tfjs-node-gpu's native binding.

import { availableParallelism } from 'node:os';
import { join } from 'node:path';
import { messageOf, UserError } from '../../../../src/util/errors.ts';
import type { Text } from '../../../../src/util/wording.ts';
import { option, say, separated } from '../../../../src/util/wording.ts';
import { silenced } from '../../system/libc.ts';
import { require } from '../../system/package.ts';
import { BINDING_FILE, bindingFolder, type Runtime } from './runtime.ts';
import { configureXla, explainXlaError } from './xla.ts';

export interface Binding {
  readonly TF_Version: string;
  readonly TF_INT32: number;
  /** The tensor may share the array's memory until it is deleted. */
  createTensor(shape: number[], type: number, values: Int32Array): number;
  deleteTensor(id: number): void;
  /** A copy. Only float32 is ever fetched. */
  tensorDataSync(id: number): Float32Array;
  getNumOfTensors(): number;
  loadSavedModel(folder: string, tags: string): number;
  /** Tensor names are joined by commas. */
  runSavedModel(model: number, inputs: number[], inputNames: string, outputNames: string): { id: number }[];
  deleteSavedModel(model: number): void;
  isUsingGpuDevice(): boolean;
}

/** What the user has set is left alone. */
const ENVIRONMENT = {
  TF_CPP_MIN_LOG_LEVEL: '3',
  // Off by default on AMD processors, where it is as much a gain as on Intel's.
  TF_ENABLE_ONEDNN_OPTS: '1',
  TF_FORCE_GPU_ALLOW_GROWTH: 'true',
};

/** Call it in the main thread: a worker's `process.env` does not reach native code. The first call's `cores` count. */
export function loadBinding(runtime: Runtime, cores?: number): Binding {
  if (cores !== undefined) process.env.TF_NUM_INTRAOP_THREADS ??= String(cores);
  for (const [name, value] of Object.entries(ENVIRONMENT)) process.env[name] ??= value;
  configureXla(runtime);
  const file = join(bindingFolder(runtime), BINDING_FILE);
  const load = (): Binding => require(file);
  try {
    // TensorFlow prints a notice as it loads, before it reads its log level.
    return process.env.TF_CPP_MIN_LOG_LEVEL === ENVIRONMENT.TF_CPP_MIN_LOG_LEVEL ? silenced(load) : load();
  } catch (error) {
    throw new UserError('not-set-up', `TensorFlow does not load: ${messageOf(error)}. "tandem doctor" says more.`);
  }
}

/** TensorFlow's threads for one operation, once the binding is loaded. Tandem's kernels take as many. */
export function threadCount(): number {
  const given = Number(process.env.TF_NUM_INTRAOP_THREADS);
  return Number.isInteger(given) && given > 0 ? given : availableParallelism();
}

/** As TensorFlow's allocator, its copies to a card, XLA, cuDNN, cuBLAS and the driver each put it. */
const OUT_OF_MEMORY =
  /OOM when allocating|out.of.memory|RESOURCE_EXHAUSTED|(failed|unable) to allocate|ALLOC_FAILED|exceeds the memory limit|Dst tensor is not initialized/i;

/** What was being run, as far as it decides how to need less memory. */
export interface Work {
  readonly trains?: boolean;
  readonly couldBeMixed?: boolean;
  readonly isGpu?: boolean;
}

/** A lack of memory, or XLA's refusal, as the user's to put right; any other error as it is. */
export function explainBindingError(error: unknown, { trains, couldBeMixed, isGpu }: Work = {}): unknown {
  if (!OUT_OF_MEMORY.test(messageOf(error))) return explainXlaError(error);
  const remedies = [
    trains && say`${option('accumulate')}, which takes the same batch in several micro-batches`,
    couldBeMixed && say`${option('precision', 'mixed')}, which halves the activations`,
    say`a smaller ${option('batchSize')} or ${option('size')}`,
    isGpu && 'freeing the GPU of other programs, which nvidia-smi lists',
  ].filter((remedy): remedy is Text => Boolean(remedy));
  const advice =
    remedies.length > 1 ? say`Any of these helps:\n  ${separated(remedies, '\n  ')}` : say`Use ${remedies[0]!}.`;
  return new UserError('out-of-memory', say`The ${isGpu ? 'GPU' : 'device'} ran out of memory. ${advice}`);
}
