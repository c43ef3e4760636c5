// Eager mode on WebAssembly, in Node.

import { availableParallelism, cpus } from 'node:os';
import { setImmediate } from 'node:timers/promises';
import type { Backend } from '../../../src/backends/backend.ts';
import { startEagerWasm, type WasmFile } from '../../../src/backends/eager/wasm.ts';
import { require } from '../system/package.ts';

function locate(file: WasmFile): string {
  return require.resolve(`@tensorflow/tfjs-backend-wasm/wasm-out/${file}`);
}

/** The script is CommonJS, and a worker made from text is an ES module. */
function workerFor(script: string): URL {
  const source = `
    import { createRequire } from 'node:module';
    const __filename = ${JSON.stringify(locate('tfjs-backend-wasm-threaded-simd.js'))};
    const require = createRequire(__filename);
    ${script}`;
  return new URL(`data:text/javascript,${encodeURIComponent(source)}`);
}

/** More than tfjs would use would only start idle workers. */
function usableThreads(): number {
  return Math.min(availableParallelism(), Math.floor(cpus().length / 2));
}

export async function openEagerWasm(threads: number = usableThreads()): Promise<Backend> {
  // Emscripten adds handlers that throw again, which changes how every later crash of the process ends.
  const emitter: NodeJS.EventEmitter = process;
  const before = ['uncaughtException', 'unhandledRejection'].map((event) => [event, emitter.listeners(event)] as const);
  try {
    return await startEagerWasm({ threads, locate, workerFor, pause: () => setImmediate() });
  } finally {
    for (const [event, listeners] of before) {
      for (const added of emitter.listeners(event))
        if (!listeners.includes(added)) emitter.off(event, added as () => void);
    }
  }
}
