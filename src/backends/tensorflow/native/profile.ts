import type { Program, Value } from '../../../graph/program.ts';
import { formatShape, sizeOf } from '../../../graph/shape.ts';
import { fuseProgram } from '../../../graph/updates.ts';
import { type KernelTime, totalByKernel } from '../../backend.ts';
import { isNative, type NativeStep } from './steps.ts';

const bytesIn = (values: readonly Value[]): number => 4 * values.reduce((sum, { shape }) => sum + sizeOf(shape), 0);

/** A convolution's operations are counted as if done directly, so Winograd's rate can pass the processor's peak. */
function workOf(step: NativeStep): Pick<KernelTime, 'kernel' | 'flops'> {
  const [a, b, result] = [...step.inputs, ...step.outputs] as [Value, Value, Value];
  if (!('window' in step && 'groups' in step.window)) {
    const largest = [...step.inputs, ...step.outputs].reduce((x, y) => (sizeOf(y.shape) > sizeOf(x.shape) ? y : x));
    return { kernel: `${step.kind} ${formatShape(largest.shape)}`, flops: 0 };
  }
  const [y, filter] = [step.kind === 'conv' ? result : a, step.kind === 'convFilterGradient' ? result : b];
  return {
    kernel: `${step.kind} ${filter.shape.join('×')}/${step.window.stride[0]} to ${formatShape(y.shape)}`,
    flops: 2 * sizeOf(y.shape) * sizeOf(filter.shape.slice(0, -1)),
  };
}

/** The timers that a program's kernels add to: one for each step, and a last one for the updates. */
export function timersFor(program: Program): Float64Array {
  return new Float64Array(fuseProgram(program).steps.length + 1);
}

/** From the timers after `runs` runs, which took `seconds` in all. */
export function kernelTimes(program: Program, timers: Float64Array, runs: number, seconds: number): KernelTime[] {
  const { steps, updates } = fuseProgram(program);
  const rest = timers.reduce((left, spent) => left - spent, seconds);
  return totalByKernel([
    ...steps.flatMap((step, timer) => {
      const bytes = bytesIn([...step.inputs, ...step.outputs]);
      return isNative(step) ? [{ ...workOf(step), calls: 1, seconds: timers[timer]! / runs, bytes }] : [];
    }),
    { kernel: 'update', calls: updates.length, seconds: timers.at(-1)! / runs, flops: 0, bytes: 0 },
    { kernel: "TensorFlow's own work", calls: 1, seconds: rest / runs, flops: 0, bytes: 0 },
  ]);
}
