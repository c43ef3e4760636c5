// Chooses the device and opens the tensorflow back end on it. Nothing falls back without saying so.

import { availableParallelism, cpus } from 'node:os';
import type { Backend } from '../../src/backends/backend.ts';
import { runRealKernels } from '../../src/backends/self-check.ts';
import { CPU } from '../../src/backends/tensorflow/graph-def.ts';
import { messageOf, UserError } from '../../src/errors.ts';
import { counted } from '../../src/report/format.ts';
import { terminal } from '../terminal/terminal.ts';
import { type Binding, loadBinding } from './binding.ts';
import { askDriver, loadCudaLibraries } from './cuda.ts';
import type { Runtime } from './runtime.ts';
import { compileSession } from './session.ts';

/** A number is a GPU's. */
export type Device = 'auto' | 'cpu' | number;

export type Mode = 'compiled' | 'eager';

export interface TensorFlowBackend extends Backend {
  readonly version: string;
  readonly isGpu: boolean;
}

async function backendOn(
  runtime: Runtime,
  binding: Binding,
  gpu: string | null,
  mode: Mode,
): Promise<TensorFlowBackend> {
  const processor = `${cpus()[0]?.model.trim() ?? process.arch}, ${counted(availableParallelism(), 'core')}`;
  const device = gpu ?? `CPU (${processor})`;
  // tfjs takes a while to load, and compiled mode does without it.
  const backend: Backend =
    mode === 'eager'
      ? (await import('./eager.ts')).openEagerTensorFlow(runtime, binding, device)
      : { name: 'tensorflow', device, compile: (set) => compileSession(binding, set, gpu ? '/device:GPU:0' : CPU) };
  return { ...backend, version: binding.TF_Version, isGpu: gpu !== null };
}

/**
 * Opens one GPU and hides the others, which TensorFlow would each take memory on. Gives the reason if it is unusable;
 * the CPU can still be opened then.
 */
export async function tryCuda(
  runtime: Runtime,
  index: number,
  mode: Mode = 'compiled',
): Promise<TensorFlowBackend | string> {
  if (runtime.kind === 'cpu') return 'the installed TensorFlow is for the CPU only. Run "tandem setup --cuda"';
  const visible = process.env.CUDA_VISIBLE_DEVICES;
  const id = visible === undefined ? String(index) : visible.split(',')[index];
  if (!id) return `CUDA_VISIBLE_DEVICES="${visible}" hides it. Change or unset that variable`;
  process.env.CUDA_VISIBLE_DEVICES = id;

  const driver = askDriver();
  if ('failure' in driver) return driver.failure;
  const missing = loadCudaLibraries(runtime).filter(({ failure }) => failure !== null);
  const binding = loadBinding(runtime);
  if (!binding.isUsingGpuDevice()) {
    const names = missing.map(({ name }) => name).join(', ');
    return `${names ? `${names} cannot be loaded` : 'this TensorFlow does not take it'}. Run "tandem setup --cuda"`;
  }
  const backend = await backendOn(runtime, binding, `GPU ${index} (${driver.gpus[0]})`, mode);
  try {
    await runRealKernels(backend);
    return backend;
  } catch (error) {
    return `TensorFlow ${binding.TF_Version} cannot run kernels on ${driver.gpus[0]} (${messageOf(error)})`;
  }
}

export async function openTensorFlow(
  runtime: Runtime,
  device: Device,
  mode: Mode = 'compiled',
): Promise<TensorFlowBackend> {
  if (typeof device === 'number' || (device === 'auto' && runtime.kind !== 'cpu')) {
    const gpu = await tryCuda(runtime, device === 'auto' ? 0 : device, mode);
    if (typeof gpu !== 'string') return gpu;
    if (device !== 'auto') throw new UserError(`GPU ${device} cannot be used: ${gpu}. To go without it: --device cpu.`);
    terminal.warn(`Using the CPU, because no GPU can be used: ${gpu}.`);
  }
  process.env.CUDA_VISIBLE_DEVICES = '-1';
  const binding = loadBinding(runtime);
  // A graph names its devices, but eager operations go to any GPU that TensorFlow has seen in this process.
  if (mode === 'eager' && binding.isUsingGpuDevice()) {
    throw new UserError('Eager mode cannot move to the CPU once TensorFlow has taken a GPU. Add --device cpu.');
  }
  return backendOn(runtime, binding, null, mode);
}
