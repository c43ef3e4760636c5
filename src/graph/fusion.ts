// Rewrites a program's nodes as steps that each pass over memory as few times as they can.

import {
  add,
  type Expression,
  multiply,
  type Operator,
  operatorsIn,
  substitute,
  subtract,
  valuesIn,
} from './expression.ts';
import { type Node, type NodeOf, newValue, type Value } from './program.ts';
import { type Shape, sameShape, sizeOf } from './shape.ts';

type Connected = Pick<Node, 'inputs' | 'outputs' | 'origin'>;

/** It works out `expression` as it goes. Its inputs are the expression's values, and `others`. */
interface Evaluating extends Connected {
  readonly expression: Expression;
  readonly others: readonly Value[];
}

/** What a kernel makes of its `product` before it stores it. */
export interface Epilogue {
  readonly product: Value;
  readonly expression: Expression;
}

/**
 * With an epilogue, its two factors are followed by the other values of that expression. The last output is the
 * expression's, and the product comes before it only if later steps read that too.
 */
export type ProductStep = NodeOf<'matmul' | 'conv' | 'convInputGradient'> & { readonly epilogue?: Epilogue };

export type Step =
  | Exclude<Node, NodeOf<'batchNorm' | 'batchNormGradient' | 'reduce' | 'map' | ProductStep['kind']>>
  | ProductStep
  | (Evaluating & { readonly kind: 'map' })
  /** Over the neighbouring `axes`, first to last, of `shape`. */
  | (Evaluating & Pick<NodeOf<'reduce'>, 'kind' | 'reduction'> & { shape: Shape; axes: readonly [number, number] })
  /** x, scale → mean, variance, and the gain by which a deviation is multiplied */
  | (Connected & { readonly kind: 'moments'; readonly epsilon: number })
  /** The expression is dy, and the others x, mean, variance, gain → dscale, dshift, slope, and dy if it was fused in */
  | (Evaluating & { readonly kind: 'gradientSums'; readonly epsilon: number });

/** Storage buffers that a kernel binds besides its expression's values. */
const OTHER_BINDINGS = { map: 1, reduce: 1, gradientSums: 4, product: 4 };

function reading(expression: Expression, others: readonly Value[] = []): Omit<Evaluating, 'outputs' | 'origin'> {
  return { expression, others, inputs: [...valuesIn(expression), ...others] };
}

export function mapStep(expression: Expression, output: Value, origin: string): Step {
  return { kind: 'map', ...reading(expression), outputs: [output], origin };
}

/** One step for each run of neighbouring axes. */
function reductionSteps({ reduction, axes, inputs, outputs, origin }: NodeOf<'reduce'>): Step[] {
  const firsts = axes.filter((axis) => !axes.includes(axis - 1));
  let x = inputs[0]!;
  return firsts.map((first, index) => {
    let last = first;
    while (axes.includes(last + 1)) last++;
    const source = x;
    const shape = source.shape.map((length, axis) => (axis >= first && axis <= last ? 1 : length));
    x = index === firsts.length - 1 ? outputs[0]! : newValue(shape);
    return {
      kind: 'reduce',
      reduction,
      shape: source.shape,
      axes: [first, last],
      ...reading(source),
      outputs: [x],
      origin,
    };
  });
}

/** Batch norm becomes a reduction and an expression, in each direction. Its neighbours then fuse with those. */
export function toSteps(nodes: readonly Node[]): Step[] {
  const gains = new Map<Value, Value>();
  return nodes.flatMap((node): Step[] => {
    const { origin } = node;
    switch (node.kind) {
      case 'map':
        return [mapStep(node.expression, node.outputs[0]!, origin)];
      case 'reduce':
        return reductionSteps(node);
      case 'batchNorm': {
        const [x, scale, shift] = node.inputs as [Value, Value, Value];
        const [y, mean, variance] = node.outputs as [Value, Value, Value];
        const gain = newValue(scale.shape);
        gains.set(mean, gain);
        return [
          { kind: 'moments', epsilon: node.epsilon, inputs: [x, scale], outputs: [mean, variance, gain], origin },
          mapStep(add(multiply(subtract(x, mean), gain), shift), y, origin),
        ];
      }
      case 'batchNormGradient': {
        const [dy, x, , mean, variance] = node.inputs as [Value, Value, Value, Value, Value];
        const [dx, dscale, dshift] = node.outputs as [Value, Value, Value];
        const [gain, slope] = [gains.get(mean)!, newValue(mean.shape)];
        const centred = subtract(dy, multiply(dshift, sizeOf(mean.shape) / sizeOf(x.shape)));
        const sums = { ...reading(dy, [x, mean, variance, gain]), outputs: [dscale, dshift, slope], origin };
        return [
          { kind: 'gradientSums', epsilon: node.epsilon, ...sums },
          mapStep(subtract(multiply(centred, gain), multiply(subtract(x, mean), slope)), dx, origin),
        ];
      }
      default:
        return [node];
    }
  });
}

