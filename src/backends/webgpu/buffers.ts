// A plan's memory on the device.

import type { ProgramSet } from '../../graph/program.ts';
import { option, say } from '../../util/wording.ts';
import { type Allocation, totalBytes } from '../allocation.ts';
import type { HostArray } from '../backend.ts';
import { storageBuffer } from './commands.ts';
import type { Gpu } from './device.ts';
import { DeviceError } from './device.ts';
import { batchSizeOf, mebibytes } from './limits.ts';
import type { Plan } from './plan.ts';

/** The driver needs room of its own, for uploads and reads. */
const HEADROOM = 1.1;
const SHRINKING = 0.8;

/** Null if the memory is not to be had. */
async function tryBuffers(gpu: Gpu, sizes: readonly number[]): Promise<GPUBuffer[] | null> {
  const buffers: GPUBuffer[] = [];
  try {
    await gpu.checked(() => buffers.push(...sizes.map((size) => storageBuffer(gpu, size))));
    return buffers;
  } catch (error) {
    await release(gpu, buffers);
    if (error instanceof DeviceError && error.code === 'out-of-memory') return null;
    throw error;
  }
}

/** The memory comes back once the queue has moved on. */
async function release(gpu: Gpu, buffers: readonly GPUBuffer[]): Promise<void> {
  for (const buffer of buffers) buffer.destroy();
  await gpu.device.queue.onSubmittedWorkDone();
}

/** WebGPU does not tell how much memory there is, so this asks for ever smaller batches' worth. 0 if none fits. */
async function fittingBatch(gpu: Gpu, batch: number, { buffers, growing }: Plan): Promise<number> {
  for (let smaller = Math.floor(SHRINKING * batch); smaller > 0; smaller = Math.floor(SHRINKING * smaller)) {
    const share = Math.min(1, (HEADROOM * smaller) / batch);
    const sizes = buffers.map((bank) => (growing.has(bank) ? 16 * Math.ceil((share * bank.bytes) / 16) : bank.bytes));
    const granted = await tryBuffers(gpu, sizes);
    if (!granted) continue;
    await release(gpu, granted);
    return smaller;
  }
  return 0;
}

export class Buffers {
  private readonly buffers = new Map<Allocation, GPUBuffer>();

  constructor(private readonly gpu: Gpu) {}

  async allocate(set: ProgramSet, plan: Plan): Promise<void> {
    const { gpu } = this;
    const granted = await tryBuffers(
      gpu,
      plan.buffers.map(({ bytes }) => bytes),
    );
    if (!granted) {
      const fitting = await fittingBatch(gpu, batchSizeOf(set), plan);
      throw new DeviceError('out-of-memory', [
        `The GPU does not have the ${mebibytes(totalBytes(plan.buffers))} that this needs. `,
        fitting > 0
          ? say`Use ${option('batchSize', fitting)} or less.`
          : say`Use a smaller ${option('model')} or ${option('size')}.`,
      ]);
    }
    for (const [index, bank] of plan.buffers.entries()) this.buffers.set(bank, granted[index]!);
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
    const view = new Uint8Array(array.buffer as ArrayBuffer, array.byteOffset, array.byteLength);
    // Dawn's binding crashes on shared memory, which the loader's batches lie in.
    const bytes = view.buffer instanceof ArrayBuffer ? view : view.slice();
    const whole = bytes.length - (bytes.length % 4);
    if (whole > 0) queue.writeBuffer(buffer, offset, bytes.subarray(0, whole));
    if (whole < bytes.length)
      queue.writeBuffer(buffer, offset + whole, Uint8Array.of(...bytes.subarray(whole), 0, 0, 0).subarray(0, 4));
  }

  destroy(): void {
    for (const buffer of this.buffers.values()) buffer.destroy();
  }
}
