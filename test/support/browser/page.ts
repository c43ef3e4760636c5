// Passes the tests' calls on to the worker.

import { wrap } from 'comlink';

const worker = new Worker(new URL('./worker.ts', import.meta.url), { type: 'module' });
const answer = wrap(worker);
const crash = new Promise((_, reject) => {
  worker.onerror = (event) => reject(new Error(`the worker failed: ${event.message}`));
});

globalThis.callWorker = (method, args) => Promise.race([answer(method, args), crash]);
