// Chooses the device and opens the tensorflow back end on it. Nothing falls back without saying so.

import { cpus } from 'node:os';
import type { Backend } from '../../../src/backends/backend.ts';
import { runRealKernels } from '../../../src/backends/self-check.ts';
import { CPU, type GraphOptions, PLAIN_GRAPH } from '../../../src/backends/tensorflow/graph-def.ts';
import { messageOf, UserError } from '../../../src/errors.ts';
import { counted } from '../../../src/report/format.ts';
import { terminal } from '../../terminal/terminal.ts';
import { type Device, namedGpus, replicaCount } from '../devices.ts';
import { type Binding, loadBinding, threadCount } from './binding.ts';
import { askDriver, hasDriver, loadCudaLibraries } from './cuda.ts';
import { type CpuKernels, chooseKernels, INSTRUCTION_SETS, loadKernels } from './native.ts';
import type { Runtime } from './runtime.ts';
import { compileSession, type SessionOptions } from './session.ts';

export type Mode = 'compiled' | 'eager';

export interface TensorFlowBackend extends Backend, GraphOptions {
  readonly version: string;
  readonly isGpu: boolean;
}

/** By default GPUs get XLA and the best 16-bit type that they have, and the CPU no XLA and bf16. */
export interface OpenOptions extends Omit<SessionOptions, 'onFirstRun' | 'native'> {
  /** By default, the best for this processor. */
  readonly cpuKernels?: CpuKernels;
  /** Called before a program's first run, where that takes long. */
  onWait?(program: string, cause: 'xla' | 'cudnn'): void;
  /** For the CPU's threads, if not all that the process may use. */
  readonly cores?: number;
}

interface Devices {
  /** TensorFlow's, one for each replica. */
  readonly names: readonly string[];
  readonly description: string;
  readonly usual: GraphOptions;
}

function cpuDevices(replicas: number, cores: number, kernels: CpuKernels): Devices {
  const arithmetic = kernels === 'tensorflow' ? "TensorFlow's kernels" : INSTRUCTION_SETS[kernels].name;
  const processor = `${cpus()[0]?.model.trim() ?? process.arch}, ${counted(cores, 'core')}, ${arithmetic}`;
  const description = `CPU (${processor})${replicas > 1 ? ` as ${replicas} replicas` : ''}`;
  return { names: Array(replicas).fill(CPU), description, usual: PLAIN_GRAPH };
}

function gpusInWords(indices: readonly number[]): string {
  return `${indices.length > 1 ? 'GPUs' : 'GPU'} ${indices.join(', ')}`;
}

async function backendOn(
  runtime: Runtime,
  binding: Binding,
  { names, description: device, usual }: Devices,
  mode: Mode,
  given: OpenOptions & Pick<SessionOptions, 'native'>,
): Promise<TensorFlowBackend> {
  const isGpu = names[0] !== CPU;
  const { xla = usual.xla && mode === 'compiled', half = usual.half, onWait } = given;
  const onFirstRun = xla || isGpu ? (program: string) => onWait?.(program, xla ? 'xla' : 'cudnn') : undefined;
  const options = { ...given, xla, half, onFirstRun };
  // tfjs takes a while to load, and compiled mode does without it.
  const backend: Backend =
    mode === 'eager'
      ? (await import('./eager.ts')).openEagerTensorFlow(runtime, binding, device)
      : { name: 'tensorflow', device, compile: (set) => compileSession(binding, set, names, options) };
  return { ...backend, replicas: names.length, version: binding.TF_Version, isGpu, xla, half };
}

/**
 * Opens these GPUs and hides the others, which TensorFlow would each take memory on. Gives the reason if one is
 * unusable; the CPU can still be opened then.
 */
export async function tryCuda(
  runtime: Runtime,
  indices: readonly number[],
  mode: Mode = 'compiled',
  options: OpenOptions = {},
): Promise<TensorFlowBackend | string> {
  if (runtime.kind === 'cpu') return 'the installed TensorFlow is for the CPU only. Run "tandem setup --cuda"';
  const visible = process.env.CUDA_VISIBLE_DEVICES;
  const ids = indices.map((index) => (visible === undefined ? String(index) : visible.split(',')[index]));
  const hidden = indices.filter((_, replica) => !ids[replica]);
  if (hidden.length > 0) {
    return `CUDA_VISIBLE_DEVICES="${visible}" hides ${gpusInWords(hidden)}. Change or unset that variable`;
  }
  process.env.CUDA_VISIBLE_DEVICES = ids.join();

  const driver = askDriver();
  if ('failure' in driver) return driver.failure;
  // The driver reads the list as far as the first card that is not there.
  const absent = indices[driver.gpus.length];
  if (absent !== undefined) return `the NVIDIA driver sees no GPU ${absent}. "nvidia-smi -L" lists them`;
  const missing = loadCudaLibraries(runtime).filter(({ failure }) => failure !== null);
  const binding = loadBinding(runtime, options.cores);
  if (!binding.isUsingGpuDevice()) {
    const names = missing.map(({ name }) => name).join(', ');
    return `${names ? `${names} cannot be loaded` : 'this TensorFlow does not take it'}. Run "tandem setup --cuda"`;
  }
  const models = [...new Set(driver.gpus)].join(', ');
  const names = indices.map((_, replica) => `/device:GPU:${replica}`);
  const devices = {
    names,
    description: `${gpusInWords(indices)} (${models})`,
    usual: { xla: true, half: driver.half },
  };
  const backend = await backendOn(runtime, binding, devices, mode, options);
  try {
    await runRealKernels(backend);
    return backend;
  } catch (error) {
    return `TensorFlow ${binding.TF_Version} cannot run kernels on ${models} (${messageOf(error)})`;
  }
}

export async function openTensorFlow(
  runtime: Runtime,
  device: Device,
  mode: Mode = 'compiled',
  options: OpenOptions = {},
): Promise<TensorFlowBackend> {
  const named = namedGpus(device);
  if (named.length > 0 || (device === 'auto' && runtime.kind !== 'cpu')) {
    const gpu = await tryCuda(runtime, device === 'auto' ? [0] : named, mode, options);
    if (typeof gpu !== 'string') return gpu;
    if (device !== 'auto') {
      throw new UserError(`${gpusInWords(named)} cannot be used: ${gpu}. To go without a GPU: --device cpu.`);
    }
    // A TensorFlow that was linked may never have been meant for a GPU.
    if (runtime.kind === 'cuda' || hasDriver()) terminal.warn(`Using the CPU, because no GPU can be used: ${gpu}.`);
  }
  process.env.CUDA_VISIBLE_DEVICES = '-1';
  const binding = loadBinding(runtime, options.cores);
  // A graph names its devices, but eager operations go to any GPU that TensorFlow has seen in this process.
  if (mode === 'eager' && binding.isUsingGpuDevice()) {
    throw new UserError('Eager mode cannot move to the CPU once TensorFlow has taken a GPU. Add --device cpu.');
  }
  const { cpuKernels = chooseKernels() } = options;
  const threads = threadCount();
  const kernels = mode === 'eager' || options.xla ? 'tensorflow' : cpuKernels;
  const native = kernels === 'tensorflow' ? undefined : loadKernels(runtime, kernels, threads);
  return backendOn(runtime, binding, cpuDevices(replicaCount(device), threads, kernels), mode, { ...options, native });
}
