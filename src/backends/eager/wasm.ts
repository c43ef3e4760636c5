// Eager mode on tfjs-backend-wasm. The module is started here, because tfjs's own start refuses threads in Node,
// breaks them under a bundler, and lets a failed allocation pass.

import { BackendWasm, getThreadsCount, setThreadsCount } from '@tensorflow/tfjs-backend-wasm';
import plainBuild from '@tensorflow/tfjs-backend-wasm/wasm-out/tfjs-backend-wasm.js';
import threadedBuild from '@tensorflow/tfjs-backend-wasm/wasm-out/tfjs-backend-wasm-threaded-simd.js';
// @ts-expect-error It has no declarations.
import threadScript from '@tensorflow/tfjs-backend-wasm/wasm-out/tfjs-backend-wasm-threaded-simd.worker.js';
import * as tf from '@tensorflow/tfjs-core';
import { messageOf } from '../../util/errors.ts';
import { counted } from '../../util/format.ts';
import type { Backend } from '../backend.ts';
import { outOfMemory } from '../wasm/instance.ts';
import { eagerBackend } from './eager.ts';
import { registerInstance } from './platform.ts';
import { WASM_KERNELS } from './wasm-kernels.ts';

/** In the package's `wasm-out` folder. */
export type WasmFile =
  | 'tfjs-backend-wasm.wasm'
  | 'tfjs-backend-wasm-simd.wasm'
  | 'tfjs-backend-wasm-threaded-simd.wasm'
  | 'tfjs-backend-wasm-threaded-simd.js';

interface WasmHost {
  /** The most to use: 1 where there is no shared memory. tfjs uses no more than half of the logical cores. */
  readonly threads: number;
  /** A file's path in Node, its address in a browser. */
  locate(file: WasmFile): string;
  /** Gives what `new Worker` takes to run this script. */
  workerFor(script: string): string | object;
  /** Settles once the event loop has had a turn. */
  pause(): Promise<void>;
}

/** The edge of Emscripten's module. */
type WasmModule = BackendWasm['wasm'] & {
  _malloc(bytes: number): number;
  _free(address: number): void;
  cwrap(name: string, result: 'number' | null, parameters: 'number'[]): (...values: number[]) => number;
  PThread?: { runningWorkers: { unref?(): void }[] };
};
type Build = (settings: object) => Promise<WasmModule>;

/** The threaded build starts eight workers, and cannot wait for more while this thread computes. */
const MOST_THREADS = 8;

/** tfjs takes the null pointer of a failed allocation for an address, and writes there. */
function checkAllocations(module: WasmModule): void {
  // The first call puts the real function in the place of a stand-in.
  module._free(module._malloc(1));
  const allocate = module._malloc;
  module._malloc = (bytes) => {
    const address = bytes < 2 ** 32 ? allocate(bytes) : 0;
    if (address === 0) throw outOfMemory();
    return address;
  };
}

async function startModule(
  host: WasmHost,
  hasSimd: boolean,
  isThreaded: boolean,
  print: (line: string) => void,
): Promise<WasmModule> {
  const binary = host.locate(`tfjs-backend-wasm${isThreaded ? '-threaded-simd' : hasSimd ? '-simd' : ''}.wasm`);
  const worker = isThreaded && host.workerFor(threadScript.wasmWorkerContents.replaceAll('\n', '\\n'));
  const module = await ((isThreaded ? threadedBuild : plainBuild) as unknown as Build)({
    locateFile: (file: string) => (file.endsWith('.wasm') ? binary : worker),
    mainScriptUrlOrBlob: host.locate('tfjs-backend-wasm-threaded-simd.js'),
    print,
    printErr: print,
  });
  module.tfjs = {
    init: module.cwrap('init', null, []),
    initWithThreadsCount: module.cwrap('init_with_threads_count', null, ['number']),
    getThreadsCount: module.cwrap('get_threads_count', 'number', []),
    registerTensor: module.cwrap('register_tensor', null, ['number', 'number', 'number']),
    disposeData: module.cwrap('dispose_data', null, ['number']),
    dispose: module.cwrap('dispose', null, []),
  };
  checkAllocations(module);
  return module;
}

export async function startEagerWasm(host: WasmHost): Promise<Backend> {
  const hasSimd = Boolean(await tf.env().getAsync('WASM_HAS_SIMD_SUPPORT'));
  const wanted = hasSimd ? Math.min(host.threads, MOST_THREADS) : 1;
  const printed: string[] = [];
  const module = await startModule(host, hasSimd, wanted > 1, (line) => printed.push(line));
  setThreadsCount(wanted);
  const registered = registerInstance('wasm', new BackendWasm(module));
  // They wait for work for ever, and in Node would keep the process alive.
  for (const worker of module.PThread?.runningWorkers ?? []) worker.unref?.();
  const threads = getThreadsCount();

  return eagerBackend({
    name: 'wasm',
    device: `CPU (WebAssembly${hasSimd ? ' with SIMD' : ''}, ${counted(threads, 'thread')})`,
    registered,
    kernels: WASM_KERNELS,
    async guard(work) {
      try {
        printed.length = 0;
        const result = await work();
        // A kernel that fails only prints, and leaves its output unwritten.
        if (printed.length > 0) throw new Error(printed.join('\n'));
        return result;
      } catch (error) {
        // C++ aborts when it gets no memory, and XNNPACK gives status 6.
        throw /^Aborted\(|Got status 6/.test(messageOf(error)) ? outOfMemory() : error;
      } finally {
        await host.pause();
      }
    },
  });
}
