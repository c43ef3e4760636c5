// One instance of wasm/module.cc, with its memory and its threads.

import { UserError } from '../../util/errors.ts';
import { PAGE_BYTES, type WasmMemory, wasm } from '../../util/webassembly.ts';
import { option, say } from '../../util/wording.ts';

export interface Thread {
  /** Settles when the script has answered its first message. */
  readonly started: Promise<unknown>;
  end(): void;
}

export interface Threads {
  /** With the caller's own. 1 where memory cannot be shared. */
  readonly count: number;
  /** A page's main thread may not sleep. */
  readonly mayWait: boolean;
  /** `work` is the source of a function, which gets `message` and a function that answers it. */
  start(work: string, message: object): Thread;
}

interface Exports {
  openPool(threads: number, mayWait: boolean): void;
  callKernel(words: number): void;
  hasRunOutOfMemory(): number;
}

const MOST_PAGES = 2 ** 16;
/** wasm/build.mjs links for these. */
const FIRST_PAGES = 32;
/** A thread's own variables, and then its stack. */
const THREAD_BYTES = 2 ** 20;
const MOST_BALLAST = 2 ** 29;

/** As text, so that no bundler has to carry a file along. */
const SERVE = `({ module, memory, start, end }, answer) => {
  const { exports } = new WebAssembly.Instance(module, { env: { memory } });
  exports.__stack_pointer.value = end;
  exports.__wasm_init_tls(start);
  answer();
  try {
    exports.serve();
  } catch {
    exports.abandonTask();
  }
}`;

export function outOfMemory(): UserError {
  return new UserError(
    'out-of-memory',
    say`WebAssembly ran out of memory: it has 4 GiB at most. Use a smaller ${option('batchSize')} or ${option('size')}.`,
  );
}

function reserve(memory: WasmMemory, bytes: number): number {
  try {
    return memory.grow(Math.ceil(bytes / PAGE_BYTES)) * PAGE_BYTES;
  } catch {
    throw outOfMemory();
  }
}

export class Instance {
  private failure: unknown;

  private constructor(
    private readonly memory: WasmMemory,
    /**
     * Only the garbage collector frees a memory, and V8's does not count a shared one towards its
     * next run. It counts this buffer, whose pages are never touched and so take no room.
     */
    readonly ballast: ArrayBuffer,
    private readonly exports: Exports,
    private readonly threads: readonly Thread[],
    /** Of the caller's bytes, which begin as zeros. */
    readonly address: number,
  ) {}

  static async open(module: object, threads: Threads, bytes: number): Promise<Instance> {
    const memory = new wasm.Memory({ initial: FIRST_PAGES, maximum: MOST_PAGES, shared: true });
    const exports = (await wasm.instantiate(module, { env: { memory } })).exports as Exports;
    exports.openPool(threads.count, threads.mayWait);
    const [own, address] = [reserve(memory, (threads.count - 1) * THREAD_BYTES), reserve(memory, bytes)];
    const others = Array.from({ length: threads.count - 1 }, (_, index) =>
      threads.start(SERVE, {
        module,
        memory,
        start: own + index * THREAD_BYTES,
        end: own + (index + 1) * THREAD_BYTES,
      }),
    );
    const instance = new Instance(memory, new ArrayBuffer(Math.min(bytes, MOST_BALLAST)), exports, others, address);
    await Promise.all(others.map(({ started }) => started)).catch((error: unknown) => {
      instance.close();
      throw error;
    });
    return instance;
  }

  /** Shared memory stays where it is when it grows, so a view of it lasts. */
  get buffer(): ArrayBufferLike {
    return this.memory.buffer;
  }

  /** A trap leaves the other threads anywhere, so no call follows one. */
  call(words: number): void {
    if (this.failure) throw this.failure;
    try {
      this.exports.callKernel(words);
    } catch (error) {
      this.failure = this.exports.hasRunOutOfMemory() ? outOfMemory() : error;
      throw this.failure;
    }
  }

  close(): void {
    for (const thread of this.threads) thread.end();
  }
}
