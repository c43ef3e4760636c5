// Rewrites a program's nodes as steps that each pass over memory as few times as they can.

import { add, type Expression, multiply, substitute, subtract, valuesIn } from './expression.ts';
import type { Node, NodeOf, Value } from './program.ts';
import { type Shape, sameShape, sizeOf } from './shape.ts';

type Connected = Pick<Node, 'inputs' | 'outputs' | 'origin'>;

/** It works out `expression` as it goes. Its inputs are the expression's values, and `others`. */
interface Evaluating extends Connected {
  readonly expression: Expression;
  readonly others: readonly Value[];
}

export type Step =
  | Exclude<Node, NodeOf<'batchNorm' | 'batchNormGradient' | 'reduce' | 'map'>>
  | (Evaluating & { readonly kind: 'map' })
  /** Over the neighbouring `axes`, first to last, of `shape`. */
  | (Evaluating & Pick<NodeOf<'reduce'>, 'kind' | 'reduction'> & { shape: Shape; axes: readonly [number, number] })
  /** x, scale → mean, variance, and the gain by which a deviation is multiplied */
  | (Connected & { readonly kind: 'moments'; readonly epsilon: number })
  /** The expression is dy, and the others x, mean, variance, gain → dscale, dshift, slope, and dy if it was fused in */
  | (Evaluating & { readonly kind: 'gradientSums'; readonly epsilon: number });

/** Storage buffers that a kernel binds besides its expression's values. */
const OTHER_BINDINGS = { map: 1, reduce: 1, gradientSums: 4 };

export function newValue(shape: Shape): Value {
  return { id: -1, shape, type: 'float32' };
}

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

/**
 * Moves a map into the only step that reads it, as far as a kernel's bindings allow. Batch norm's gradient takes in the
 * map that makes its dy even if later steps read that too, and stores it for them. `kept` are read after the steps.
 */
export function fuse(steps: readonly Step[], kept: ReadonlySet<Value>, mostBindings: number): Step[] {
  const readers = new Map<Value, Set<Step>>();
  for (const step of steps) {
    for (const input of step.inputs) readers.set(input, (readers.get(input) ?? new Set<Step>()).add(step));
  }
  const fused = new Set<Step>();
  const maps = new Map<Value, Extract<Step, { kind: 'map' }>>();
  for (const original of steps) {
    let step = original;
    for (const input of 'expression' in original ? valuesIn(original.expression) : []) {
      const [source, [firstReader, ...laterReaders]] = [maps.get(input), readers.get(input)!];
      if (!source || !('expression' in step) || firstReader !== original || step.others.includes(input)) continue;
      const isStored = laterReaders.length > 0 || kept.has(input);
      if (!sameShape(input.shape, shapeWalked(step)) || (isStored && step.kind !== 'gradientSums')) continue;
      const expression = substitute(step.expression, (value) => (value === input ? source.expression : value));
      if (valuesIn(expression).length + OTHER_BINDINGS[step.kind] > mostBindings) continue;
      step = { ...step, ...reading(expression, step.others), outputs: [...step.outputs, ...(isStored ? [input] : [])] };
      fused.delete(source);
    }
    if (step.kind === 'map') maps.set(step.outputs[0]!, step);
    fused.add(step);
  }
  return [...fused];
}
