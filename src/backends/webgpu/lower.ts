// Chooses the kernels for one step.

import { COMPOSITE_OPERATORS } from '../../graph/functions.ts';
import type { ProductStep } from '../../graph/fusion.ts';
import type { NodeOf, Value } from '../../graph/program.ts';
import { sizeOf } from '../../graph/shape.ts';
import type { Abilities } from '../../graph/updates.ts';
import { attention, attentionGradient } from './kernels/attention.ts';
import { gradientSums, moments } from './kernels/batch-norm.ts';
import { type ConvKernels, type ConvTensors, IMPLICIT_PRODUCTS } from './kernels/convolution.ts';
import { DEPTHWISE, isDepthwise } from './kernels/depthwise.ts';
import { copyChannels, lookup, map, transpose, uniform } from './kernels/elementwise.ts';
import { describeExpression } from './kernels/expression.ts';
import { layerNorm, layerNormGradient } from './kernels/layer-norm.ts';
import { anyNonFinite } from './kernels/many-tensors.ts';
import { matmul } from './kernels/matmul.ts';
import { averagePool, maxPool, maxPoolGradient } from './kernels/pooling.ts';
import { type ColumnSums, HELD } from './kernels/product-sums.ts';
import { type Reduction, reduce, reductionTask } from './kernels/reduction.ts';
import type { Target, Work } from './shader.ts';
import type { SummedStep, SumsStep } from './sums.ts';
import type { Tensor } from './tensor.ts';

/** The other steps only name memory. */
type Computing = Exclude<SummedStep, { kind: 'input' | 'state' | 'constant' | 'reshape' }>;

type Four = [Tensor, Tensor, Tensor, Tensor];

/** Composite functions are expanded only as a shader is written, so that a profile has their names. */
export function abilitiesOf({ limits }: Target): Abilities {
  return {
    supplied: new Set([...COMPOSITE_OPERATORS, 'layerNorm', 'attention']),
    mostBindings: limits.maxStorageBuffersPerShaderStage,
    takesEpilogue: (step): step is ProductStep => step.kind === 'matmul',
  };
}

/** The same memory, with `axis` and those after it as one. */
function fromAxis(tensor: Tensor, axis: number): Tensor {
  return { ...tensor, shape: [...tensor.shape.slice(0, axis), sizeOf(tensor.shape.slice(axis))] };
}

function lowerComposite(
  target: Target,
  { kind, composite }: NodeOf<'composite' | 'compositeGradient'>,
  inputs: readonly Tensor[],
  [y, dscale, dshift]: Four,
): Work[] {
  const [dy, , x, scale] = inputs as Four;
  switch (composite.name) {
    case 'attention':
      if (kind === 'composite') return attention(target, inputs[0]!, composite.heads, y);
      return attentionGradient(target, dy, x, composite.heads, y);
    case 'layerNorm':
      if (kind === 'composite') return [layerNorm(target, inputs, y, composite.epsilon)];
      return layerNormGradient(target, { dy, x, scale, dx: y, dscale, dshift }, composite.epsilon);
    default:
      throw new Error(`${composite.name} was not expanded`);
  }
}

function convolve(target: Target, kind: keyof ConvKernels, tensors: ConvTensors): Work[] {
  return (isDepthwise(tensors) ? DEPTHWISE : IMPLICIT_PRODUCTS)[kind](target, tensors);
}

/** `product` is in no tensor yet, if it is given. */
function reductionOf(step: SumsStep, tensorOf: (value: Value) => Tensor, product?: Value): Reduction {
  const outputs = step.outputs.map(tensorOf) as Four;
  if (step.kind === 'moments') {
    const [[x, scale], [mean, variance, gain]] = [step.inputs.map(tensorOf) as Four, outputs];
    return moments({ x, scale, mean, variance, gain }, step.epsilon, product && HELD);
  }
  const [[x, mean, variance, gain], [dscale, dshift, slope, kept]] = [step.others.map(tensorOf) as Four, outputs];
  const dy = { expression: step.expression, tensorOf, held: product && new Map([[product, HELD]]) };
  return gradientSums(dy, { x, mean, variance, gain, dscale, dshift, slope }, kept, step.epsilon);
}

function sumsOf(
  { sums, isStored = true, outputs }: Computing,
  tensorOf: (value: Value) => Tensor,
): ColumnSums | undefined {
  if (!sums) return undefined;
  const name = sums.kind === 'moments' ? 'statistics' : `sums of ${describeExpression(sums.expression)}`;
  return { reduction: reductionOf(sums, tensorOf, outputs[0]), name, isStored };
}

export function lowerStep(target: Target, step: Computing, tensorOf: (value: Value) => Tensor): Work[] {
  const inputs = step.inputs.map(tensorOf);
  const [a, b] = inputs as Four;
  const outputs = step.outputs.map(tensorOf) as Four;
  const [y] = outputs;
  switch (step.kind) {
    case 'uniform':
      return [uniform(target, a, step.salt, y)];
    case 'map':
      return [map(target, { expression: step.expression, tensorOf }, y)];
    case 'reduce':
      return [reduce(target, step.reduction, { expression: step.expression, tensorOf }, step.shape, step.axes, y)];
    case 'anyNonFinite':
      return anyNonFinite(target, inputs, y);
    case 'sumReplicas':
      throw new Error('WebGPU has no replicas');
    case 'transpose':
      return [transpose(target, a, step.order, y)];
    case 'concat':
      return inputs
        .map((part) => fromAxis(part, step.axis))
        .map((part, index, parts) => {
          const start = parts.slice(0, index).reduce((sum, { shape }) => sum + shape.at(-1)!, 0);
          return copyChannels(target, part, 0, fromAxis(y, step.axis), start, part.shape.at(-1)!);
        });
    case 'slice': {
      const [part, start] = [fromAxis(y, step.axis), step.start * sizeOf(y.shape.slice(step.axis + 1))];
      return [copyChannels(target, fromAxis(a, step.axis), start, part, 0, part.shape.at(-1)!)];
    }
    case 'lookup':
      return [lookup(target, a, b, y)];
    case 'matmul': {
      const { epilogue } = step;
      const kept = outputs.length > 1 ? y : undefined;
      const finish = epilogue && {
        product: epilogue.product,
        formula: { expression: epilogue.expression, tensorOf },
        kept,
      };
      return [matmul(target, [a, b], step, outputs.at(-1)!, finish)];
    }
    case 'composite':
    case 'compositeGradient':
      return lowerComposite(target, step, inputs, outputs);
    case 'conv':
      return convolve(target, step.kind, { x: a, filter: b, y, window: step.window, sums: sumsOf(step, tensorOf) });
    case 'convInputGradient':
      return convolve(target, step.kind, { x: y, filter: b, y: a, window: step.window, sums: sumsOf(step, tensorOf) });
    case 'convFilterGradient':
      return convolve(target, step.kind, { x: b, filter: y, y: a, window: step.window });
    case 'moments':
    case 'gradientSums':
      return [reductionTask(target, reductionOf(step, tensorOf))];
    case 'maxPool':
      return [maxPool(target, step.window, a, y)];
    case 'maxPoolGradient':
      return maxPoolGradient(target, step.window, a, b, y);
    case 'averagePool':
      return [averagePool(target, step.window, 'forward', a, y)];
    case 'averagePoolGradient':
      return [averagePool(target, step.window, 'backward', a, y)];
  }
}
