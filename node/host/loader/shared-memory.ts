// Memory that all threads can write, used again once nothing can read it.

/**
 * V8 does not count shared memory, and would let it pile up. So each loan carries an ordinary buffer, never touched,
 * that it does count. It collects after 32 to 64 MB of those: every few large batches, or 128 to 256 small ones.
 */
const BALLAST = { share: 1 / 2, least: 2 ** 18, most: 12 * 2 ** 20 };

export class SharedMemoryPool {
  private readonly free = new Map<number, SharedArrayBuffer[]>();
  private readonly ballast = new WeakMap<SharedArrayBuffer, Buffer>();
  private readonly returns = new FinalizationRegistry<SharedArrayBuffer>((memory) =>
    this.free.get(memory.byteLength)!.push(memory),
  );

  /** It may hold anything. Keep it, or a view of it, while another thread uses it: that thread's copy does not count. */
  lend(bytes: number): SharedArrayBuffer {
    if (!this.free.has(bytes)) this.free.set(bytes, []);
    const memory = this.free.get(bytes)!.pop() ?? new SharedArrayBuffer(bytes);
    // Another object over the same memory, which every view of the loan keeps alive.
    const loan = structuredClone(memory);
    this.returns.register(loan, memory);
    const { share, least, most } = BALLAST;
    this.ballast.set(loan, Buffer.allocUnsafeSlow(Math.max(least, Math.min(most, Math.floor(share * bytes)))));
    return loan;
  }
}
