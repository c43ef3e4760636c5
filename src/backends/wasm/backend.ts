// The compiled back end on WebAssembly: the CPU's fused programs and kernels, in planned memory.

import { nodesOfKind, type ProgramSet } from '../../graph/program.ts';
import { counted } from '../../util/format.ts';
import { mapValues } from '../../util/records.ts';
import { secondsSince } from '../../util/timing.ts';
import { oneAtATime } from '../../util/turns.ts';
import { wasm } from '../../util/webassembly.ts';
import type { Allocation } from '../allocation.ts';
import type { Backend, Compiled, Inputs, KernelTime, Tensors } from '../backend.ts';
import { checkArray, lookUp, pickInputs, requireFp32, requireOneReplica } from '../backend.ts';
import { KERNELS, type KernelCall } from '../cpu/kernel.ts';
import { profileKernels } from '../cpu/profile.ts';
import { Instance, type Threads } from './instance.ts';
import { runPlainStep } from './plain-steps.ts';
import { type Plan, planInWasm, type Work } from './plan.ts';

/** In the package's `wasm` folder. */
export type WasmFile = 'kernels.wasm' | 'kernels-relaxed.wasm';

export interface WasmHost {
  readonly threads: Threads;
  read(file: WasmFile): Promise<Uint8Array<ArrayBuffer>>;
  /** Settles once the event loop has had a turn. */
  pause(): Promise<void>;
}

/** Each takes some megabytes of the 4 GiB, and a while to start. */
export const MOST_THREADS = 16;

const CACHE_LINE = 64;
const MOST_SECONDS_WITHOUT_PAUSE = 0.1;
/** A module whose one function is a relaxed multiply-add. */
const RELAXED_SIMD = Uint8Array.from(
  '0061736d01000000 010601 60017b017b 03020100 0a0d010b00 200020002000 fd8502 0b'.match(/\w\w/g)!,
  (byte) => Number.parseInt(byte, 16),
);

/** As `callKernel` in wasm/module.cc reads them. */
function wordsOf(
  call: KernelCall<Allocation>,
  outputs: readonly Allocation[],
  addressOf: (each: Allocation) => number,
): number[] {
  const { kernel, inputs, numbers, constants = [] } = call;
  const lengths = [inputs.length, outputs.length, numbers.length];
  const bits = new Uint32Array(Float32Array.from(constants).buffer);
  return [KERNELS.indexOf(kernel), ...lengths, ...[...inputs, ...outputs].map(addressOf), ...numbers, ...bits];
}

/** Where each buffer, and each call's words, lie from the start of the set's memory. */
function layOut({ buffers, programs }: Plan): { offsets: Map<Allocation | Work, number>; bytes: number } {
  const offsets = new Map<Allocation | Work, number>();
  let bytes = 0;
  const place = (item: Allocation | Work, length: number): void => {
    offsets.set(item, bytes);
    bytes += Math.ceil(length / CACHE_LINE) * CACHE_LINE;
  };
  for (const work of Object.values(programs).flatMap((program) => program.work))
    if ('call' in work) place(work, 4 * wordsOf(work.call, work.outputs, () => 0).length);
  for (const buffer of buffers) place(buffer, buffer.bytes);
  return { offsets, bytes };
}

class Session implements Compiled {
  private readonly inTurn = oneAtATime();
  private busySeconds = 0;

  constructor(
    private readonly host: WasmHost,
    private readonly set: ProgramSet,
    private readonly plan: Plan,
    private readonly offsets: ReadonlyMap<Allocation | Work, number>,
    private instance: Instance | undefined,
  ) {
    for (const work of Object.values(plan.programs).flatMap((program) => program.work)) {
      if (!('call' in work)) continue;
      const words = wordsOf(work.call, work.outputs, (each) => this.addressOf(each.within?.bank ?? each));
      new Uint32Array(this.open.buffer, this.addressOf(work), words.length).set(words);
    }
  }

  run(name: string, inputs: Inputs): Promise<Tensors> {
    return this.inTurn(() => this.execute(name, inputs));
  }

  readState(names: readonly string[]): Promise<Tensors> {
    return this.inTurn(async () => Object.fromEntries(names.map((name) => [name, this.stateNamed(name).slice()])));
  }

  writeState(tensors: Readonly<Tensors>): Promise<void> {
    return this.inTurn(async () => {
      const checked = mapValues(tensors, (array, name) =>
        checkArray(name, array, 'float32', lookUp(this.set.state, name, 'state tensor')),
      );
      for (const [name, array] of Object.entries(checked)) this.stateNamed(name).set(array);
    });
  }

  profile(name: string): Promise<KernelTime[]> {
    return profileKernels(lookUp(this.set.programs, name, 'program'), (inputs, timers) =>
      this.inTurn(() => this.execute(name, inputs, timers)),
    );
  }

  dispose(): void {
    void this.inTurn(async () => {
      this.instance?.close();
      this.instance = undefined;
    });
  }

  private get open(): Instance {
    if (!this.instance) throw new Error('the programs have been disposed of');
    return this.instance;
  }

  private addressOf(item: Allocation | Work): number {
    return this.open.address + this.offsets.get(item)!;
  }

  private readonly floatsOf = (each: Allocation): Float32Array =>
    new Float32Array(this.open.buffer, this.addressOf(each.within?.bank ?? each), each.bytes / 4);

  private stateNamed(name: string): Float32Array {
    return this.floatsOf(lookUp(this.plan.state, name, 'state tensor'));
  }

  private async execute(name: string, inputs: Inputs, timers?: Float64Array): Promise<Tensors> {
    const [program, { work, outputs }] = [lookUp(this.set.programs, name, 'program'), this.plan.programs[name]!];
    const picked = new Map(pickInputs(program, inputs));
    const fed = new Map(nodesOfKind(program, 'input').map((node) => [node.outputs[0]!, picked.get(node.name)!]));
    for (const each of work) {
      const start = performance.now();
      if ('step' in each) runPlainStep(each.step, each.inputs.map(this.floatsOf), this.floatsOf(each.outputs[0]!), fed);
      else {
        this.open.call(this.addressOf(each));
        if (timers) timers[each.timer]! += secondsSince(start);
      }
      this.busySeconds += secondsSince(start);
      if (this.busySeconds < MOST_SECONDS_WITHOUT_PAUSE) continue;
      this.busySeconds = 0;
      await this.host.pause();
    }
    return mapValues(outputs, (each) => this.floatsOf(each).slice());
  }
}

export async function openCompiledWasm(host: WasmHost): Promise<Backend> {
  const isRelaxed = wasm.validate(RELAXED_SIMD);
  const module = await wasm.compile(await host.read(isRelaxed ? 'kernels-relaxed.wasm' : 'kernels.wasm'));
  return {
    name: 'wasm',
    device: `CPU (WebAssembly with ${isRelaxed ? 'relaxed ' : ''}SIMD, ${counted(host.threads.count, 'thread')})`,
    async compile(set) {
      requireFp32(set);
      requireOneReplica(set);
      const plan = planInWasm(set);
      const { offsets, bytes } = layOut(plan);
      return new Session(host, set, plan, offsets, await Instance.open(module, host.threads, bytes));
    },
  };
}
