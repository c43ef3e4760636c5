// Tandem's own CPU kernels: which build suits this processor, and loading it into TensorFlow.

import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import koffi from 'koffi';
import type { NativeOperation } from '../../../../src/backends/tensorflow/graph-def.ts';
import { UserError } from '../../../../src/util/errors.ts';
import { report } from '../../system/report.ts';
import { bindingFolder, type Runtime } from './runtime.ts';

interface Instructions {
  readonly name: string;
  /** Node's name for the processors that may have them. */
  readonly arch: NodeJS.Architecture;
  /** Linux's names for what they need of the processor. */
  readonly features: readonly string[];
  /** The compiler's. */
  readonly flags: readonly string[];
}

/** There Linux and the compiler call features the same, and glibc has vector functions. */
function onX64(name: string, features: readonly string[]): Instructions {
  return { name, arch: 'x64', features, flags: [...features.map((feature) => `-m${feature}`), '-lmvec'] };
}

export type InstructionSet = 'avx512' | 'avx2' | 'neon';

/** Best first. */
export const INSTRUCTION_SETS: Readonly<Record<InstructionSet, Instructions>> = {
  // Without avx512bw, which every processor with avx512vl has, GCC 8 writes instructions that do not exist.
  avx512: onX64('AVX-512', ['avx512f', 'avx512bw', 'avx512dq', 'avx512vl', 'fma']),
  avx2: onX64('AVX2', ['avx2', 'fma']),
  // Every arm64 processor has it.
  neon: { name: 'NEON', arch: 'arm64', features: [], flags: [] },
};

/** Those that "tandem setup" builds here. */
export const BUILT_SETS: readonly InstructionSet[] = (Object.keys(INSTRUCTION_SETS) as InstructionSet[]).filter(
  (set) => INSTRUCTION_SETS[set].arch === process.arch,
);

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

export interface NativeKernels extends NativeOperation {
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
    pairsFactors: library.func('int HasBfloat16()')() !== 0,
    time: (timers) => time(timers, timers?.length ?? 0),
  };
}
