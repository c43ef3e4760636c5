// The wasm back end in a browser.

import type { Backend } from '../../src/backends/backend.ts';
import { MOST_THREADS, openCompiledWasm, type WasmFile } from '../../src/backends/wasm/backend.ts';
import type { Thread } from '../../src/backends/wasm/instance.ts';
import { UserError } from '../../src/util/errors.ts';
import plain from '../../wasm/kernels.wasm?url';
import relaxed from '../../wasm/kernels-relaxed.wasm?url';

const FILES: Record<WasmFile, string> = { 'kernels.wasm': plain, 'kernels-relaxed.wasm': relaxed };

function start(work: string, message: object): Thread {
  const script = `onmessage = ({ data }) => (${work})(data, () => postMessage(null));`;
  const address = URL.createObjectURL(new Blob([script], { type: 'text/javascript' }));
  const worker = new Worker(address);
  const started = new Promise((resolve, reject) => {
    worker.onmessage = resolve;
    worker.onerror = (event) => {
      event.preventDefault();
      reject(new UserError('device', "WebAssembly's threads could not start. The page must allow blob: workers."));
    };
  });
  worker.postMessage(message);
  return { started: started.finally(() => URL.revokeObjectURL(address)), end: () => worker.terminate() };
}

/** A hidden tab's timers wait for a second or more, and its messages do not. */
function pause(): Promise<void> {
  const { port1, port2 } = new MessageChannel();
  return new Promise<void>((resolve) => {
    port1.onmessage = () => resolve();
    port2.postMessage(null);
  }).finally(() => port1.close());
}

/** Only an isolated page can share memory with its threads. */
export function openWasm(): Promise<Backend> {
  const count = crossOriginIsolated ? Math.min(navigator.hardwareConcurrency, MOST_THREADS) : 1;
  return openCompiledWasm({
    threads: { count, mayWait: !('document' in globalThis), start },
    read: async (file) => new Uint8Array(await (await fetch(FILES[file])).arrayBuffer()),
    pause,
  });
}
