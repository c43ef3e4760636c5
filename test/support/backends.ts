import { beforeAll, onTestFinished } from 'vitest';
import { openTensorFlow } from '../../node/runtime/open.ts';
import { installedRuntime } from '../../node/runtime/runtime.ts';
import { programSet } from '../../src/graph/program.ts';
import { describeWith } from './needs.ts';

/** Every way to run a program. The contract suites run on each. */
const BACKENDS = [{ name: 'tensorflow', needs: ['tensorflow'], open: () => openTensorFlow(installedRuntime(), 'cpu') }];

/** `body` is given a function that compiles programs, which are disposed of when the test ends. */
export function onEveryBackend(title, body) {
  for (const { name, needs, open } of BACKENDS) {
    describeWith(needs, `${title} on ${name}`, () => {
      const opened = {};
      beforeAll(async () => {
        opened.backend = await open();
      });
      body(async (programs) => {
        const compiled = await opened.backend.compile(programSet(programs));
        onTestFinished(() => compiled.dispose());
        return compiled;
      });
    });
  }
}
