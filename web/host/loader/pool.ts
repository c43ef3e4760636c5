import { createEndpoint, expose, type Remote, transfer } from 'comlink';
import type { Batch, BatchRequest, Loader } from '../../../src/data/batches/batches.ts';
import type { Source } from '../data/source.ts';
import { WatchedWorker } from '../watched-worker.ts';
import type { LoaderWorker } from './worker.ts';

/** A proxy gives a line straight to the page, so loading goes on while this thread is busy with a step. */
async function portTo(source: Source): Promise<MessagePort> {
  const remote = source as Partial<Remote<Source>>;
  if (remote[createEndpoint]) return remote[createEndpoint]();
  const { port1, port2 } = new MessageChannel();
  expose(source, port1);
  return port2;
}

/** `count` workers, and at least one. Closing it fails the requests under way. */
export function createLoader(source: Source, count: number): Loader & { close(): void } {
  const threads = Array.from({ length: Math.max(1, count) }, () => {
    const script = new Worker(new URL('./worker.ts', import.meta.url), { type: 'module' });
    const worker = new WatchedWorker<LoaderWorker>(script, 'An image loader');
    const connected = worker.call(async (remote) => {
      const port = await portTo(source);
      await remote.connect(transfer(port, [port]));
    });
    // The requests report it.
    connected.catch(() => {});
    return { worker, connected };
  });
  return {
    // With two requests each, a worker resamples one image while another is being read.
    capacity: 2 * threads.length,
    load(request: BatchRequest): Promise<Batch> {
      const { worker, connected } = threads.reduce((a, b) => (b.worker.load < a.worker.load ? b : a));
      return worker.call((remote) => connected.then(() => remote.load(request)));
    },
    close(): void {
      for (const { worker } of threads) worker.close();
    },
  };
}
