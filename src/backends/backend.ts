// The seam between the core and a device. A back end knows no model, optimizer or file.

import { type DataType, nodesOfKind, type Program, type ProgramSet } from '../graph/program.ts';
import { formatShape, type Shape, sizeOf } from '../graph/shape.ts';
import { UserError } from '../util/errors.ts';
import { option, say } from '../util/wording.ts';

export type HostArray = Float32Array | Int32Array | Uint8Array;
export type Inputs = Readonly<Record<string, HostArray>>;
export type Tensors = Record<string, Float32Array>;

export interface Backend {
  readonly name: string;
  /** In words, for people. */
  readonly device: string;
  /** The devices that share each batch, where there can be several. Programs must be made for that many. */
  readonly replicas?: number;
  /** The state starts as zeros. */
  compile(set: ProgramSet, options?: CompileOptions): Promise<Compiled>;
}

/** The kernels that a back end chose for one device. Others would round differently, so a run keeps them. */
export interface KernelChoices {
  readonly device: string;
  readonly variants: Readonly<Record<string, string>>;
}

/** How a back end's sums reach the replicas of the other ranks, which run the same programs at the same time. */
export interface RankLink {
  readonly route: 'MPI' | 'NCCL';
  /** Whether the sums that may be rounded travel in 16 bits. */
  readonly isHalf: boolean;
}

export interface CompileOptions {
  /** Only TensorFlow's compiled mode takes it. */
  readonly ranks?: RankLink;
  /** Those of the run that is being resumed. They count only on the same device. */
  readonly kernels?: KernelChoices;
  /** Whether it will run too little to repay the tuning of its kernels. */
  readonly isBrief?: boolean;
  /** Called by a back end that takes a while, with the share of the activity that is done. */
  onProgress?(activity: string, share: number): void;
}

export interface KernelTime {
  readonly kernel: string;
  /** In one run of the program, as are the totals that follow. */
  readonly calls: number;
  readonly seconds: number;
  readonly flops: number;
  readonly bytes: number;
}

/** Adds up the times of the same name. The slowest comes first. */
export function totalByKernel(times: readonly KernelTime[]): KernelTime[] {
  const totals = new Map<string, KernelTime>();
  for (const { kernel, calls, seconds, flops, bytes } of times) {
    const earlier = totals.get(kernel) ?? { calls: 0, seconds: 0, flops: 0, bytes: 0 };
    totals.set(kernel, {
      kernel,
      calls: earlier.calls + calls,
      seconds: earlier.seconds + seconds,
      flops: earlier.flops + flops,
      bytes: earlier.bytes + bytes,
    });
  }
  return [...totals.values()].sort((a, b) => b.seconds - a.seconds);
}

/**
 * Calls take effect in the order made. Once a call has settled the caller may reuse the arrays that it passed,
 * and it owns those that it gets back.
 */
export interface Compiled {
  /**
   * Inputs that the program does not read are ignored. `ahead` holds arrays that the next call of this program is likely
   * to get, which a back end may copy to the device meanwhile. They must not change until that call.
   */
  run(program: string, inputs: Inputs, ahead?: Inputs): Promise<Tensors>;
  readState(names: readonly string[]): Promise<Tensors>;
  writeState(tensors: Readonly<Tensors>): Promise<void>;
  dispose(): void;
  /** Whether `run` only queues its work, so that the device idles unless the next call is made before this settles. */
  readonly isQueued?: boolean;
  readonly kernels?: KernelChoices;
  /** Of the device's own memory, where the back end plans it. */
  readonly deviceBytes?: number;
  /** With `ranks`: a count of the seconds in which runs did nothing but wait for their sums. */
  awaitedSeconds?(): number;
  /** Times each kernel of a program. It spoils the state. */
  profile?(program: string): Promise<KernelTime[]>;
}

/** Frees the device if that fails, so that a smaller batch can be tried. */
export function giveFirstState(compiled: Compiled, state: Readonly<Tensors>): Promise<void> {
  return compiled.writeState(state).catch((error: unknown) => {
    compiled.dispose();
    throw error;
  });
}

/** From eager mode, for a run that would give or write a value that is not finite. The state stays as it was. */
const ARRAY_TYPES = { float32: Float32Array, int32: Int32Array, uint8: Uint8Array };

export function checkArray(name: string, array: HostArray | undefined, type: DataType, shape: Shape): HostArray {
  if (array instanceof ARRAY_TYPES[type] && array.length === sizeOf(shape)) return array;
  throw new Error(`${name} must be ${type} ${formatShape(shape)}`);
}

/** As the caller passes them: for all replicas together. */
function declaredInputs(program: Program): { name: string; type: DataType; shape: Shape }[] {
  const { replication } = program;
  return nodesOfKind(program, 'input').map(({ name, outputs: [value] }) => {
    const { type, shape } = value!;
    const isDivided = replication?.divided.includes(name);
    return { name, type, shape: isDivided ? shape.with(0, shape[0]! * replication!.count) : shape };
  });
}

/** The inputs that a program reads, checked against what it declares. */
export function pickInputs(program: Program, inputs: Inputs): [name: string, array: HostArray][] {
  return declaredInputs(program).map(({ name, type, shape }) => [name, checkArray(name, inputs[name], type, shape)]);
}

export function zeroInputs(program: Program): Inputs {
  const arrays = declaredInputs(program).map(({ name, type, shape }) => [name, new ARRAY_TYPES[type](sizeOf(shape))]);
  return Object.fromEntries(arrays);
}

/** For a back end that has one device. */
export function requireOneReplica({ programs }: ProgramSet): void {
  if (Object.values(programs).every(({ replication }) => !replication)) return;
  throw new UserError(
    'invalid-option',
    say`Several devices need ${option('backend', 'tensorflow')} in compiled mode. Here, give ${option('device')} only one.`,
  );
}

/** For a back end that has no mixed precision. */
export function requireFp32({ precision }: ProgramSet): void {
  if (precision === 'fp32') return;
  throw new UserError(
    'invalid-option',
    say`${option('precision', 'mixed')} needs ${option('backend', 'tensorflow')} or webgpu, in compiled mode. Here, use ${option('precision', 'fp32')}.`,
  );
}

export function lookUp<Entry>(entries: Readonly<Record<string, Entry>>, name: string, what: string): Entry {
  const entry = entries[name];
  if (entry === undefined) throw new Error(`there is no ${what} named ${name}`);
  return entry;
}
