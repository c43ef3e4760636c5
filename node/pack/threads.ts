import { once } from 'node:events';
import { Worker } from 'node:worker_threads';
import { proxy, wrap } from 'comlink';
import { UserError } from '../../src/util/errors.ts';
import { nodeEndpoint } from '../host/loader/endpoint.ts';
import { type WriteShard, writeShard } from './shard.ts';

function writerIn(worker: Worker): WriteShard {
  const remote = wrap<WriteShard>(nodeEndpoint(worker));
  // comlink alone would wait for a dead thread for ever.
  const death = once(worker, 'exit').then(([status]) => {
    throw new Error(`a packing thread ended with status ${status}`);
  });
  death.catch(() => {});
  return (job, onPictures) =>
    Promise.race([remote(job, proxy(onPictures)), death]).catch((error: Error) => {
      throw error.name === UserError.name ? new UserError('file-system', error.message) : error;
    });
}

/** Lends `work` this many writers, each in a thread of its own unless it is the only one. */
export async function withWriters<Result>(
  count: number,
  work: (writers: readonly WriteShard[]) => Promise<Result>,
): Promise<Result> {
  if (count <= 1) return work([writeShard]);
  const workers = Array.from({ length: count }, () => new Worker(new URL('./worker.js', import.meta.url)));
  try {
    return await work(workers.map(writerIn));
  } finally {
    await Promise.all(workers.map((worker) => worker.terminate()));
  }
}
