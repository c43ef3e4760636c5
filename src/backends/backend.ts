// The seam between the core and a device. A back end knows no model, optimizer or file.

import { type DataType, nodesOfKind, type Program, type ProgramSet } from '../graph/program.ts';
import { formatShape, type Shape, sizeOf } from '../graph/shape.ts';

export type HostArray = Float32Array | Int32Array | Uint8Array;
export type Inputs = Readonly<Record<string, HostArray>>;
export type Tensors = Record<string, Float32Array>;

export interface Backend {
  readonly name: string;
  /** In words, for people. */
  readonly device: string;
  /** The state starts as zeros. */
  compile(set: ProgramSet): Promise<Compiled>;
}

/**
 * Calls take effect in the order made. Once a call has settled the caller may reuse the arrays that it passed,
 * and it owns those that it gets back.
 */
export interface Compiled {
  /** Inputs that the program does not read are ignored. */
  run(program: string, inputs: Inputs): Promise<Tensors>;
  readState(names: readonly string[]): Promise<Tensors>;
  writeState(tensors: Readonly<Tensors>): Promise<void>;
  dispose(): void;
}

const ARRAY_TYPES = { float32: Float32Array, int32: Int32Array, uint8: Uint8Array };

export function checkArray(name: string, array: HostArray | undefined, type: DataType, shape: Shape): HostArray {
  if (array instanceof ARRAY_TYPES[type] && array.length === sizeOf(shape)) return array;
  throw new Error(`${name} must be ${type} ${formatShape(shape)}`);
}

/** The inputs that a program reads, checked against what it declares. */
export function pickInputs(program: Program, inputs: Inputs): [name: string, array: HostArray][] {
  return nodesOfKind(program, 'input').map(({ name, outputs: [value] }) => [
    name,
    checkArray(name, inputs[name], value!.type, value!.shape),
  ]);
}

export function lookUp<Entry>(entries: Readonly<Record<string, Entry>>, name: string, what: string): Entry {
  const entry = entries[name];
  if (entry === undefined) throw new Error(`there is no ${what} named ${name}`);
  return entry;
}
