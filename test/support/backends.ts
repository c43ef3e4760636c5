import { afterAll, beforeAll, beforeEach, onTestFinished } from 'vitest';
import { openTensorFlow } from '../../node/runtime/open.ts';
import { installedRuntime } from '../../node/runtime/runtime.ts';
import { openWasm } from '../../node/wasm.ts';
import { openDawn } from '../../node/webgpu/dawn.ts';
import { openEagerWebGpu } from '../../src/backends/eager/webgpu.ts';
import { programSet } from '../../src/graph/program.ts';
import { openInBrowser } from './browser/open.ts';
import { describeWith } from './needs.ts';

/** Opens a back end on a device of its own, which is destroyed when the back end is closed. */
export async function onDawn(open, lowered) {
  const gpu = await openDawn(lowered);
  if (typeof gpu === 'string') throw new Error(gpu);
  const backend = await open(gpu);
  return Object.assign(backend, { gpu, close: () => gpu.device.destroy() });
}

const CHEAP = { operations: /./, state: /./, training: /small mobilenet.*"sgd"/ };

/**
 * Every way to run a program. The contract suites run on each. An entry with `only` runs just the suites that it
 * names, and of those the tests whose names match. `isEager` marks the eager ones in this process.
 */
export const BACKENDS = [
  { name: 'tensorflow', needs: ['tensorflow'], open: () => openTensorFlow(installedRuntime(), 'cpu') },
  {
    name: 'eager tensorflow',
    needs: ['tensorflow'],
    isEager: true,
    open: () => openTensorFlow(installedRuntime(), 'cpu', 'eager'),
  },
  { name: 'eager wasm', needs: [], isEager: true, open: () => openWasm() },
  { name: 'eager webgpu', needs: ['webgpu'], isEager: true, open: () => onDawn(openEagerWebGpu) },
  { name: 'eager wasm in Chromium', needs: ['browser'], only: CHEAP, open: () => openInBrowser('eager wasm') },
  { name: 'eager webgpu in Chromium', needs: ['browser'], only: CHEAP, open: () => openInBrowser('eager webgpu') },
];

/** `body` is given a function that compiles programs, which are disposed of when the test ends. */
export function onEveryBackend(title, body, entries = BACKENDS) {
  for (const { name, needs, only, open } of entries) {
    if (only && !only[title]) continue;
    describeWith(needs, `${title} on ${name}`, () => {
      const opened = {};
      beforeAll(async () => {
        opened.backend = await open();
      });
      afterAll(() => opened.backend?.close?.());
      beforeEach(({ task, skip }) => skip(Boolean(only) && !only[title].test(task.name), 'left out here to save time'));
      body(async (programs) => {
        const compiled = await opened.backend.compile(programSet(programs));
        onTestFinished(() => compiled.dispose());
        return compiled;
      });
    });
  }
}
