// Chooses the device and opens the tensorflow back end on it. Nothing falls back without saying so.

import { cpus } from 'node:os';
import type { Backend } from '../../../../src/backends/backend.ts';
import { runRealKernels } from '../../../../src/backends/self-check.ts';
import { CPU, type GraphOptions, PLAIN_GRAPH } from '../../../../src/backends/tensorflow/graph-def.ts';
import { messageOf, UserError } from '../../../../src/util/errors.ts';
import { counted } from '../../../../src/util/format.ts';
import type { Text } from '../../../../src/util/wording.ts';
import { option, say } from '../../../../src/util/wording.ts';
import { report } from '../../system/report.ts';
import { type Device, namedGpus, replicaCount } from '../devices.ts';
import { type Binding, loadBinding, threadCount } from './binding.ts';
import {
  bestHalf,
  cudnnFault,
  type Driver,
  elementwiseFault,
  hasTf32,
  isNewerThanTensorFlow,
  isOlderThanTensorFlow,
  modelsOf,
} from './cards.ts';
import { askDriver, cudnnVersion, hasDriver, loadCudaLibraries } from './cuda.ts';
import { attentionTrial } from './fused-attention.ts';
import { type CpuKernels, chooseKernels, INSTRUCTION_SETS, loadKernels, processorFeatures } from './native.ts';
import { probeRuntime } from './probe.ts';
import type { Runtime } from './runtime.ts';
import { compileSession, type SessionOptions } from './session.ts';
import { settleTf32 } from './tf32.ts';
import { keepCompilations } from './xla-cache.ts';

export interface Unusable {
  readonly failure: Text;
}

export type Mode = 'compiled' | 'eager';

export interface TensorFlowBackend extends Backend, GraphOptions {
  readonly version: string;
  readonly isGpu: boolean;
  /** Whether fp32 convolutions and products are TF32. */
  readonly usesTf32: boolean;
  readonly isFasterMixed: boolean;
  /** Why it has XLA where none was asked for, or the reverse. */
  readonly detour?: string;
}

/** By default GPUs get XLA and the best 16-bit type that they have, and the CPU no XLA and bf16. */
export interface OpenOptions extends Omit<SessionOptions, 'onFirstRun' | 'native'> {
  /** By default, the best for this processor. */
  readonly cpuKernels?: CpuKernels;
  /** Whether their mixed precision multiplies in bfloat16. By default it does where there is an instruction for that. */
  readonly pairsFactors?: boolean;
  /** Called before a program's first run, where that takes long. */
  onWait?(program: string, cause: 'xla' | 'cudnn'): void;
  /** For the CPU's threads, if not all that the process may use. */
  readonly cores?: number;
  /** For a check in a process of its own: tries only the way that is asked for, even one that may crash. */
  readonly isTrial?: boolean;
}

interface Devices {
  /** TensorFlow's, one for each replica. */
  readonly names: readonly string[];
  readonly description: string;
  readonly usual: GraphOptions;
  readonly usesTf32: boolean;
  /** All of the hardware that XLA's machine code depends on. Without it, none is kept on disk. */
  readonly target?: object;
}

function cpuDevices(replicas: number, cores: number, kernels: CpuKernels): Devices {
  const arithmetic = kernels === 'tensorflow' ? "TensorFlow's kernels" : INSTRUCTION_SETS[kernels].name;
  const processor = `${cpus()[0]?.model.trim() ?? process.arch}, ${counted(cores, 'core')}, ${arithmetic}`;
  const description = `CPU (${processor})${replicas > 1 ? ` as ${replicas} replicas` : ''}`;
  const target = [processor, processorFeatures()];
  return { names: Array(replicas).fill(CPU), description, usual: PLAIN_GRAPH, usesTf32: false, target };
}

function gpusInWords(indices: readonly number[]): string {
  return `${indices.length > 1 ? 'GPUs' : 'GPU'} ${indices.join(', ')}`;
}

