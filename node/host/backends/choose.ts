// From the hardware flags to an open back end. `auto` takes the first that works, and says what it passed over.

import { availableParallelism } from 'node:os';
import type { Backend } from '../../../src/backends/backend.ts';
import { openWebGpu } from '../../../src/backends/webgpu/backend.ts';
import type { Precision } from '../../../src/graph/program.ts';
import { UserError } from '../../../src/util/errors.ts';
import type { Text } from '../../../src/util/wording.ts';
import { option, say, separated } from '../../../src/util/wording.ts';
import { report } from '../system/report.ts';
import { type Device, gpuOfRank, type Place, replicaCount } from './devices.ts';
import { explainWait } from './first-run.ts';
import { hasDriver } from './tensorflow/cuda.ts';
import type { Unusable } from './tensorflow/open.ts';
import { type Mode, type OpenOptions, openTensorFlow, type TensorFlowBackend, tryCuda } from './tensorflow/open.ts';
import { installedRuntime, recordedRuntime } from './tensorflow/runtime.ts';
import { openWasm } from './wasm.ts';
import { sharedDawn } from './webgpu/dawn.ts';
import { probeForCard } from './webgpu/probe.ts';
import { tuningCache } from './webgpu/tuning-cache.ts';

export interface BackendFlags {
  readonly backend: 'auto' | 'tensorflow' | 'webgpu' | 'wasm';
  readonly mode: Mode;
  readonly device: Device;
  /** By default, on CUDA. */
  readonly xla?: boolean;
  /** Only the commands that train have it. */
  readonly tune?: boolean;
  readonly workers?: number;
}

export interface OpenBackend {
  readonly backend: Backend;
  readonly description: string;
  readonly isGpu: boolean;
  /** That the description names. */
  readonly precision: Precision;
  /** Why `auto` took nothing better. */
  readonly reason?: Text;
  /** Loader threads. */
  readonly workers: number;
}

interface Opened {
  readonly backend: Backend;
  /** What computes, and how. */
  readonly engine: string;
  /** What mixed precision stores activations in, where the device decides that. */
  readonly half?: string;
  readonly usesTf32?: boolean;
  /** Whether mixed precision is known to be faster than fp32 there. */
  readonly isFasterMixed?: boolean;
  readonly isGpu: boolean;
}

const MOST_WORKERS_BESIDE_CPU_STEPS = 16;
const TUNING_SECONDS = 20;

function onTensorFlow(backend: TensorFlowBackend, mode: Mode): Opened {
  const { version, xla, isGpu, usesTf32, isFasterMixed } = backend;
  const half = backend.half === 'bfloat16' ? 'bf16' : 'fp16';
  return {
    backend,
    engine: `TensorFlow ${version}, ${mode}${xla ? ' with XLA' : ''}`,
    half,
    usesTf32,
    isGpu,
    isFasterMixed,
  };
}

function tensorFlowOptions({ xla }: BackendFlags, place?: Place): OpenOptions {
  return { xla, cores: place?.cores, onWait: explainWait };
}

async function onDevice(device: Device, flags: BackendFlags, place?: Place): Promise<Opened> {
  const { mode } = flags;
  return onTensorFlow(await openTensorFlow(installedRuntime(), device, mode, tensorFlowOptions(flags, place)), mode);
}

function isShared(place?: Place): place is Place {
  return place !== undefined && place.ranksOnHost > 1;
}

/** One rank on the CPU would hold all the others back, so a rank without a card of its own stops. */
async function onRanksGpu(flags: BackendFlags, place: Place): Promise<Opened> {
  const { mode } = flags;
  const index = gpuOfRank(place);
  const gpu = await tryCuda(installedRuntime(), [index], mode, tensorFlowOptions(flags, place));
  if (!('failure' in gpu)) return onTensorFlow(gpu, mode);
  throw new UserError('device', [
    say`Each of this host's ${place.ranksOnHost} ranks needs a GPU of its own, and GPU ${index} cannot be used: ${gpu.failure}. `,
    say`Start no more ranks on a host than it has GPUs, or give ${option('device', 'cpu')}.`,
  ]);
}

async function onWebGpu({ mode, tune }: BackendFlags): Promise<Opened> {
  const gpu = await sharedDawn();
  if (typeof gpu === 'string') {
    throw new UserError(
      'device',
      say`WebGPU cannot be used: ${gpu}. Install your GPU's driver (on Linux, for Vulkan), or use ${option('backend', 'auto')}.`,
    );
  }
  if (gpu.isSoftware)
    report.warn(`${gpu.name} is a software adapter. It runs on the CPU, more slowly than TensorFlow.`);
  const tuning = tune ? { seconds: TUNING_SECONDS, cache: tuningCache(gpu.name) } : undefined;
  // tfjs takes a while to load, and compiled mode does without it.
  const backend =
    mode === 'eager'
      ? (await import('../../../src/backends/eager/webgpu.ts')).openEagerWebGpu(gpu)
      : openWebGpu(gpu, { tuning });
  return { backend, engine: `WebGPU, ${mode}`, isGpu: !gpu.isSoftware };
}

/** tfjs never gives its memory and threads back, so a process has one. */
let eagerWasm: Promise<Backend> | undefined;

async function onWasm({ mode }: BackendFlags, place?: Place): Promise<Opened> {
  if (mode === 'compiled') return { backend: await openWasm(place?.cores), engine: 'compiled', isGpu: false };
  eagerWasm ??= import('./eager-wasm.ts').then(({ openEagerWasm }) => openEagerWasm());
  return { backend: await eagerWasm, engine: 'tfjs, eager', isGpu: false };
}

