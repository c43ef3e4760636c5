// A plan's memory on the device.

import type { ProgramSet } from '../../graph/program.ts';
import type { HostArray } from '../backend.ts';
import { storageBuffer } from './commands.ts';
import { type Gpu, OutOfMemoryError } from './device.ts';
import { batchSizeOf, mebibytes } from './limits.ts';
import type { Plan } from './plan.ts';
import { type Allocation, totalBytes } from './tensor.ts';

/** The driver needs room of its own, for uploads and reads. */
const USABLE_SHARE = 0.9;

/** WebGPU does not tell how much memory there is, so what it gave before it refused is the measure. */
function explainShortage(set: ProgramSet, plan: Plan, granted: number): OutOfMemoryError {
  const needed = totalBytes(plan.buffers);
  const spare = USABLE_SHARE * granted - (needed - plan.temporaryBytes);
  const fitting = Math.floor((batchSizeOf(set) * spare) / plan.temporaryBytes);
  return new OutOfMemoryError(
    `This needs ${mebibytes(needed)} of GPU memory, and the GPU gave only ${mebibytes(granted)}. ` +
      `Use ${fitting > 0 ? `--batch-size ${fitting} or less` : 'a smaller --model or --size'}.`,
  );
}

export class Buffers {
  private readonly buffers = new Map<Allocation, GPUBuffer>();

  constructor(private readonly gpu: Gpu) {}

  async allocate(set: ProgramSet, plan: Plan): Promise<void> {
    const { gpu } = this;
    const results = await Promise.allSettled(
      plan.buffers.map((bank) => gpu.checked(() => this.buffers.set(bank, storageBuffer(gpu, bank.bytes)))),
    );
    const failure = results.find((result) => result.status === 'rejected');
    if (failure) {
      const granted = totalBytes(plan.buffers.filter((_, index) => results[index]!.status === 'fulfilled'));
      throw failure.reason instanceof OutOfMemoryError ? explainShortage(set, plan, granted) : failure.reason;
    }
    await gpu.checked(() => {
      for (const constant of plan.constants) this.write(constant, constant.contents!);
    });
  }

  locate(allocation: Allocation): Required<GPUBufferBinding> {
    const { bank, offset } = allocation.within ?? { bank: allocation, offset: 0 };
    return { buffer: this.buffers.get(bank)!, offset, size: allocation.bytes };
  }

  /** The array is copied at once, and reaches the buffer after the work that is already queued. */
  write(allocation: Allocation, array: HostArray | Uint32Array): void {
    const { buffer, offset } = this.locate(allocation);
    const { queue } = this.gpu.device;
    const bytes = new Uint8Array(array.buffer as ArrayBuffer, array.byteOffset, array.byteLength);
    const whole = bytes.length - (bytes.length % 4);
    if (whole > 0) queue.writeBuffer(buffer, offset, bytes.subarray(0, whole));
    if (whole < bytes.length)
      queue.writeBuffer(buffer, offset + whole, Uint8Array.of(...bytes.subarray(whole), 0, 0, 0).subarray(0, 4));
  }

  destroy(): void {
    for (const buffer of this.buffers.values()) buffer.destroy();
  }
}
