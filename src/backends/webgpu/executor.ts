// Runs a plan. Everything is made ahead: a step only writes its inputs, queues its dispatches and waits for its outputs.

import type { ProgramSet } from '../../graph/program.ts';
import { sizeOf } from '../../graph/shape.ts';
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
import { type Command, pipelineFor, prepareCommands, stopwatchFor, submit } from './commands.ts';
import type { Gpu } from './device.ts';
import type { Plan } from './plan.ts';
import { type Tensor, totalBytes } from './tensor.ts';

/** While the device works on one call, the next is uploaded and queued behind it. */
const CALLS_IN_FLIGHT = 2;

const bytesOf = (tensors: readonly Tensor[]): number => totalBytes(tensors.map(({ allocation }) => allocation));

export class Executor implements Compiled {
  readonly isQueued = true;
  private readonly buffers: Buffers;
  private readonly commands: Record<string, Command[]> = {};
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
        this.lanes.push({ outputs: this.readable(size), isFree: Promise.resolve() });
    });
    const all = Object.values(plan.programs).flatMap(({ dispatches }) => dispatches);
    let compiled = 0;
    await Promise.all(
      all.map((dispatch) => pipelineFor(gpu, dispatch).then(() => onProgress(++compiled / all.length))),
    );
    for (const [name, { dispatches }] of Object.entries(plan.programs)) {
      this.commands[name] = await prepareCommands(gpu, dispatches, (allocation) => buffers.locate(allocation));
    }
  }

  async run(name: string, inputs: Inputs): Promise<Tensors> {
    const program = lookUp(this.plan.programs, name, 'program');
    const fed = pickInputs(this.set.programs[name]!, inputs);
    return this.inTurn((outputs) => {
      for (const [input, array] of fed) this.buffers.write(program.inputs[input]!.allocation, array);
      submit(this.gpu, this.commands[name]!);
      return this.read(Object.entries(program.outputs), outputs);
    });
  }

  async readState(names: readonly string[]): Promise<Tensors> {
    const wanted = names.map((name) => [name, lookUp(this.plan.state, name, 'state tensor')] as const);
    const readOne = async (entry: (typeof wanted)[number]): Promise<Tensors> => {
      const through = this.readable(bytesOf([entry[1]]));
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
    const times: KernelTime[] = [];
    const secondsOf = new Map<GPUComputePipeline, number>();
    await this.gpu.device.queue.onSubmittedWorkDone();
    for (const command of lookUp(this.commands, name, 'program')) {
      const { pipeline, dispatch } = command;
      if (!secondsOf.has(pipeline)) secondsOf.set(pipeline, await (await stopwatchFor(this.gpu, [command]))());
      const { label, flops, bytes } = dispatch;
      times.push({ kernel: label, calls: 1, seconds: secondsOf.get(pipeline)!, flops, bytes });
    }
    return totalByKernel(times);
  }

  dispose(): void {
    this.failure ??= new Error('these programs have been disposed of');
    this.buffers.destroy();
    for (const { outputs } of this.lanes) outputs.destroy();
  }

  private readable(size: number): GPUBuffer {
    return this.gpu.device.createBuffer({ size, usage: GPUBufferUsage.MAP_READ | GPUBufferUsage.COPY_DST });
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
