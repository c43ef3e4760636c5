// The values that the CPU's kernels keep in bfloat16.

import type { Step } from '../../graph/fusion.ts';
import { activationsIn } from '../../graph/precision.ts';
import type { Value } from '../../graph/program.ts';
import { operandsOf, type Separated } from '../../graph/updates.ts';
import { isNative } from './steps.ts';

/** What the step takes or gives only as float32. No model makes an activation of these, but a program may. */
function floatsOnly(step: Step): readonly Value[] {
  switch (step.kind) {
    case 'reshape':
      return [];
    case 'conv':
    case 'convInputGradient':
    case 'moments':
      return step.inputs.slice(1, 2);
    case 'gradientSums':
      return step.others.slice(1);
    case 'composite':
      return step.inputs.slice(1);
    case 'compositeGradient':
      return step.inputs.slice(3);
    case 'matmul':
      return step.transposeA ? step.outputs : [];
    default:
      return isNative(step) ? [] : [...step.inputs, ...step.outputs];
  }
}

/** Mixed precision's activations, but for those that leave the program. */
export function halvesIn({ steps, updates, outputs }: Separated): Set<Value> {
  const halves = activationsIn(steps);
  for (const value of [...Object.values(outputs), ...operandsOf(updates), ...steps.flatMap(floatsOnly)])
    halves.delete(value);
  // Its gradient finds the winner by comparing the two.
  for (const step of steps)
    if (step.kind === 'maxPool' && !halves.has(step.inputs[0]!)) halves.delete(step.outputs[0]!);
  return halves;
}