/** Each gives a back end, or the reason why it cannot. */
const CANDIDATES: readonly {
  name: string;
  isGpu: boolean;
  open(flags: BackendFlags, place?: Place): Promise<Opened | Unusable>;
}[] = [
  {
    name: 'CUDA',
    isGpu: true,
    async open(flags, place) {
      const { mode } = flags;
      const kind = recordedRuntime()?.kind ?? 'cpu';
      if (kind === 'cpu') return { failure: 'it is not set up' };
      const gpu = await tryCuda(installedRuntime(), [0], mode, tensorFlowOptions(flags, place));
      if ('failure' in gpu && kind === 'cuda') report.warn(say`CUDA is set up, but no GPU can use it: ${gpu.failure}.`);
      return 'failure' in gpu ? gpu : onTensorFlow(gpu, mode);
    },
  },
  {
    name: 'WebGPU',
    isGpu: true,
    async open(flags, place) {
      if (isShared(place)) return { failure: 'the ranks of a host would all take one adapter' };
      const adapter = probeForCard();
      if ('failure' in adapter) return adapter;
      return adapter.isSoftware ? { failure: 'its only adapter is a software one' } : onWebGpu(flags);
    },
  },
  {
    name: 'TensorFlow',
    isGpu: false,
    open: (flags, place) => onDevice('cpu', flags, place),
  },
];

async function choose(flags: BackendFlags, place?: Place): Promise<Opened & Pick<OpenBackend, 'reason'>> {
  const passed: Text[] = [];
  const reason = (): Text | undefined => (passed.length > 0 ? separated(passed, '; ') : undefined);
  for (const { name, open } of CANDIDATES.filter(({ isGpu }) => !isGpu || flags.device === 'auto')) {
    const outcome = await open(flags, place).catch((error: unknown) => {
      if (error instanceof UserError)
        return { failure: typeof error.text === 'string' ? error.text.replace(/\.$/, '') : error.text };
      throw error;
    });
    if (!('failure' in outcome)) return { ...outcome, reason: reason() };
    passed.push(say`no ${name} (${outcome.failure})`);
  }
  report.warn('Using WebAssembly, which is several times slower than TensorFlow. "tandem doctor" says more.');
  return { ...(await onWasm(flags, place)), reason: reason() };
}

function needsTensorFlow(device: Device): boolean {
  return device !== 'auto' && device !== 'cpu';
}

/** Finds what is wrong with the flags before any download, which would be for nothing. */
export function checkBackendFlags({ backend, device, mode, xla }: BackendFlags): void {
  if (xla && (backend === 'webgpu' || backend === 'wasm' || mode === 'eager')) {
    const flag = mode === 'eager' ? option('mode', mode) : option('backend', backend);
    throw new UserError(
      'invalid-option',
      say`${option('xla')} compiles TensorFlow's graphs, and ${flag} has none. Leave out one of the two.`,
    );
  }
  if (backend === 'webgpu' && device !== 'auto') {
    throw new UserError(
      'invalid-option',
      say`${option('device')} chooses among the CPU and CUDA GPUs. WebGPU takes the fastest adapter: leave it out.`,
    );
  }
  if (replicaCount(device) > 1 && (backend === 'wasm' || mode === 'eager')) {
    const flag = backend === 'wasm' ? option('backend', backend) : option('mode', mode);
    throw new UserError(
      'invalid-option',
      say`${flag} runs on one device. Leave it out, or give ${option('device')} only one.`,
    );
  }
  if (backend === 'wasm' && needsTensorFlow(device)) {
    throw new UserError(
      'invalid-option',
      say`${option('backend', 'wasm')} runs on the CPU. Leave out ${option('device')}, or choose another ${option('backend')}.`,
    );
  }
  if (backend === 'tensorflow' || xla || needsTensorFlow(device)) installedRuntime();
}

async function open(flags: BackendFlags, place?: Place): Promise<Opened & Pick<OpenBackend, 'reason'>> {
  const { backend, device } = flags;
  if (backend === 'webgpu') return onWebGpu(flags);
  if (backend === 'wasm') return onWasm(flags, place);
  if (isShared(place)) {
    const mayHaveCuda = (recordedRuntime()?.kind ?? 'cpu') !== 'cpu';
    if (device === 'auto' && mayHaveCuda && hasDriver()) return onRanksGpu(flags, place);
  }
  const isFree = backend === 'auto' && !flags.xla && !needsTensorFlow(device);
  return isFree ? choose(flags, place) : onDevice(device, flags, place);
}

/** Without a precision, it takes the faster. `place` is given where the process is one of several ranks. */
export async function openBackend(
  flags: BackendFlags,
  stated: Precision | undefined,
  place?: Place,
): Promise<OpenBackend> {
  checkBackendFlags(flags);
  const { backend, engine, half, usesTf32, isGpu, isFasterMixed, reason } = await open(flags, place);
  const precision = stated ?? (isFasterMixed ? 'mixed' : 'fp32');
  // GPUs leave the cores to the loader, but for one each and the main thread's; on the CPU, the steps need them.
  const cores = place?.cores ?? availableParallelism();
  const spare = isGpu
    ? cores - 1 - replicaCount(flags.device)
    : Math.min(MOST_WORKERS_BESIDE_CPU_STEPS, Math.floor(cores / 8));
  const type = precision === 'mixed' ? half : usesTf32 && 'as TF32; NVIDIA_TF32_OVERRIDE=0 turns that off';
  return {
    backend,
    description: `${backend.device}, ${engine}, ${precision}${type ? ` (${type})` : ''}`,
    isGpu,
    precision,
    reason,
    workers: flags.workers ?? Math.max(1, spare),
  };
}
