import { attentionAxes } from '../../graph/composites.ts';
import { operatorsIn } from '../../graph/expression.ts';
import { describeProduct, type Program, productAxes, type Value } from '../../graph/program.ts';
import { formatShape, sizeOf } from '../../graph/shape.ts';
import { fuseProgram } from '../../graph/updates.ts';
import { secondsSince } from '../../util/timing.ts';
import { type Inputs, type KernelTime, totalByKernel, zeroInputs } from '../backend.ts';
import { isNative, NATIVE_ABILITIES, type NativeStep } from './steps.ts';

const bytesIn = (values: readonly Value[]): number => 4 * values.reduce((sum, { shape }) => sum + sizeOf(shape), 0);

/** A convolution's operations are counted as if done directly, so Winograd's rate can pass the processor's peak. */
function workOf(step: NativeStep): Pick<KernelTime, 'kernel' | 'flops'> {
  const [[a, b], result] = [step.inputs as [Value, Value], step.outputs[0]!];
  const after = 'epilogue' in step && step.epilogue ? `, ${operatorsIn(step.epilogue.expression).join('+')}` : '';
  if (step.kind === 'matmul') {
    return { kernel: describeProduct(step) + after, flops: 2 * sizeOf(Object.values(productAxes(step))) };
  }
  const largest = [...step.inputs, ...step.outputs].reduce((x, y) => (sizeOf(y.shape) > sizeOf(x.shape) ? y : x));
  if ('composite' in step) {
    const { composite } = step;
    const isForward = step.kind === 'composite';
    const axes = composite.name === 'attention' && attentionAxes(largest.shape, composite.heads);
    const flops = axes ? (isForward ? 4 : 8) * axes.tokens * sizeOf(Object.values(axes)) : 0;
    return { kernel: `${composite.name}${isForward ? '' : 'Gradient'} ${formatShape(largest.shape)}`, flops };
  }
  if (!('window' in step && 'groups' in step.window))
    return { kernel: `${step.kind} ${formatShape(largest.shape)}`, flops: 0 };
  const [y, filter] = [step.kind === 'conv' ? result : a, step.kind === 'convFilterGradient' ? result : b];
  return {
    kernel: `${step.kind} ${filter.shape.join('×')}/${step.window.stride[0]} to ${formatShape(y.shape)}${after}`,
    flops: 2 * sizeOf(y.shape) * sizeOf(filter.shape.slice(0, -1)),
  };
}

const RUNS = 3;

/** Times the kernels within whole runs, so that each finds the caches as it does in training. */
export async function profileKernels(
  program: Program,
  run: (inputs: Inputs, timers: Float64Array) => Promise<unknown>,
): Promise<KernelTime[]> {
  const { steps, updates } = fuseProgram(program, NATIVE_ABILITIES);
  // One for each step, and a last one for the updates.
  const [timers, inputs, start] = [new Float64Array(steps.length + 1), zeroInputs(program), performance.now()];
  for (let count = 0; count < RUNS; count++) await run(inputs, timers);
  const rest = timers.reduce((left, spent) => left - spent, secondsSince(start));
  return totalByKernel([
    ...steps.flatMap((step, timer) => {
      const bytes = bytesIn([...step.inputs, ...step.outputs]);
      return isNative(step) ? [{ ...workOf(step), calls: 1, seconds: timers[timer]! / RUNS, bytes }] : [];
    }),
    { kernel: 'update', calls: updates.length, seconds: timers.at(-1)! / RUNS, flops: 0, bytes: 0 },
    { kernel: 'outside the kernels', calls: 1, seconds: rest / RUNS, flops: 0, bytes: 0 },
  ]);
}
