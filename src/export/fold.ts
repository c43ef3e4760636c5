// Joins a frozen graph's steps into the larger ones that runtimes have fast kernels for.

import type { Convolution } from '../graph/program.ts';
import { mapAxes, type Pair, sameShape, sizeOf, slide } from '../graph/shape.ts';
import { computed, filled } from './constants.ts';
import { convertSteps, readsUpTo, type Step } from './steps.ts';

/** Gives what does the same as the step, if it applies. `isSoleReader` says whether no other reads an input. */
type Rule = (step: Step, isSoleReader: (input: number) => boolean) => Step | undefined;

function scalarOf(step: Step | undefined): number | undefined {
  return step?.kind === 'constant' && step.shape.length === 0 ? step.values[0] : undefined;
}

function divisorOf(step: Step): number | undefined {
  return step.kind === 'elementwise' && step.operator === 'divide' ? scalarOf(step.inputs[1]) : undefined;
}

const withoutDivisionByOne: Rule = (step) => (divisorOf(step) === 1 ? step.inputs[0] : undefined);

const withoutSumOfOne: Rule = ({ kind, inputs: [x], shape }) =>
  kind === 'reduce' && sameShape(x!.shape, shape) ? x : undefined;

/** A sum, reshaped or not, over its count. */
const asMean: Rule = (step) => {
  const divisor = divisorOf(step);
  if (divisor === undefined) return undefined;
  const dividend = step.inputs[0]!;
  const sum = dividend.kind === 'reshape' ? dividend.inputs[0]! : dividend;
  if (sum.kind !== 'reduce' || sum.reduction !== 'sum') return undefined;
  if (divisor !== sizeOf(sum.inputs[0]!.shape) / sizeOf(sum.shape)) return undefined;
  const mean: Step = { ...sum, reduction: 'mean' };
  return sum === dividend ? mean : { ...dividend, inputs: [mean] };
};

/** A factor or a term for each channel goes into the weights before it. Biases and batch norms are made of those. */
const intoWeights: Rule = (step, isSoleReader) => {
  if (step.kind !== 'elementwise' || (step.operator !== 'add' && step.operator !== 'multiply')) return undefined;
  const [layer, operand] = step.inputs as [Step, Step];
  if ((layer.kind !== 'conv' && layer.kind !== 'dense') || !isSoleReader(0)) return undefined;
  const channels = layer.shape.slice(-1);
  if (operand.kind !== 'constant' || (operand.shape.length > 0 && !sameShape(operand.shape, channels)))
    return undefined;
  const { weight, bias = filled(channels, 0) } = layer;
  return {
    ...layer,
    weight: step.operator === 'multiply' ? computed('multiply', [weight, operand]) : weight,
    bias: computed(step.operator, [bias, operand]),
  };
};

function unpadded(kernel: Pair): Convolution {
  return { kernel, stride: [1, 1], padding: [0, 0, 0, 0], groups: 1 };
}

/** A matrix product from a map to a map, over each place or over all at once. As a convolution it suits any layout. */
const asConvolution: Rule = ({ kind, inputs: [product], shape }) => {
  if (
    kind !== 'reshape' ||
    product?.kind !== 'dense' ||
    product.shape.length > 2 ||
    product.inputs[0]!.kind !== 'reshape'
  )
    return undefined;
  const map = product.inputs[0]!.inputs[0]!;
  if (map.shape.length !== 4) return undefined;
  const { height, width, channels } = mapAxes(map.shape);
  const [rows, outputs] = product.weight.shape as Pair;
  const kernel: Pair = rows === channels ? [1, 1] : [height, width];
  const window = unpadded(kernel);
  if (rows !== sizeOf(kernel) * channels || !sameShape(slide(map.shape, window, outputs), shape)) return undefined;
  const weight = { shape: [...kernel, channels, outputs], values: product.weight.values };
  return { ...product, kind: 'conv', window, weight, inputs: [map], shape };
};

/** The same for a map of one place, as in squeeze-and-excitation. */
const asPointConvolution: Rule = (step) => {
  if (step.kind !== 'dense' || !sameShape(step.shape.slice(1, -1), [1, 1])) return undefined;
  const weight = { ...step.weight, shape: [1, 1, ...step.weight.shape] };
  return { ...step, kind: 'conv', window: unpadded([1, 1]), weight };
};

const RULES = [withoutDivisionByOne, withoutSumOfOne, asMean, intoWeights, asConvolution, asPointConvolution];

export function fold(logits: Step): Step {
  const reads = readsUpTo(logits);
  return convertSteps<Step>(logits, (original, inputs) => {
    const isSoleReader = (input: number): boolean => reads.get(original.inputs[input]!) === 1;
    const step = { ...original, inputs };
    for (const rule of RULES) {
      const replacement = rule(step, isSoleReader);
      if (replacement) return replacement;
    }
    return step;
  });
}
