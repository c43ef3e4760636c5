// Chooses the device and opens the tensorflow back end on it. Nothing falls back without saying so.

import { availableParallelism, cpus } from 'node:os';
import type { Backend } from '../../src/backends/backend.ts';
import { runRealKernels } from '../../src/backends/self-check.ts';
import { CPU } from '../../src/backends/tensorflow/graph-def.ts';
import { messageOf, UserError } from '../../src/errors.ts';
import { counted } from '../terminal/format.ts';
import { terminal } from '../terminal/terminal.ts';
import { type Binding, loadBinding } from './binding.ts';
import { askDriver, loadCudaLibraries } from './cuda.ts';
import type { Runtime } from './runtime.ts';
import { compileSession } from './session.ts';

/** A number is a GPU's. */
export type Device = 'auto' | 'cpu' | number;

export interface TensorFlowBackend extends Backend {
  readonly version: string;
  readonly isGpu: boolean;
}

function backendOn(binding: Binding, gpu: string | null): TensorFlowBackend {
  const processor = `${cpus()[0]?.model.trim() ?? process.arch}, ${counted(availableParallelism(), 'core')}`;
  return {
    name: 'tensorflow',
    version: binding.TF_Version,
    device: gpu ?? `CPU (${processor})`,
    isGpu: gpu !== null,
    compile: (set) => compileSession(binding, set, gpu ? '/device:GPU:0' : CPU),
  };
}

/** Hides every GPU but one, which TensorFlow would otherwise each take memory on. Gives the reason if it is unusable. */
async function tryGpu(runtime: Runtime, index: number): Promise<TensorFlowBackend | string> {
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
  const backend = backendOn(binding, `GPU ${index} (${driver.gpus[0]})`);
  try {
    await runRealKernels(backend);
    return backend;
  } catch (error) {
    return `TensorFlow ${binding.TF_Version} cannot run kernels on ${driver.gpus[0]} (${messageOf(error)})`;
  }
}

export async function openTensorFlow(runtime: Runtime, device: Device): Promise<TensorFlowBackend> {
  if (typeof device === 'number' || (device === 'auto' && runtime.kind !== 'cpu')) {
    const gpu = await tryGpu(runtime, device === 'auto' ? 0 : device);
    if (typeof gpu !== 'string') return gpu;
    if (device !== 'auto') throw new UserError(`GPU ${device} cannot be used: ${gpu}. To go without it: --device cpu.`);
    terminal.warn(`Using the CPU, because no GPU can be used: ${gpu}.`);
  }
  process.env.CUDA_VISIBLE_DEVICES = '-1';
  return backendOn(loadBinding(runtime), null);
}
