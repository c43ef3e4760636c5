// What the `js` export gives in Node.

import { once } from 'node:events';
import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { Worker } from 'node:worker_threads';
import { connect, type Line, type Packaged } from '../../../src/library/remote.ts';

/** A bundler takes this module away from the package's other files, and one that writes CommonJS leaves no `import.meta`. */
function packageFolder(): string {
  const { resolve } = createRequire(import.meta.url ?? __filename);
  try {
    return dirname(resolve('./node-worker.js'));
  } catch {
    return dirname(resolve('image-classifier/model.safetensors'));
  }
}

export function load({
  weights = join(packageFolder(), 'model.safetensors'),
}: {
  weights?: string | URL;
} = {}): Promise<Packaged<string | Uint8Array>> {
  const worker = new Worker(join(packageFolder(), 'node-worker.js'), { execArgv: [] });
  const failed = once(worker, 'error').then(([error]) => Promise.reject(error));
  const line: Line<string | Uint8Array, string> = {
    async ask(question) {
      worker.postMessage(question);
      // An idle classifier lets the process end.
      worker.ref();
      const [answer] = await Promise.race([failed, once(worker, 'message')]).finally(() => worker.unref());
      return answer;
    },
    end: () => worker.terminate(),
  };
  return connect(line, weights instanceof URL ? fileURLToPath(weights) : weights);
}
