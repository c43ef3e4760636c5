// WebGPU in Node, from Dawn.

import { type Gpu, type Limits, requestGpu } from '../../../../src/backends/webgpu/device.ts';
import { messageOf } from '../../../../src/util/errors.ts';
import { silenced } from '../../system/libc.ts';

/** Dawn holds shader-f16 back there, for faults in the full feature. Tandem only converts to f16 and back. */
const TOGGLES = 'vulkan_enable_f16_on_nvidia';
const NAP_MILLISECONDS = 0.2;

/** While a promise of Dawn's is open, it polls in every turn of the event loop, which would take a whole core. */
function napWhileWaiting(gpu: Gpu): void {
  const checked = gpu.checked.bind(gpu);
  const bed = new Int32Array(new SharedArrayBuffer(4));
  let waiting = 0;
  let next: NodeJS.Immediate | undefined;
  const nap = (): void => {
    Atomics.wait(bed, 0, 0, NAP_MILLISECONDS);
    next = setImmediate(nap);
  };
  gpu.checked = (work) => {
    if (waiting++ === 0) next = setImmediate(nap);
    return checked(work).finally(() => {
      if (--waiting === 0) clearImmediate(next);
    });
  };
}

/** Gives the reason where there is no adapter. */
export async function openDawn(lowered?: Partial<Limits>): Promise<Gpu | string> {
  try {
    const { create, globals } = await import('webgpu');
    // tfjs looks for `navigator.gpu`. That also keeps Dawn alive: its devices crash once it is collected.
    const scope = Object.assign(globalThis, globals) as { navigator?: { gpu?: GPU } };
    scope.navigator ??= {};
    scope.navigator.gpu ??= create([`enable-dawn-features=${TOGGLES}`, 'disable-dawn-features=timestamp_quantization']);
    const { gpu } = scope.navigator;
    // Dawn prints a warning for each driver that it passes over.
    const opened = await silenced(() => requestGpu(gpu, lowered));
    if (opened) napWhileWaiting(opened);
    return opened ?? 'Dawn finds no WebGPU adapter';
  } catch (error) {
    return `Dawn does not start: ${messageOf(error).split('\n')[0]}`;
  }
}

let shared: Promise<Gpu | string> | undefined;

/** One device until it is lost, however many back ends a process opens, as the library's host may. */
export function sharedDawn(): Promise<Gpu | string> {
  shared ??= openDawn().then((gpu) => {
    if (typeof gpu !== 'string') void gpu.device.lost.then(() => (shared = undefined));
    return gpu;
  });
  return shared;
}
