// Dispatches made ready for the device, and sent to it.

import { messageOf } from '../../util/errors.ts';
import type { Allocation } from '../allocation.ts';
import type { Gpu } from './device.ts';
import type { Dispatch } from './shader.ts';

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
export function inSubmissions(commands: readonly Command[]): Command[][] {
  const submissions: Command[][] = [];
  let cost = Infinity;
  for (const command of commands) {
    cost += costOf(command.dispatch);
    if (cost > SUBMISSION_FLOPS) {
      submissions.push([]);
      cost = costOf(command.dispatch);
    }
    submissions.at(-1)!.push(command);
  }
  return submissions;
}

export function submit({ device }: Gpu, submission: readonly Command[], options?: GPUComputePassDescriptor): void {
  const encoder = device.createCommandEncoder();
  const pass = encoder.beginComputePass(options);
  for (const { dispatch, pipeline, bindGroup } of submission) {
    pass.setPipeline(pipeline);
    pass.setBindGroup(0, bindGroup);
    pass.dispatchWorkgroups(...dispatch.grid);
  }
  pass.end();
  device.queue.submit([encoder.finish()]);
}

export function readableBuffer({ device }: Gpu, size: number): GPUBuffer {
  return device.createBuffer({ size, usage: GPUBufferUsage.MAP_READ | GPUBufferUsage.COPY_DST });
}
