// A program as calls of Tandem's own CPU kernels.

import { attentionAxes } from '../../graph/composites.ts';
import { detach, type Expression, isCall } from '../../graph/expression.ts';
import type { ProductStep, Step } from '../../graph/fusion.ts';
import { type NodeOf, productAxes, type Value } from '../../graph/program.ts';
import { mapAxes, type Shape, sizeOf, type Window } from '../../graph/shape.ts';
import type { Abilities } from '../../graph/updates.ts';
import { encodeExpressions, OPCODES } from './expression.ts';
import type { KernelCall } from './kernel.ts';

/** The back end does these itself: they are small, or only move data. */
const WITHOUT_KERNELS = [
  'input',
  'state',
  'constant',
  'uniform',
  'anyNonFinite',
  'sumReplicas',
  'reshape',
  'transpose',
  'lookup',
] as const;

export const NATIVE_ABILITIES: Abilities = {
  supplied: new Set([...Object.keys(OPCODES), 'layerNorm', 'attention']),
  mostBindings: Infinity,
  takesEpilogue: (step): step is ProductStep => ['matmul', 'conv', 'convInputGradient'].includes(step.kind),
};

export type NativeStep = Exclude<Step, { kind: (typeof WITHOUT_KERNELS)[number] }>;

export function isNative(step: Step): step is NativeStep {
  return !(WITHOUT_KERNELS as readonly string[]).includes(step.kind);
}

type TensorOf<Tensor> = (value: Value) => Tensor;

/** Only an instruction can write a result. */
function asInstruction(expression: Expression): Expression {
  return isCall(expression) ? expression : detach(expression);
}

/** What a kernel takes after its expressions. */
interface Rest<Tensor> extends Partial<Pick<KernelCall<Tensor>, 'inputs' | 'numbers' | 'constants'>> {
  readonly maySpend?: (value: Value) => boolean;
}

function evaluating<Tensor>(
  kernel: KernelCall<Tensor>['kernel'],
  roots: readonly Expression[],
  walked: Shape,
  tensorOf: TensorOf<Tensor>,
  { inputs = [], numbers = [], constants = [], maySpend }: Rest<Tensor>,
): KernelCall<Tensor> {
  const encoded = encodeExpressions(roots, walked);
  const isSpent = (value: Value): boolean => sizeOf(value.shape) === sizeOf(walked) && !!maySpend?.(value);
  return {
    kernel,
    inputs: [...encoded.values.map(tensorOf), ...inputs],
    numbers: [...encoded.numbers, ...numbers],
    constants: [...encoded.constants, ...constants],
    spent: encoded.values.flatMap((value, index) => (isSpent(value) ? [index] : [])),
  };
}

function windowNumbers(x: Shape, y: Shape, window: Window & { readonly groups?: number }): number[] {
  const [top, , left] = window.padding;
  return [...x, ...y.slice(1), ...window.kernel, ...window.stride, top, left, window.groups ?? 1];
}

function productCall<Tensor>(
  step: ProductStep,
  numbers: readonly number[],
  tensorOf: TensorOf<Tensor>,
): KernelCall<Tensor> {
  const { kind: kernel, epilogue } = step;
  const factors = step.inputs.slice(0, 2).map(tensorOf);
  if (!epilogue) return { kernel, inputs: factors, numbers: [...numbers, 0] };
  const { product, expression } = epilogue;
  const encoded = encodeExpressions([asInstruction(expression)], product.shape, [product]);
  const inputs = [...factors, ...encoded.values.slice(1).map(tensorOf)];
  return { kernel, inputs, numbers: [...numbers, 1, ...encoded.numbers], constants: encoded.constants };
}

function compositeCall<Tensor>(
  step: NodeOf<'composite' | 'compositeGradient'>,
  tensorOf: TensorOf<Tensor>,
): KernelCall<Tensor> {
  const { composite } = step;
  const isForward = step.kind === 'composite';
  // The gradients have no use for y.
  const values = isForward ? step.inputs : step.inputs.toSpliced(1, 1);
  const [inputs, { shape }] = [values.map(tensorOf), values[isForward ? 0 : 1]!];
  switch (composite.name) {
    case 'attention': {
      const { batch, tokens, heads, width } = attentionAxes(shape, composite.heads);
      return { kernel: isForward ? 'attention' : 'attentionGradient', inputs, numbers: [batch, tokens, heads, width] };
    }
    case 'layerNorm': {
      const numbers = [sizeOf(shape.slice(0, -1)), shape.at(-1)!];
      return { kernel: isForward ? 'layerNorm' : 'layerNormGradient', inputs, numbers, constants: [composite.epsilon] };
    }
    default:
      throw new Error(`${composite.name} was not expanded`);
  }
}

