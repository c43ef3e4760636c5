import { availableParallelism } from 'node:os';
import { type Device, openTensorFlow, type TensorFlowBackend } from './runtime/open.ts';
import { installedRuntime } from './runtime/runtime.ts';
import { terminal } from './terminal/terminal.ts';

export interface BackendFlags {
  readonly backend: string;
  readonly mode: string;
  readonly precision: string;
  readonly device: Device;
  readonly workers?: number;
}

export interface OpenBackend {
  readonly backend: TensorFlowBackend;
  readonly description: string;
  /** Loader threads. */
  readonly workers: number;
}

const MOST_DEFAULT_WORKERS = 16;

export function showCompiling(activity: string, share: number): void {
  terminal.progress(activity, share, '');
}

export async function openBackend(flags: BackendFlags): Promise<OpenBackend> {
  const backend = await openTensorFlow(installedRuntime(), flags.device);
  // A GPU leaves the cores to the loader; on the CPU, the steps need them.
  const cores = availableParallelism();
  const spare = backend.isGpu ? cores - 2 : Math.floor(cores / 8);
  return {
    backend,
    description: `${backend.device}, TensorFlow ${backend.version}, ${flags.mode}, ${flags.precision}`,
    workers: flags.workers ?? Math.max(1, Math.min(MOST_DEFAULT_WORKERS, spare)),
  };
}
