import { type Remote, wrap } from 'comlink';
import { UserError } from '../../src/util/errors.ts';
import { keepUserErrors } from './errors.ts';

/** A comlink worker whose calls fail when it does: comlink alone would wait for a dead one for ever. */
export class WatchedWorker<Api> {
  private readonly remote: Remote<Api>;
  private readonly waiting = new Set<(error: Error) => void>();
  private failure: Error | undefined;

  /** `title` starts the message of a failure. */
  constructor(
    private readonly worker: Worker,
    private readonly title: string,
  ) {
    keepUserErrors();
    this.remote = wrap<Api>(worker);
    worker.addEventListener('error', (event) => {
      // Or it would count as an error of the worker that started this one.
      event.preventDefault();
      this.end(
        new UserError('device', `${title} stopped (${event.message || 'it could not be loaded'}). Reload the page.`),
      );
    });
  }

  /** How many calls are under way. */
  get load(): number {
    return this.waiting.size;
  }

  call<Result>(work: (remote: Remote<Api>) => Promise<Result>): Promise<Result> {
    if (this.failure) return Promise.reject(this.failure);
    return new Promise((resolve, reject) => {
      const result = work(this.remote);
      this.waiting.add(reject);
      result.finally(() => this.waiting.delete(reject)).then(resolve, reject);
    });
  }

  close(): void {
    this.end(new Error(`${this.title} was closed`));
  }

  private end(error: Error): void {
    this.failure ??= error;
    this.worker.terminate();
    for (const reject of this.waiting) reject(this.failure);
    this.waiting.clear();
  }
}
