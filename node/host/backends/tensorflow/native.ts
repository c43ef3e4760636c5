// Tandem's own CPU kernels: which build suits this processor, and loading it into TensorFlow.

import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import koffi from 'koffi';
import { UserError } from '../../../../src/util/errors.ts';
import { report } from '../../system/report.ts';
import { bindingFolder, type Runtime } from './runtime.ts';

/** Best first, each with the processor's features that it needs. Linux and the compiler call them the same. */
export const INSTRUCTION_SETS = {
  // Without avx512bw, which every processor with avx512vl has, GCC 8 writes instructions that do not exist.
  avx512: { name: 'AVX-512', features: ['avx512f', 'avx512bw', 'avx512dq', 'avx512vl', 'fma'] },
  avx2: { name: 'AVX2', features: ['avx2', 'fma'] },
} as const;

export type InstructionSet = keyof typeof INSTRUCTION_SETS;

/** Those that "tandem setup" builds here. */
export const BUILT_SETS = (process.arch === 'x64' ? Object.keys(INSTRUCTION_SETS) : []) as readonly InstructionSet[];

/** What does a CPU's arithmetic. */
export type CpuKernels = InstructionSet | 'tensorflow';

export function kernelsFile(set: InstructionSet): string {
  return `kernels-${set}.so`;
}

export function processorFeatures(): string[] {
  const description = process.platform === 'linux' ? readFileSync('/proc/cpuinfo', 'utf8') : '';
  return /^(?:flags|Features)\s*:(.*)/m.exec(description)?.[1]?.split(' ') ?? [];
}

/** Best first. */
export function usableKernels(): CpuKernels[] {
  const present = processorFeatures();
  return [
    ...BUILT_SETS.filter((set) => INSTRUCTION_SETS[set].features.every((each) => present.includes(each))),
    'tensorflow',
  ];
}

function notBuilt(set: CpuKernels): string {
  return `"tandem setup" could not build Tandem's ${set} kernels. Run it again with another compiler in CXX`;
}

/** The best that the processor can run and that setup could build. */
export function chooseKernels(runtime: Runtime): CpuKernels {
  const [usable, named] = [usableKernels(), process.env.TANDEM_CPU_KERNELS];
  const wanted = named ? usable.find((kernels) => kernels === named.toLowerCase()) : usable[0];
  if (!wanted)
    throw new UserError(
      'device',
      `TANDEM_CPU_KERNELS is "${named}". On this processor it can be one of: ${usable.join(', ')}.`,
    );
  const isBuilt = (kernels: CpuKernels): boolean =>
    kernels === 'tensorflow' || existsSync(join(bindingFolder(runtime), kernelsFile(kernels)));
  if (isBuilt(wanted)) return wanted;
  if (named) throw new UserError('device', `TANDEM_CPU_KERNELS is "${named}", but ${notBuilt(wanted)}.`);
  report.warn(`The CPU is slower than it could be: ${notBuilt(wanted)}.`);
  return usable.find(isBuilt)!;
}

export interface NativeKernels {
  /** The TensorFlow operation that runs them. */
  readonly operation: string;
  /** Whether they take mixed precision, which they do where the processor multiplies in bfloat16. */
  readonly takesMixed: boolean;
  /** From now on each node adds its seconds to its timer. Null ends that. */
  time(timers: Float64Array | null): void;
}

/** One of TensorFlow's status codes. */
const RESOURCE_EXHAUSTED = 8;

/** After the binding. The first call's `threads` count. */
export function loadKernels(runtime: Runtime, set: InstructionSet, threads: number): NativeKernels {
  const library = koffi.load(join(bindingFolder(runtime), kernelsFile(set)));
  const operation = `Tandem_${set}`;
  const status: number = library.func('int RegisterKernels(const char *, int)')(operation, threads);
  if (status === RESOURCE_EXHAUSTED) {
    throw new UserError(
      'device',
      `The system refuses to start ${threads} threads. Ask for fewer in TF_NUM_INTRAOP_THREADS.`,
    );
  }
  if (status !== 0) {
    throw new UserError(
      'device',
      `This TensorFlow refuses Tandem's kernels (status ${status}). Set TANDEM_CPU_KERNELS=tensorflow.`,
    );
  }
  const time = library.func('void TimeKernels(void *, int)');
  return {
    operation,
    takesMixed: library.func('int HasBfloat16()')() !== 0,
    time: (timers) => time(timers, timers?.length ?? 0),
  };
}
