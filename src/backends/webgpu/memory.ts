// Where tensors live. WebGPU tracks use per buffer, and a dispatch may not both read and write one through different
// bindings. So temporaries get whole buffers, in turn, and only tensors that are treated many at a time share a bank.

import type { Allocation } from '../allocation.ts';

/** The strictest alignment of a binding's offset that WebGPU allows an adapter. */
const ALIGNMENT = 256;

/** Flat buffers, each small enough to be bound whole. */
export class Banks {
  private readonly ends = new Map<Allocation, number>();

  constructor(private readonly limit: number) {}

  get all(): Allocation[] {
    return [...this.ends.keys()];
  }

  /** Into the first bank with room that is not among `avoided`. */
  place(allocation: Allocation, avoided: readonly Allocation[] = []): void {
    const hasRoom = (bank: Allocation): boolean => this.ends.get(bank)! + allocation.bytes <= this.limit;
    const bank = this.all.find((each) => hasRoom(each) && !avoided.includes(each)) ?? { bytes: 0 };
    const offset = this.ends.get(bank) ?? 0;
    allocation.within = { bank, offset };
    bank.bytes = Math.max(bank.bytes, offset + allocation.bytes);
    this.ends.set(bank, Math.ceil((offset + allocation.bytes) / ALIGNMENT) * ALIGNMENT);
  }

  /** Starts again from the beginning, for another program: no two run at once. */
  rewind(): void {
    for (const bank of this.all) this.ends.set(bank, 0);
  }
}