async function backendOn(
  runtime: Runtime,
  binding: Binding,
  { names, description: device, usual, usesTf32, target }: Devices,
  mode: Mode,
  given: OpenOptions & Pick<SessionOptions, 'native'>,
): Promise<TensorFlowBackend> {
  const isGpu = names[0] !== CPU;
  const { xla = usual.xla && mode === 'compiled', half = usual.half, onWait } = given;
  const mayFuse = attentionTrial(
    { compile: (set) => compileSession(binding, set, names, { xla, half, fusesAttention: true }) },
    half,
  );
  const compile: Backend['compile'] = async (set, { ranks } = {}) => {
    const fusesAttention = xla && (given.fusesAttention ?? isGpu) && (await mayFuse(set));
    const key = target && [target, half, fusesAttention, given.stages, ranks];
    const kept = xla ? keepCompilations(runtime, set, key) : undefined;
    const onFirstRun = (program: string): void => {
      if (xla ? !kept?.has(program) : isGpu) onWait?.(program, xla ? 'xla' : 'cudnn');
    };
    const session = await compileSession(binding, set, names, {
      ...given,
      xla,
      half,
      fusesAttention,
      ranks,
      onFirstRun,
    });
    return kept?.attach(session) ?? session;
  };
  // tfjs takes a while to load, and compiled mode does without it.
  const backend: Backend =
    mode === 'eager'
      ? (await import('./eager.ts')).openEagerTensorFlow(runtime, binding, device)
      : { name: 'tensorflow', device, compile };
  return {
    ...backend,
    replicas: names.length,
    version: binding.TF_Version,
    isGpu,
    usesTf32,
    isFasterMixed: mode === 'compiled' && (isGpu || Boolean(given.native?.pairsFactors)),
    xla,
    half,
  };
}

/**
 * Why the self-check fails with or without XLA. LLVM aborts on a card that it has no PTX for, so there another process
 * tries XLA first.
 */
