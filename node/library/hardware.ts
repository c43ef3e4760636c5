// The command has a process to itself, which its launcher prepares. The library is a guest, and says what its host lacks.

import { isMainThread } from 'node:worker_threads';
import { z } from 'zod';
import { UserError } from '../../src/util/errors.ts';
import { shellWord } from '../../src/util/format.ts';
import { oneAtATime } from '../../src/util/turns.ts';
import { type BackendFlags, checkBackendFlags, type OpenBackend } from '../host/backends/choose.ts';
import { namedGpus } from '../host/backends/devices.ts';
import { environmentFor, recordedRuntime } from '../host/backends/tensorflow/runtime.ts';
import { report } from '../host/system/report.ts';

const LIBUV_THREADS = 4;

const gpu = z.number().int().min(0);
const gpus = z
  .array(gpu)
  .min(1)
  .refine((list) => new Set(list).size === list.length, 'expected each GPU once');

export const HARDWARE_OPTIONS = {
  backend: z.enum(['auto', 'tensorflow', 'webgpu', 'wasm']).default('auto'),
  device: z.union([z.enum(['auto', 'cpu']), gpu, gpus], 'expected "cpu", a GPU\'s number, or several').default('auto'),
  mode: z.enum(['compiled', 'eager']).default('compiled'),
  xla: z.boolean().optional(),
};

const mayTakeTensorFlow = (backend: BackendFlags['backend']): boolean => backend === 'auto' || backend === 'tensorflow';

/** `auto` would answer these faults by taking a slower back end, or TensorFlow by ignoring its tuning. */
export function checkHardware(flags: BackendFlags): void {
  checkBackendFlags(flags);
  const runtime = recordedRuntime();
  if (!runtime || !mayTakeTensorFlow(flags.backend)) return;
  const otherwise = 'or choose the backend "webgpu" or "wasm".';
  if (!isMainThread) {
    throw new UserError(
      'device',
      `TensorFlow is tuned through the environment, which a worker thread cannot set. Use a child process, ${otherwise}`,
    );
  }
  if (environmentFor(runtime) !== process.env) {
    throw new UserError(
      'device',
      `This TensorFlow needs its own C++ library. Start Node with LD_PRELOAD=${shellWord(runtime.preload!)}, ${otherwise}`,
    );
  }
}

/** The pool's size is fixed before any module runs. */
export function warnOfSmallPool(workers: number): void {
  const threads = Number(process.env.UV_THREADPOOL_SIZE) || LIBUV_THREADS;
  if (workers <= threads) return;
  report.warn(
    `Images other than plain JPEGs are decoded in Node's pool, whose ${threads} threads would hold up ${workers} ` +
      `loader threads. Start Node with UV_THREADPOOL_SIZE=${workers + 2}.`,
  );
}

const inTurn = oneAtATime();
/** CUDA learns once which GPUs a process sees. */
let cudaGpus: string | undefined;
let areGpusHidden = false;

/** Opening TensorFlow hides the other GPUs, which must not hold for the next call or the host's child processes. */
export function openingDevice<Result extends Pick<OpenBackend, 'backend' | 'isGpu'>>(
  { backend, device }: BackendFlags,
  open: () => Promise<Result>,
): Promise<Result> {
  return inTurn(async () => {
    const wanted = namedGpus(device).join() || '0';
    if (device !== 'cpu' && mayTakeTensorFlow(backend) && wanted !== (cudaGpus ?? wanted)) {
      throw new UserError(
        'device',
        `TensorFlow keeps the GPUs that it first took in a process. Give the device [${cudaGpus}].`,
      );
    }
    if (device !== 'cpu' && mayTakeTensorFlow(backend) && areGpusHidden && recordedRuntime()?.kind === 'cuda') {
      throw new UserError(
        'device',
        'TensorFlow was first opened without GPUs in this process, and stays so. Give the device "cpu".',
      );
    }
    const visible = process.env.CUDA_VISIBLE_DEVICES;
    try {
      const result = await open();
      const { isGpu, backend: taken } = result;
      if (taken.name === 'tensorflow' && isGpu) cudaGpus = wanted;
      if (taken.name === 'tensorflow' && device === 'cpu' && cudaGpus === undefined) areGpusHidden = true;
      return result;
    } finally {
      if (visible === undefined) delete process.env.CUDA_VISIBLE_DEVICES;
      else process.env.CUDA_VISIBLE_DEVICES = visible;
    }
  });
}