/** `tensorOf` gives float32 tensors, or bfloat16 for the values of `halvesIn`. */
export function kernelCall<Tensor>(step: NativeStep, tensorOf: TensorOf<Tensor>): KernelCall<Tensor> {
  const [first, second] = step.inputs as [Value, Value];
  const { shape } = step.outputs[0]!;
  const plain = (kernel: KernelCall<Tensor>['kernel'], numbers: readonly number[]): KernelCall<Tensor> => ({
    kernel,
    inputs: step.inputs.map(tensorOf),
    numbers,
  });
  switch (step.kind) {
    case 'map':
      return evaluating('map', [asInstruction(step.expression)], shape, tensorOf, { maySpend: () => true });
    case 'reduce': {
      const numbers = [sizeOf(step.shape.slice(0, step.axes[0])), sizeOf(step.shape.slice(step.axes[1] + 1))];
      return evaluating(step.reduction, [step.expression], step.shape, tensorOf, { numbers });
    }
    case 'moments': {
      const { height, width, channels } = mapAxes(first.shape);
      // A pixel in the middle is more like the rest than one on the edge.
      const numbers = [channels, (height >> 1) * width + (width >> 1)];
      const rest = { inputs: [tensorOf(second)], numbers, constants: [step.epsilon] };
      return evaluating('moments', [first], first.shape, tensorOf, rest);
    }
    case 'gradientSums': {
      const [x, mean, variance, gain] = step.others as [Value, Value, Value, Value];
      const storesDy = step.outputs.length > 3;
      const dy = storesDy ? asInstruction(step.expression) : step.expression;
      return evaluating('gradientSums', [dy, x, mean], x.shape, tensorOf, {
        inputs: [variance, gain].map(tensorOf),
        numbers: [sizeOf(mean.shape)],
        constants: [step.epsilon],
        maySpend: (value) => storesDy && !step.others.includes(value),
      });
    }
    case 'concat': {
      const pieces = step.inputs
        .map((part) => sizeOf(part.shape.slice(step.axis)))
        .flatMap((length) => [0, length, length]);
      return plain('joinRows', [sizeOf(shape.slice(0, step.axis)), ...pieces]);
    }
    case 'slice': {
      const [rows, unit] = [sizeOf(shape.slice(0, step.axis)), sizeOf(shape.slice(step.axis + 1))];
      return plain('joinRows', [
        rows,
        ...[step.start, first.shape[step.axis]!, shape[step.axis]!].map((each) => each * unit),
      ]);
    }
    case 'matmul': {
      const { count, rows, inner, columns } = productAxes(step);
      return productCall(
        step,
        [count, rows, inner, columns, Number(step.transposeA), Number(step.transposeB)],
        tensorOf,
      );
    }
    case 'composite':
    case 'compositeGradient':
      return compositeCall(step, tensorOf);
    case 'conv':
      return productCall(step, windowNumbers(first.shape, shape, step.window), tensorOf);
    case 'convInputGradient':
      return productCall(step, windowNumbers(shape, first.shape, step.window), tensorOf);
    case 'maxPool':
    case 'averagePool':
      return plain(step.kind, windowNumbers(first.shape, shape, step.window));
    case 'maxPoolGradient':
    case 'averagePoolGradient':
      return plain(step.kind, windowNumbers(shape, first.shape, step.window));
    case 'convFilterGradient':
      return plain(step.kind, windowNumbers(second.shape, first.shape, step.window));
  }
}

/** `buffers` are the variables' own, one for each expression. All are worked out before any is written. */
export function updateCall<Tensor>(
  expressions: readonly Expression[],
  shape: Shape,
  buffers: readonly Tensor[],
  tensorOf: TensorOf<Tensor>,
): KernelCall<Tensor> {
  return evaluating('update', expressions.map(asInstruction), shape, tensorOf, { inputs: buffers });
}

export function fillCall<Tensor>(value: number, shape: Shape): KernelCall<Tensor> {
  return { kernel: 'map', inputs: [], ...encodeExpressions([detach(value)], shape) };
}
