// This thread's instance of the WebAssembly in assembly/, and its memory.

import { PAGE_BYTES, type WasmMemory, wasm } from '../util/webassembly.ts';
// "npm run build:simd" makes this file. It needs the package assemblyscript, which needs binaryen.
import { CODE } from './simd.generated.ts';

interface Exports {
  readonly memory: WasmMemory;
  firstFree(): number;
}

const VECTOR_BYTES = 16;
/** WebAssembly's memory never shrinks, so an instance that a huge image has swollen is let go. */
const MOST_BYTES_KEPT = 2 ** 26;

let compiled: object | undefined;
let kept: Exports | undefined;

export function inWholeVectors(bytes: number): number {
  return Math.ceil(bytes / VECTOR_BYTES) * VECTOR_BYTES;
}

interface Workspace<Kernels, Area extends string> {
  readonly kernels: Kernels;
  readonly bytes: Uint8Array;
  /** Where each area starts. */
  readonly at: Record<Area, number>;
}

/** Lays out areas of these sizes, each with a spare vector at its end. They are the caller's until the next call. */
export function workspace<Kernels, Area extends string>(sizes: Record<Area, number>): Workspace<Kernels, Area> {
  compiled ??= new wasm.Module(CODE);
  const exports = kept ?? (new wasm.Instance(compiled).exports as Exports);
  const at = { ...sizes };
  let end = inWholeVectors(exports.firstFree());
  for (const area in sizes) {
    at[area] = end;
    end += inWholeVectors(sizes[area]) + VECTOR_BYTES;
  }
  const lacking = end - exports.memory.buffer.byteLength;
  if (lacking > 0) exports.memory.grow(Math.ceil(lacking / PAGE_BYTES));
  kept = end > MOST_BYTES_KEPT ? undefined : exports;
  return { kernels: exports as Kernels, bytes: new Uint8Array(exports.memory.buffer), at };
}
