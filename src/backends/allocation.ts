// Memory that is planned before a program runs.

/** A piece of device memory, before it has an address. */
export interface Allocation {
  bytes: number;
  /** Its place in a larger one, which becomes a buffer. A temporary gets its place last, when lifetimes are known. */
  within?: { readonly bank: Allocation; readonly offset: number };
  /** What a constant holds. */
  contents?: Float32Array | Uint32Array;
}

export function totalBytes(allocations: readonly Allocation[]): number {
  return allocations.reduce((sum, { bytes }) => sum + bytes, 0);
}

/** The first and the last moment at which an allocation is used. */
export type Lifetime = [first: number, last: number];

/** Gives each allocation a buffer that no other uses while it lives: largest first, into the smallest that is free. */
export function shareBuffers(lifetimes: ReadonlyMap<Allocation, Lifetime>): Allocation[] {
  const buffers: { bank: Allocation; taken: Lifetime[] }[] = [];
  for (const [allocation, lifetime] of [...lifetimes].sort(([a], [b]) => b.bytes - a.bytes)) {
    const isApart = ([first, last]: Lifetime): boolean => last < lifetime[0] || lifetime[1] < first;
    const free = buffers.findLast(({ taken }) => taken.every(isApart));
    const buffer = free ?? { bank: { bytes: allocation.bytes }, taken: [] };
    if (!free) buffers.push(buffer);
    buffer.taken.push(lifetime);
    allocation.within = { bank: buffer.bank, offset: 0 };
  }
  return buffers.map(({ bank }) => bank);
}
