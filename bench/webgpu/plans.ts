// The dispatches that a GPU gets for a step, planned without one.

import { type Chooser, planSet } from '../../src/backends/webgpu/plan.ts';
import type { Dispatch, Target } from '../../src/backends/webgpu/shader.ts';
import { programSet } from '../../src/graph/program.ts';
import { stepProgram } from '../../src/train/programs/programs.ts';
import { type StepShape, specOf } from '../spec.ts';

/** As Chrome describes a desktop's card. */
export const CARD: Target = {
  isSoftware: false,
  subgroupSize: 32,
  limits: {
    maxBufferSize: 2 ** 31,
    maxStorageBufferBindingSize: 2 ** 31 - 4,
    maxStorageBuffersPerShaderStage: 10,
    maxComputeWorkgroupStorageSize: 32768,
    maxComputeWorkgroupsPerDimension: 65535,
    maxComputeInvocationsPerWorkgroup: 1024,
    maxComputeWorkgroupSizeX: 1024,
    maxComputeWorkgroupSizeY: 1024,
  },
};

/** Firefox has no subgroups. */
export const CARD_IN_FIREFOX: Target = { ...CARD, subgroupSize: 1 };

export function dispatchesOf(step: StepShape, target: Target = CARD, choose?: Chooser): readonly Dispatch[] {
  const set = programSet({ step: stepProgram(specOf(step).spec, step.batchSize) }, step.precision);
  return planSet(set, target, choose).programs.step!.dispatches;
}

/** One for each pipeline. */
export function distinct(dispatches: readonly Dispatch[]): Dispatch[] {
  return [...new Map(dispatches.map((dispatch) => [dispatch.code, dispatch])).values()];
}
