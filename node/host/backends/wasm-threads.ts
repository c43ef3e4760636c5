// The wasm back end on Node's threads.

import { once } from 'node:events';
import { readFile } from 'node:fs/promises';
import { availableParallelism } from 'node:os';
import { join } from 'node:path';
import { setImmediate } from 'node:timers/promises';
import { Worker } from 'node:worker_threads';
import type { Backend } from '../../../src/backends/backend.ts';
import { MOST_THREADS, openCompiledWasm } from '../../../src/backends/wasm/backend.ts';
import type { Thread } from '../../../src/backends/wasm/instance.ts';

function start(work: string, message: object): Thread {
  const script = `const { parentPort, workerData } = require('node:worker_threads');
    (${work})(workerData, () => parentPort.postMessage(null));`;
  // The process's own flags could make the script an ES module.
  const worker = new Worker(script, { eval: true, workerData: message, execArgv: [] });
  return { started: once(worker, 'message').then(() => worker.unref()), end: () => void worker.terminate() };
}

/** `folder` has the modules. */
export function openWasmFrom(folder: string, cores: number = availableParallelism()): Promise<Backend> {
  return openCompiledWasm({
    threads: { count: Math.min(cores, MOST_THREADS), mayWait: true, start },
    read: (file) => readFile(join(folder, file)),
    pause: () => setImmediate(),
  });
}