function shapeWalked(step: Extract<Step, Evaluating>): Shape {
  return step.kind === 'reduce' ? step.shape : step.kind === 'map' ? step.outputs[0]!.shape : step.others[0]!.shape;
}

export function readersOf(steps: readonly Step[]): Map<Value, Set<Step>> {
  const readers = new Map<Value, Set<Step>>();
  for (const step of steps) {
    for (const input of step.inputs) readers.set(input, (readers.get(input) ?? new Set<Step>()).add(step));
  }
  return readers;
}

type MapStep = Extract<Step, { kind: 'map' }>;

/** The step with `source` worked out within it, if its kernel can do that. */
function takingIn(step: Step, source: MapStep, mostBindings: number): Step | undefined {
  const input = source.outputs[0]!;
  if (!('expression' in step) || step.others.includes(input) || !sameShape(input.shape, shapeWalked(step)))
    return undefined;
  const expression = substitute(step.expression, (value) => (value === input ? source.expression : value));
  if (valuesIn(expression).length + OTHER_BINDINGS[step.kind] > mostBindings) return undefined;
  return { ...step, ...reading(expression, step.others) };
}

const AFFINE: readonly Operator[] = ['add', 'subtract', 'multiply'];

/**
 * Works a bias or a normalisation out again in each step that reads it: that moves no more memory than reading its
 * result would. So an activation whose gradient needs its input, as GELU's and SiLU's do, has nothing more stored.
 */
export function recompute(steps: readonly Step[], kept: ReadonlySet<Value>, mostBindings: number): Step[] {
  const readers = readersOf(steps);
  const latest = new Map<Step, Step>();
  return steps.flatMap((original) => {
    const step = latest.get(original) ?? original;
    const output = step.outputs[0]!;
    const users = [...(readers.get(output) ?? [])];
    if (step.kind !== 'map' || kept.has(output) || users.length < 2) return [step];
    const whole = step.inputs.filter(({ shape }) => sizeOf(shape) === sizeOf(output.shape));
    if (whole.length !== 1 || !operatorsIn(step.expression).every((each) => AFFINE.includes(each))) return [step];
    const changed = users.map((user) => takingIn(latest.get(user) ?? user, step, mostBindings));
    if (changed.includes(undefined)) return [step];
    for (const [index, user] of users.entries()) latest.set(user, changed[index]!);
    return [];
  });
}

/**
 * Moves a map into the only step that reads it, as far as a kernel's bindings allow. Batch norm's gradient takes in the
 * map that makes its dy even if later steps read that too, and stores it for them. `kept` are read after the steps.
 */
export function fuse(steps: readonly Step[], kept: ReadonlySet<Value>, mostBindings: number): Step[] {
  const readers = readersOf(steps);
  const fused = new Set<Step>();
  const maps = new Map<Value, MapStep>();
  for (const original of steps) {
    let step = original;
    for (const input of 'expression' in original ? valuesIn(original.expression) : []) {
      const [source, [firstReader, ...laterReaders]] = [maps.get(input), readers.get(input)!];
      const isStored = laterReaders.length > 0 || kept.has(input);
      if (!source || firstReader !== original || (isStored && step.kind !== 'gradientSums')) continue;
      const joined = takingIn(step, source, mostBindings);
      if (!joined) continue;
      step = { ...joined, outputs: [...step.outputs, ...(isStored ? [input] : [])] };
      fused.delete(source);
    }
    if (step.kind === 'map') maps.set(step.outputs[0]!, step);
    fused.add(step);
  }
  return [...fused];
}

/** Makes a map the epilogue of the latest product that it is the first to read: its bias, activation and residual. */
export function attachEpilogues(
  steps: readonly Step[],
  kept: ReadonlySet<Value>,
  mostBindings: number,
  takesEpilogue: (step: Step) => step is ProductStep,
): Step[] {
  const readers = readersOf(steps);
  const fused = new Set<Step>();
  const unread = new Map<Value, ProductStep>();
  for (const step of steps) {
    const y = step.outputs[0]!;
    const fits = step.kind === 'map' && step.inputs.length + OTHER_BINDINGS.product - 1 <= mostBindings;
    const [product, source] =
      (fits && [...unread].findLast(([value]) => step.inputs.includes(value) && sameShape(value.shape, y.shape))) || [];
    for (const input of step.inputs) unread.delete(input);
    if (takesEpilogue(step)) unread.set(y, step);
    if (step.kind !== 'map' || !product || !source) fused.add(step);
    else {
      const isStored = readers.get(product)!.size > 1 || kept.has(product);
      fused.delete(source);
      fused.add({
        ...source,
        inputs: [...source.inputs, ...step.inputs.filter((input) => input !== product)],
        outputs: isStored ? [product, y] : [y],
        epilogue: { product, expression: step.expression },
      });
    }
  }
  return [...fused];
}
