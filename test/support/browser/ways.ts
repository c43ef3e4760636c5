// The ways to open a back end in the worker. Each is given the options of `openInBrowser`.

import plain from '@tensorflow/tfjs-backend-wasm/wasm-out/tfjs-backend-wasm.wasm?url';
import simd from '@tensorflow/tfjs-backend-wasm/wasm-out/tfjs-backend-wasm-simd.wasm?url';
import threadedScript from '@tensorflow/tfjs-backend-wasm/wasm-out/tfjs-backend-wasm-threaded-simd.js?url';
import threaded from '@tensorflow/tfjs-backend-wasm/wasm-out/tfjs-backend-wasm-threaded-simd.wasm?url';
import { openEagerWasm } from '../../../src/backends/eager/wasm.ts';
import { openEagerWebGpu } from '../../../src/backends/eager/webgpu.ts';
import { openWebGpu } from '../../../src/backends/webgpu/backend.ts';
import { requestGpu } from '../../../src/backends/webgpu/device.ts';

const WASM_FILES = {
  'tfjs-backend-wasm.wasm': plain,
  'tfjs-backend-wasm-simd.wasm': simd,
  'tfjs-backend-wasm-threaded-simd.wasm': threaded,
  'tfjs-backend-wasm-threaded-simd.js': threadedScript,
};

async function gpu() {
  const found = navigator.gpu && (await requestGpu(navigator.gpu));
  if (!found) throw new Error('the worker has no WebGPU adapter');
  return found;
}

export const WAYS = {
  webgpu: async () => openWebGpu(await gpu()),
  'eager webgpu': async () => openEagerWebGpu(await gpu()),
  'eager wasm': ({ cores = navigator.hardwareConcurrency }) => {
    Object.defineProperty(navigator, 'hardwareConcurrency', { value: cores });
    return openEagerWasm({
      threads: crossOriginIsolated ? cores : 1,
      locate: (file) => new URL(WASM_FILES[file], location.href).href,
      workerFor: (script) => URL.createObjectURL(new Blob([script], { type: 'text/javascript' })),
      pause: () => new Promise((resolve) => setTimeout(resolve)),
    });
  },
};
