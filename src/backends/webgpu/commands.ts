// Dispatches made ready for the device, and sent to it.

import { messageOf } from '../../errors.ts';
import type { Gpu } from './device.ts';
import type { Dispatch } from './shader.ts';
import type { Allocation } from './tensor.ts';

export interface Command {
  readonly dispatch: Dispatch;
  readonly pipeline: GPUComputePipeline;
  readonly bindGroup: GPUBindGroup;
}

/**
 * A desktop resets a GPU that spends some two seconds on one submission. This much work is half a second's for
 * integrated graphics at 40 GFLOP/s and 4 GB/s, and still a millisecond's for a large card.
 */
const SUBMISSION_FLOPS = 20e9;
const FLOPS_PER_BYTE = 10;

const pipelinesOf = new WeakMap<Gpu, Map<string, Promise<GPUComputePipeline>>>();

/** Equal code, which equal shapes give, is compiled once per device. */
export function pipelineFor(gpu: Gpu, { code, label }: Dispatch): Promise<GPUComputePipeline> {
  const pipelines = pipelinesOf.get(gpu) ?? new Map<string, Promise<GPUComputePipeline>>();
  pipelinesOf.set(gpu, pipelines);
  const create = (): Promise<GPUComputePipeline> =>
    gpu.device
      .createComputePipelineAsync({
        label,
        layout: 'auto',
        compute: { module: gpu.device.createShaderModule({ label, code }) },
      })
      .catch((error) => Promise.reject(gpu.refusal(`${label}: ${messageOf(error)}`)));
  if (!pipelines.has(code)) pipelines.set(code, gpu.checked(create));
  return pipelines.get(code)!;
}

export function storageBuffer({ device }: Gpu, size: number): GPUBuffer {
  return device.createBuffer({
    size,
    usage: GPUBufferUsage.STORAGE | GPUBufferUsage.COPY_SRC | GPUBufferUsage.COPY_DST,
  });
}

export async function prepareCommands(
  gpu: Gpu,
  dispatches: readonly Dispatch[],
  locate: (allocation: Allocation) => GPUBufferBinding,
): Promise<Command[]> {
  const pipelines = await Promise.all(dispatches.map((dispatch) => pipelineFor(gpu, dispatch)));
  return gpu.checked(() =>
    dispatches.map((dispatch, index) => {
      const pipeline = pipelines[index]!;
      const entries = dispatch.bindings.map(({ tensor }, binding) => ({
        binding,
        resource: locate(tensor.allocation),
      }));
      const bindGroup = gpu.device.createBindGroup({
        label: dispatch.label,
        layout: pipeline.getBindGroupLayout(0),
        entries,
      });
      return { dispatch, pipeline, bindGroup };
    }),
  );
}

export function costOf({ flops, bytes }: Dispatch): number {
  return flops + FLOPS_PER_BYTE * bytes;
}

/** In as many submissions as keep each one short. */
export function submit({ device }: Gpu, commands: readonly Command[]): void {
  for (let next = 0; next < commands.length; ) {
    const encoder = device.createCommandEncoder();
    const pass = encoder.beginComputePass();
    let cost = 0;
    do {
      const { dispatch, pipeline, bindGroup } = commands[next++]!;
      pass.setPipeline(pipeline);
      pass.setBindGroup(0, bindGroup);
      pass.dispatchWorkgroups(...dispatch.grid);
      cost += costOf(dispatch);
    } while (next < commands.length && cost + costOf(commands[next]!.dispatch) <= SUBMISSION_FLOPS);
    pass.end();
    device.queue.submit([encoder.finish()]);
  }
}

const LEAST_TIMED_SECONDS = 0.01;
/** A sample lasts this many round trips to the device, which in some browsers take a tenth of a second. */
const LEAST_ROUND_TRIPS = 3;
const MOST_REPEATS = 1024;

/**
 * Gives a function that takes one sample of the seconds for a run of the commands. It goes by the host's clock, since
 * timestamp queries are optional, and coarsened.
 */
export async function stopwatchFor(gpu: Gpu, commands: readonly Command[]): Promise<() => Promise<number>> {
  const time = (repeats: number): Promise<number> =>
    gpu.checked(async () => {
      const start = performance.now();
      submit(gpu, Array.from({ length: repeats }, () => commands).flat());
      await gpu.device.queue.onSubmittedWorkDone();
      return (performance.now() - start) / 1000;
    });
  // A driver may finish compiling at the first use.
  await time(1);
  const roundTrip = await time(0);
  const wanted = Math.max(LEAST_TIMED_SECONDS, LEAST_ROUND_TRIPS * roundTrip);
  let repeats = 1;
  while (repeats < MOST_REPEATS && (await time(repeats)) < wanted) repeats *= 4;
  return async () => {
    const seconds = await time(repeats);
    return Math.max(seconds - roundTrip, seconds / 2) / repeats;
  };
}
