import { Worker } from 'node:worker_threads';
import {
  type Batch,
  type BatchRequest,
  finishBatch,
  type Gap,
  type Loader,
  makeBatch,
} from '../../../src/data/batches/batches.ts';
import { messageOf, UserError } from '../../../src/util/errors.ts';
import { option, say } from '../../../src/util/wording.ts';
// sharp must be loaded in the main thread too, or its libraries are unloaded under the workers.
import { pictureReader } from './decode.ts';
import { keepingDecoded } from './decoded.ts';
import { drawingOf, type Job, writeJob } from './job.ts';
import { SharedMemoryPool } from './shared-memory.ts';

/** Queued work must outlast a step, during which no more can be asked for, and a huge image too. */
const AHEAD = { batches: 3, picturesPerThread: 32 };
/** Fewer are not worth a message to another thread. */
const PICTURES_PER_MESSAGE = 8;
/** A thread makes little garbage, and V8's default would cost each of them 48 MB. */
const YOUNG_GENERATION_MB = 4;

/** Plain messages, not comlink's: the main thread sends one to every thread for each batch. */
class LoaderThread {
  private readonly worker: Worker;
  /** What to call with the answer to each job that it holds. */
  readonly waiting: ((gaps: Gap[]) => void)[] = [];

  constructor(onEnd: (reason: string) => void, decoded?: SharedArrayBuffer) {
    this.worker = new Worker(new URL('./worker.js', import.meta.url), {
      workerData: decoded,
      // The flags of a program that uses the library, such as --input-type, may not suit a thread.
      execArgv: [],
      resourceLimits: { maxYoungGenerationSizeMb: YOUNG_GENERATION_MB },
    })
      .on('message', (gaps: Gap[]) => this.waiting.shift()!(gaps))
      .on('error', (error) => onEnd(messageOf(error)))
      .on('exit', (status) => onEnd(`exit status ${status}`));
  }

  join(job: Job): Promise<Gap[]> {
    this.worker.postMessage(job);
    return new Promise((resolve) => this.waiting.push(resolve));
  }

  async close(): Promise<void> {
    await this.worker.terminate();
  }
}

class ThreadedLoader implements Loader {
  private readonly threads: LoaderThread[] = [];
  private readonly pool = new SharedMemoryPool();
  /** How to fail each request under way. */
  private readonly underWay = new Set<(error: Error) => void>();
  private failure: Error | undefined;
  private largestBatch = 1;

  get capacity(): number {
    return Math.max(AHEAD.batches, Math.ceil((AHEAD.picturesPerThread * this.threads.length) / this.largestBatch));
  }

  constructor(count: number, decoded?: SharedArrayBuffer) {
    try {
      while (this.threads.length < count) this.threads.push(new LoaderThread((reason) => this.fail(reason), decoded));
    } catch (error) {
      void this.close();
      throw error;
    }
  }

  async load(request: BatchRequest): Promise<Batch> {
    if (this.failure) throw this.failure;
    this.largestBatch = Math.max(this.largestBatch, request.size);
    const job = writeJob(request, this.pool);
    const leastBusy = this.threads.toSorted((a, b) => a.waiting.length - b.waiting.length);
    const answers = leastBusy.slice(0, Math.ceil(job.count / PICTURES_PER_MESSAGE)).map((thread) => thread.join(job));
    const gaps = await new Promise<Gap[][]>((resolve, reject) => {
      this.underWay.add(reject);
      void Promise.all(answers)
        .then(resolve, reject)
        .finally(() => this.underWay.delete(reject));
    });
    return finishBatch(request, drawingOf(job), gaps.flat());
  }

  async close(): Promise<void> {
    await Promise.all(this.threads.map((thread) => thread.close()));
  }

  private fail(reason: string): void {
    this.failure ??= new UserError(
      'out-of-memory',
      say`A loader thread stopped (${reason}). If memory ran out, try fewer ${option('workers')}. With ${option('workers', 0)}, a fault shows where it arose.`,
    );
    for (const reject of this.underWay) reject(this.failure);
  }
}

/** With no threads, the caller's does the loading. `decoded` is memory in which to keep the images. */
export function openLoader(threads: number, decoded?: SharedArrayBuffer): Loader & { close(): unknown } {
  if (threads > 0) return new ThreadedLoader(threads, decoded);
  return { capacity: 0, load: (request) => makeBatch(request, keepingDecoded(pictureReader(), decoded)), close() {} };
}

export async function withLoader<Result>(threads: number, work: (loader: Loader) => Promise<Result>): Promise<Result> {
  const loader = openLoader(threads);
  return work(loader).finally(() => loader.close());
}
