// The wasm back end in a browser worker.

import plain from '@tensorflow/tfjs-backend-wasm/wasm-out/tfjs-backend-wasm.wasm?url';
import simd from '@tensorflow/tfjs-backend-wasm/wasm-out/tfjs-backend-wasm-simd.wasm?url';
import threadedScript from '@tensorflow/tfjs-backend-wasm/wasm-out/tfjs-backend-wasm-threaded-simd.js?url';
import threaded from '@tensorflow/tfjs-backend-wasm/wasm-out/tfjs-backend-wasm-threaded-simd.wasm?url';
import type { Backend } from '../../src/backends/backend.ts';
import { openEagerWasm, type WasmFile } from '../../src/backends/eager/wasm.ts';

const FILES: Record<WasmFile, string> = {
  'tfjs-backend-wasm.wasm': plain,
  'tfjs-backend-wasm-simd.wasm': simd,
  'tfjs-backend-wasm-threaded-simd.wasm': threaded,
  'tfjs-backend-wasm-threaded-simd.js': threadedScript,
};

/** Only an isolated page has the shared memory that threads need. */
export function openWasm(): Promise<Backend> {
  return openEagerWasm({
    threads: crossOriginIsolated ? navigator.hardwareConcurrency : 1,
    locate: (file) => new URL(FILES[file], location.href).href,
    workerFor: (script) => URL.createObjectURL(new Blob([script], { type: 'text/javascript' })),
    pause: () => new Promise((resolve) => setTimeout(resolve)),
  });
}