async function faultOf(
  runtime: Runtime,
  driver: Driver,
  open: () => Promise<TensorFlowBackend>,
  { xla, isTrial }: OpenOptions,
): Promise<string | undefined> {
  const untried = xla && !isTrial ? driver.gpus.findIndex(isNewerThanTensorFlow) : -1;
  const probe = untried >= 0 ? probeRuntime(runtime, untried, { xla, isTrial: true }) : undefined;
  if (probe?.hasCrashed) return `XLA cannot compile for it (${probe.detail})`;
  try {
    await runRealKernels(await open());
    return undefined;
  } catch (error) {
    const cause = messageOf(error).replace(/\s+/g, ' ').trim();
    const known = xla ? undefined : elementwiseFault(driver);
    return `${xla ? "XLA's kernels" : "TensorFlow's own kernels"} fail${known ? `: ${known}` : ` (${cause})`}`;
  }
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
): Promise<TensorFlowBackend | Unusable> {
  if (runtime.kind === 'cpu')
    return { failure: 'the installed TensorFlow is for the CPU only. Run "tandem setup --cuda"' };
  const visible = process.env.CUDA_VISIBLE_DEVICES;
  const ids = indices.map((index) => (visible === undefined ? String(index) : visible.split(',')[index]));
  const hidden = indices.filter((_, replica) => !ids[replica]);
  if (hidden.length > 0) {
    return { failure: `CUDA_VISIBLE_DEVICES="${visible}" hides ${gpusInWords(hidden)}. Change or unset that variable` };
  }
  process.env.CUDA_VISIBLE_DEVICES = ids.join();

  const driver = askDriver();
  if ('failure' in driver) return driver;
  // The driver reads the list as far as the first card that is not there.
  const absent = indices[driver.gpus.length];
  if (absent !== undefined) return { failure: `the NVIDIA driver sees no GPU ${absent}. "nvidia-smi -L" lists them` };
  const { gpus } = driver;
  const models = modelsOf(gpus);
  const missing = loadCudaLibraries(runtime, gpus).filter(({ failure }) => failure !== null);
  const cudnn = cudnnVersion();
  const dropped = cudnnFault(gpus, cudnn);
  if (dropped) return { failure: dropped };
  if (gpus.some(isNewerThanTensorFlow)) {
    report.note(
      `TensorFlow has no machine code for ${models}, so the driver compiles each kernel at its first use. ` +
        'That can take minutes in the first runs on a host; the driver keeps the results.',
    );
  }
  const binding = loadBinding(runtime, options.cores);
  if (!binding.isUsingGpuDevice()) {
    if (gpus.some(isOlderThanTensorFlow))
      return { failure: say`${models} is too old for TensorFlow. Use ${option('backend', 'webgpu')}` };
    const names = missing.map(({ name }) => name).join(', ');
    return {
      failure: `${names ? `${names} cannot be loaded` : 'this TensorFlow does not take it'}. Run "tandem setup --cuda"`,
    };
  }
  const devices = {
    names: indices.map((_, replica) => `/device:GPU:${replica}`),
    description: `${gpusInWords(indices)} (${models})`,
    usual: { xla: true, half: bestHalf(gpus) },
    usesTf32: gpus.some(hasTf32) && settleTf32(runtime),
  };

  // XLA's kernels and TensorFlow's need different things of the driver, and differ only in rounding.
  const wanted = mode === 'compiled' && (options.xla ?? devices.usual.xla);
  const faults: string[] = [];
  for (const xla of mode === 'eager' || options.isTrial ? [wanted] : [wanted, !wanted]) {
    const way = { ...options, xla };
    // The check is compiled anew each time, since it is to prove the compiler.
    const fault = await faultOf(runtime, driver, () => backendOn(runtime, binding, devices, mode, way), way);
    if (fault) {
      faults.push(fault);
      continue;
    }
    const detour = faults[0] && `Going on ${xla ? 'with' : 'without'} XLA, because on ${models} ${faults[0]}.`;
    if (detour) report.warn(detour);
    return { ...(await backendOn(runtime, binding, { ...devices, target: [driver, cudnn] }, mode, way)), detour };
  }
  const otherMode = mode === 'eager' ? say`. Try ${option('mode', 'compiled')}` : '';
  return { failure: say`on ${models}, with TensorFlow ${binding.TF_Version}, ${faults.join(', and ')}${otherMode}` };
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
    if (!('failure' in gpu)) return gpu;
    if (device !== 'auto') {
      throw new UserError(
        'device',
        say`${gpusInWords(named)} cannot be used: ${gpu.failure}. To go without a GPU: ${option('device', 'cpu')}.`,
      );
    }
    // A TensorFlow that was linked may never have been meant for a GPU.
    if (runtime.kind === 'cuda' || hasDriver())
      report.warn(say`Using the CPU, because no GPU can be used: ${gpu.failure}.`);
  }
  process.env.CUDA_VISIBLE_DEVICES = '-1';
  const binding = loadBinding(runtime, options.cores);
  // A graph names its devices, but eager operations go to any GPU that TensorFlow has seen in this process.
  if (mode === 'eager' && binding.isUsingGpuDevice()) {
    throw new UserError(
      'device',
      say`Eager mode cannot move to the CPU once TensorFlow has taken a GPU. Add ${option('device', 'cpu')}.`,
    );
  }
  const { cpuKernels = chooseKernels(runtime) } = options;
  const threads = threadCount();
  const kernels = mode === 'eager' || options.xla || options.half === 'float16' ? 'tensorflow' : cpuKernels;
  const loaded = kernels === 'tensorflow' ? undefined : loadKernels(runtime, kernels, threads);
  const native = loaded && { ...loaded, pairsFactors: options.pairsFactors ?? loaded.pairsFactors };
  return backendOn(runtime, binding, cpuDevices(replicaCount(device), threads, kernels), mode, { ...options, native });
}
