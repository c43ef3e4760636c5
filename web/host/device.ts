// The back end that the page trains on. A lost device is replaced at the next use.

import { totalBytes } from '../../src/backends/allocation.ts';
import type { Backend } from '../../src/backends/backend.ts';
import { planInWasm } from '../../src/backends/wasm/plan.ts';
import { openWebGpu, type TuningCache } from '../../src/backends/webgpu/backend.ts';
import { type Gpu, requestGpu } from '../../src/backends/webgpu/device.ts';
import { planSet } from '../../src/backends/webgpu/plan.ts';
import { programSet } from '../../src/graph/program.ts';
import type { Model } from '../../src/models/model.ts';
import type { Settings } from '../../src/settings/settings.ts';
import { evaluateProgram, stepProgram } from '../../src/train/programs/programs.ts';
import { trainingSpec } from '../../src/train/run/run.ts';
import { UserError } from '../../src/util/errors.ts';
import { database } from './database.ts';
import { otherGpuAdvice } from './integrated.ts';

export interface Hardware {
  readonly backend: 'webgpu' | 'wasm';
  /** Whether kernels are timed on a new adapter. */
  readonly tune: boolean;
}

export interface AdapterInfo extends Pick<Gpu, 'name' | 'isSoftware' | 'hasF16'> {
  /** How to get a faster GPU that the browser may be keeping back. */
  readonly advice?: string;
}

const TUNING_SECONDS = 10;
/** What a laptop's GPU can spare beside the desktop. WebGPU does not tell how much there is. */
const MEMORY_BUDGET = 1.5 * 2 ** 30;
/** Of 4 GiB. The kernels need working memory too. */
const WASM_BUDGET = 2.5 * 2 ** 30;
const LEAST_BATCH_SIZE = 2;

let gpu: Promise<Gpu | null> | undefined;
let wasm: Promise<Backend> | undefined;

function currentGpu(): Promise<Gpu | null> {
  gpu ??= Promise.resolve(navigator.gpu ? requestGpu(navigator.gpu) : null).then((found) => {
    void found?.device.lost.then(() => {
      gpu = undefined;
    });
    return found;
  });
  return gpu;
}

export async function describeAdapter(): Promise<AdapterInfo | null> {
  const found = await currentGpu();
  if (!found) return null;
  const { name, isSoftware, hasF16, info } = found;
  return { name, isSoftware, hasF16, advice: otherGpuAdvice(info, navigator.userAgent) };
}

/** Without storage, each visit times the kernels again. */
function tuningCache(adapter: string): TuningCache {
  return {
    read: async () =>
      (await database()
        .then((opened) => opened.get('kernels', adapter))
        .catch(() => {})) ?? {},
    write: async (variants) =>
      void (await database()
        .then((opened) => opened.put('kernels', variants, adapter))
        .catch(() => {})),
  };
}

export async function openBackend({ backend, tune }: Hardware): Promise<Backend> {
  if (backend === 'wasm') {
    wasm ??= import('./wasm.ts').then(({ openWasm }) => openWasm());
    return wasm;
  }
  const found = await currentGpu();
  if (!found)
    throw new UserError(
      'device',
      'This browser gives no WebGPU adapter. Reload the page, or train on the CPU instead.',
    );
  return openWebGpu(found, { tuning: tune ? { seconds: TUNING_SECONDS, cache: tuningCache(found.name) } : undefined });
}

/** The settings' batch size, halved until a step suits the hardware. */
export async function suitableBatchSize(
  { backend }: Hardware,
  settings: Settings,
  classes: number,
  model?: Model,
): Promise<number> {
  const found = backend === 'webgpu' ? await currentGpu() : null;
  const spec = trainingSpec(settings, classes, model);
  const fits = (batch: number): boolean => {
    try {
      const set = programSet(
        { step: (settings.epochs > 0 ? stepProgram : evaluateProgram)(spec, batch) },
        settings.precision,
      );
      return found
        ? totalBytes(planSet(set, found).buffers) <= MEMORY_BUDGET
        : totalBytes(planInWasm(set).buffers) <= WASM_BUDGET;
    } catch (error) {
      if (error instanceof UserError) return false;
      throw error;
    }
  };
  let batch = settings.batchSize;
  while (batch >= 2 * LEAST_BATCH_SIZE && !fits(batch)) batch >>= 1;
  return batch;
}
