// Joins each of batch norm's reductions to the convolution whose result it is the first to read.

import { valuesIn } from '../../graph/expression.ts';
import { type ProductStep, readersOf, type Step } from '../../graph/fusion.ts';
import type { Value } from '../../graph/program.ts';
import { sameShape } from '../../graph/shape.ts';
import type { Target } from './shader.ts';

export type SumsStep = Extract<Step, { kind: 'moments' | 'gradientSums' }>;

/** Its inputs and outputs are the convolution's, and then those of `sums`. */
export type SummedStep = Step & { readonly sums?: SumsStep; readonly isStored?: boolean };

/** Whether it is one product, whose rows are the result's pixels in their order. */
function isOneProduct(step: Step): step is ProductStep {
  if (step.kind !== 'conv' && step.kind !== 'convInputGradient') return false;
  const { groups, stride } = step.window;
  const isWhole = step.kind === 'conv' || stride.every((each) => each === 1);
  return groups === 1 && isWhole && step.outputs[0]!.shape.at(-1)! % 4 === 0;
}

/** The maps that the reduction takes a quad at a time. */
function walked(sums: SumsStep): Value[] {
  if (sums.kind === 'moments') return sums.inputs.slice(0, 1);
  const [x] = sums.others;
  return valuesIn(sums.expression).filter((value) => value !== x && sameShape(value.shape, x!.shape));
}

/** The factors, the product and the reduction's parts; and for a gradient, x, its mean and the stored dy. */
function bindingsFor(sums: SumsStep, isStored: boolean): number {
  return 3 + Number(isStored) + (sums.kind === 'moments' ? 0 : valuesIn(sums.expression).length + 2);
}

/** `kept` are read after the steps. A software adapter's tiles are too small to gain. */
export function attachSums(target: Target, steps: readonly Step[], kept: ReadonlySet<Value>): readonly SummedStep[] {
  if (target.isSoftware) return steps;
  const readers = readersOf(steps);
  const joined = new Set<SummedStep>();
  const unread = new Map<Value, ProductStep>();
  for (const step of steps) {
    const sums = step.kind === 'moments' || step.kind === 'gradientSums' ? step : undefined;
    const [product, source] = (sums && [...unread].findLast(([value]) => walked(sums).includes(value))) ?? [];
    for (const input of step.inputs) unread.delete(input);
    if (isOneProduct(step)) unread.set(step.outputs[0]!, step);
    const isStored = !!product && (readers.get(product)!.size > 1 || kept.has(product));
    if (!sums || !source || bindingsFor(sums, isStored) > target.limits.maxStorageBuffersPerShaderStage)
      joined.add(step);
    else {
      const inputs = [...source.inputs, ...sums.inputs.filter((input) => input !== product)];
      joined.delete(source);
      joined.add({ ...source, inputs, outputs: [...source.outputs, ...sums.outputs], sums, isStored });
    }
  }
  return [...joined];
}
