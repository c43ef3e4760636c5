// A sum whose numbers travel as bfloat16, for which MPI has no type. It has float32's range, so nothing overflows, and
// each rank adds up its block in float32, so the error does not grow with the number of ranks.

import { workspace } from '../../../src/augment/simd.ts';
import type { Mpi } from './library.ts';

/** Those of assembly/bfloat.ts. */
interface Kernels {
  narrowFloats(floats: number, halves: number, count: number): void;
  sumHalves(halves: number, floats: number, count: number, blocks: number): void;
}

const LANES = 8;

export function sumInHalves(mpi: Pick<Mpi, 'rank' | 'size' | 'allToAll' | 'allGather'>, values: Float32Array): void {
  const { rank, size } = mpi;
  const block = LANES * Math.ceil(values.length / size / LANES);
  const length = block * size;
  const sizes = { floats: 4 * length, sent: 2 * length, received: 2 * length };
  const { kernels, bytes, at } = workspace<Kernels, keyof typeof sizes>(sizes);
  const floats = new Float32Array(bytes.buffer, at.floats, values.length);
  const sent = new Uint16Array(bytes.buffer, at.sent, length);

  floats.set(values);
  kernels.narrowFloats(at.floats, at.sent, length);
  mpi.allToAll(sent, new Uint16Array(bytes.buffer, at.received, length));
  kernels.sumHalves(at.received, at.floats, block, size);
  kernels.narrowFloats(at.floats, at.sent + 2 * rank * block, block);
  mpi.allGather(sent);
  kernels.sumHalves(at.sent, at.floats, length, 1);
  values.set(floats);
}
