import { Worker } from 'node:worker_threads';
import { wrap } from 'comlink';
import { type Batch, type BatchRequest, type Loader, makeBatch } from '../../src/data/batches.ts';
// sharp must be loaded in the main thread too, or its libraries are unloaded under the workers.
import { readPicture } from './decode.ts';
import { nodeEndpoint } from './endpoint.ts';

class LoaderThread {
  private readonly worker = new Worker(new URL('./worker.js', import.meta.url));
  private readonly remote = wrap<Loader['load']>(nodeEndpoint(this.worker));
  /** How to fail each request under way: comlink alone would wait for a dead thread for ever. */
  readonly waiting = new Set<(error: Error) => void>();
  private failure: Error | undefined;

  constructor() {
    const fail = (error: Error): void => {
      this.failure ??= error;
      for (const reject of this.waiting) reject(this.failure);
    };
    this.worker
      .on('error', fail)
      .on('exit', (status) => fail(new Error(`a loader thread ended with status ${status}`)));
  }

  load(request: BatchRequest): Promise<Batch> {
    if (this.failure) return Promise.reject(this.failure);
    return new Promise((resolve, reject) => {
      this.waiting.add(reject);
      this.remote(request)
        .then(resolve, reject)
        .finally(() => this.waiting.delete(reject));
    });
  }

  async close(): Promise<void> {
    await this.worker.terminate();
  }
}

/** Lends `work` a loader with this many threads. With none, the caller's thread does the loading. */
export async function withLoader<Result>(count: number, work: (loader: Loader) => Promise<Result>): Promise<Result> {
  if (count === 0) return work({ capacity: 0, load: (request) => makeBatch(request, readPicture) });
  const threads = Array.from({ length: count }, () => new LoaderThread());
  const leastBusy = (): LoaderThread => threads.reduce((a, b) => (b.waiting.size < a.waiting.size ? b : a));
  try {
    // With two requests each, a thread resamples one picture while another is being decoded.
    return await work({ capacity: 2 * count, load: (request) => leastBusy().load(request) });
  } finally {
    await Promise.all(threads.map((thread) => thread.close()));
  }
}
