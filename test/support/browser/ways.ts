// The ways to open a back end in the worker. Each is given the options of `openInBrowser`.

import { openEagerWebGpu } from '../../../src/backends/eager/webgpu.ts';
import { openWebGpu } from '../../../src/backends/webgpu/backend.ts';
import { requestGpu } from '../../../src/backends/webgpu/device.ts';
import { openWasm } from '../../../web/host/wasm.ts';

async function gpu() {
  const found = navigator.gpu && (await requestGpu(navigator.gpu));
  if (!found) throw new Error('the worker has no WebGPU adapter');
  return found;
}

export const WAYS = {
  webgpu: async () => openWebGpu(await gpu()),
  'eager webgpu': async () => openEagerWebGpu(await gpu()),
  wasm: ({ cores = navigator.hardwareConcurrency }) => {
    Object.defineProperty(navigator, 'hardwareConcurrency', { value: cores });
    return openWasm();
  },
};
