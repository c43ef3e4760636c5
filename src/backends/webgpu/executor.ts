// Runs a plan. Everything is made ahead: a step only writes its inputs, queues its dispatches and waits for its outputs.

import type { ProgramSet } from '../../graph/program.ts';
import { sizeOf } from '../../graph/shape.ts';
import { totalBytes } from '../allocation.ts';
import {
  type Compiled,
  checkArray,
  type Inputs,
  type KernelChoices,
  type KernelTime,
  lookUp,
  pickInputs,
  type Tensors,
  totalByKernel,
} from '../backend.ts';
import { Buffers } from './buffers.ts';
import { clockOf } from './clock.ts';
import { type Command, inSubmissions, pipelineFor, prepareCommands, readableBuffer, submit } from './commands.ts';
import type { Gpu } from './device.ts';
import type { Plan } from './plan.ts';
import type { Tensor } from './tensor.ts';

/** While the device works on one call, the next is uploaded and queued behind it. */
const CALLS_IN_FLIGHT = 2;
/** Each dispatch counts at its best. */
const PROFILED_RUNS = 3;

const bytesOf = (tensors: readonly Tensor[]): number => totalBytes(tensors.map(({ allocation }) => allocation));

export class Executor implements Compiled {
  readonly isQueued = true;
  private readonly buffers: Buffers;
  private readonly submissions: Record<string, Command[][]> = {};
  /** Each is the end of the latest call that used its buffer, through which outputs come back. */
  private readonly lanes: { readonly outputs: GPUBuffer; isFree: Promise<unknown> }[] = [];
  private lastStart: Promise<unknown> = Promise.resolve();
  /** After one, the state cannot be trusted, and must not reach a checkpoint. */
  private failure: unknown;

  constructor(
    private readonly gpu: Gpu,
    private readonly set: ProgramSet,
    private readonly plan: Plan,
    readonly kernels: KernelChoices,
  ) {
    this.buffers = new Buffers(gpu);
  }

  get deviceBytes(): number {
    return totalBytes(this.plan.buffers) + this.lanes.reduce((sum, { outputs }) => sum + outputs.size, 0);
  }

  async prepare(onProgress: (share: number) => void): Promise<void> {
    const { gpu, plan, buffers } = this;
    await buffers.allocate(this.set, plan);
    const size = Math.max(16, ...Object.values(plan.programs).map(({ outputs }) => bytesOf(Object.values(outputs))));
    await gpu.checked(() => {
      while (this.lanes.length < CALLS_IN_FLIGHT)
        this.lanes.push({ outputs: readableBuffer(gpu, size), isFree: Promise.resolve() });
    });
    const all = Object.values(plan.programs).flatMap(({ dispatches }) => dispatches);
    let compiled = 0;
    await Promise.all(
      all.map((dispatch) => pipelineFor(gpu, dispatch).then(() => onProgress(++compiled / all.length))),
    );
    for (const [name, { dispatches }] of Object.entries(plan.programs)) {
      const commands = await prepareCommands(gpu, dispatches, (allocation) => buffers.locate(allocation));
      this.submissions[name] = inSubmissions(commands);
    }
  }

  async run(name: string, inputs: Inputs): Promise<Tensors> {
    const program = lookUp(this.plan.programs, name, 'program');
    const fed = pickInputs(this.set.programs[name]!, inputs);
    return this.inTurn((outputs) => {
      for (const [input, array] of fed) this.buffers.write(program.inputs[input]!.allocation, array);
      for (const submission of this.submissions[name]!) submit(this.gpu, submission);
      return this.read(Object.entries(program.outputs), outputs);
    });
  }

  async readState(names: readonly string[]): Promise<Tensors> {
    const wanted = names.map((name) => [name, lookUp(this.plan.state, name, 'state tensor')] as const);
    const readOne = async (entry: (typeof wanted)[number]): Promise<Tensors> => {
      const through = readableBuffer(this.gpu, bytesOf([entry[1]]));
      return this.read([entry], through).finally(() => through.destroy());
    };
    return Object.assign({}, ...(await this.inTurn(() => Promise.all(wanted.map(readOne)))));
  }

  async writeState(tensors: Readonly<Tensors>): Promise<void> {
    const writes = Object.entries(tensors).map(([name, array]) => {
      const { allocation, shape } = lookUp(this.plan.state, name, 'state tensor');
      return { allocation, array: checkArray(name, array, 'float32', shape) };
    });
    await this.inTurn(async () => {
      for (const { allocation, array } of writes) this.buffers.write(allocation, array);
    });
  }

  async profile(name: string): Promise<KernelTime[]> {
    const commands = lookUp(this.submissions, name, 'program').flat();
    const clock = await clockOf(this.gpu);
    const rounds: number[][] = [];
    while (rounds.length < PROFILED_RUNS) rounds.push(await clock.time(commands.map((command) => [command])));
    return totalByKernel(
      commands.map(({ dispatch: { label, flops, bytes } }, index) => {
        const seconds = Math.min(...rounds.map((round) => round[index]!));
        return { kernel: label, calls: 1, seconds, flops, bytes };
      }),
    );
  }

  dispose(): void {
    this.failure ??= new Error('these programs have been disposed of');
    this.buffers.destroy();
    for (const { outputs } of this.lanes) outputs.destroy();
  }

  /** Starts `work` after the calls before it have started. It must queue all that it does before its first await. */
  private inTurn<Result>(work: (outputs: GPUBuffer) => Promise<Result>): Promise<Result> {
    const lane = this.lanes.shift()!;
    const previous = this.lanes.at(-1)!.isFree;
    this.lanes.push(lane);
    const start = Promise.all([this.lastStart, lane.isFree]);
    const result = start.then(async () => {
      if (this.failure) throw this.failure;
      const outcome = await this.gpu.checked(() => work(lane.outputs)).finally(() => previous);
      if (this.failure) throw this.failure;
      return outcome;
    });
    this.lastStart = start;
    lane.isFree = result.catch((error) => {
      this.failure ??= error;
    });
    return result;
  }

  private async read(tensors: readonly (readonly [string, Tensor])[], through: GPUBuffer): Promise<Tensors> {
    const { device } = this.gpu;
    const encoder = device.createCommandEncoder();
    let end = 0;
    const places = tensors.map(([name, { allocation, shape }]) => {
      const { buffer, offset, size } = this.buffers.locate(allocation);
      encoder.copyBufferToBuffer(buffer, offset, through, end, size);
      end += size;
      return { name, start: end - size, length: sizeOf(shape) };
    });
    device.queue.submit([encoder.finish()]);
    await through.mapAsync(GPUMapMode.READ);
    const bytes = through.getMappedRange();
    const entries = places.map(({ name, start, length }) => [name, new Float32Array(bytes, start, length).slice()]);
    through.unmap();
    return Object.fromEntries(entries);
  }
}
