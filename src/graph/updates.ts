// Takes a program's writes, with the element-wise work that only they need, out of its steps. They then run last, in
// place, and many tensors at a time.

import { mapValues } from '../util/records.ts';
import { expandComposites, type Supplied } from './expand.ts';
import { detach, type Expression, substitute, valuesIn } from './expression.ts';
import { attachEpilogues, fuse, mapStep, type ProductStep, recompute, type Step, toSteps } from './fusion.ts';
import { neededNodes } from './passes.ts';
import { newValue, type Program, type Value } from './program.ts';
import { sizeOf } from './shape.ts';

/** By state tensor. Each expression reads only float32 values of that tensor's size, and scalars. */
type Update = Readonly<Record<string, Expression>>;

export interface Separated {
  readonly steps: readonly Step[];
  /** No update reads a tensor that another writes. */
  readonly updates: readonly Update[];
  /** None is a state tensor or an input. */
  readonly outputs: Readonly<Record<string, Value>>;
}

/** The maps that nothing but writes depends on, and that need no broadcasting but of scalars. */
function deferrable(steps: readonly Step[], outputs: readonly Value[]): Map<Value, Expression> {
  const needed = new Set(outputs);
  const deferred = new Map<Value, Expression>();
  for (const step of steps.toReversed()) {
    const output = step.outputs[0]!;
    const isWhole = ({ shape }: Value): boolean => sizeOf(shape) === sizeOf(output.shape);
    const isFlat = step.inputs.every(
      (input) => input.type === 'float32' && (isWhole(input) || sizeOf(input.shape) === 1),
    );
    if (step.kind === 'map' && isFlat && !needed.has(output)) deferred.set(output, step.expression);
    for (const input of step.inputs) if (!deferred.has(output) || !isWhole(input)) needed.add(input);
  }
  return deferred;
}

function separateUpdates(program: Program): Separated {
  const all = neededNodes(toSteps(program.nodes), [
    ...Object.values(program.outputs),
    ...Object.values(program.writes),
  ]);
  const deferred = deferrable(all, Object.values(program.outputs));
  const steps = all.filter((step) => !deferred.has(step.outputs[0]!));

  const sources = new Map<Value, Step>();
  for (const step of steps)
    sources.set(step.outputs[0]!, step.kind === 'reshape' ? (sources.get(step.inputs[0]!) ?? step) : step);
  const writtenName = (value: Value): string | undefined => {
    const source = sources.get(value);
    return source?.kind === 'state' && source.name in program.writes ? source.name : undefined;
  };
  const copies = new Map<Value, Value>();
  const copyOf = (value: Value): Value => {
    if (!copies.has(value)) {
      copies.set(value, newValue(value.shape));
      steps.push(mapStep(detach(value), copies.get(value)!, sources.get(value)!.origin));
    }
    return copies.get(value)!;
  };

  const updates = new Map(Object.keys(program.writes).map((name): [string, Record<string, Expression>] => [name, {}]));
  const expanded = new Map<Value, Expression>();
  const expand = (value: Value): Expression => {
    const expression = deferred.get(value);
    if (expression === undefined) return value;
    // A scalar of the state is read by the threads of many tensors, while another thread replaces it.
    const isShared = (input: Value): boolean => sizeOf(input.shape) < sizeOf(value.shape) && !!writtenName(input);
    if (!expanded.has(value)) {
      expanded.set(
        value,
        substitute(expression, (input) => (isShared(input) ? copyOf(input) : expand(input))),
      );
    }
    return expanded.get(value)!;
  };
  for (const [name, value] of Object.entries(program.writes)) {
    const update = updates.get(name)!;
    update[name] = expand(value);
    for (const other of valuesIn(update[name]).map(writtenName)) {
      const joined = other === undefined ? update : updates.get(other)!;
      if (joined === update) continue;
      Object.assign(update, joined);
      for (const [member, its] of updates) if (its === joined) updates.set(member, update);
    }
  }

  const isSource = (value: Value): boolean => ['state', 'input'].includes(sources.get(value)?.kind ?? '');
  const outputs = mapValues(program.outputs, (value) => (isSource(value) ? copyOf(value) : value));
  return { steps, updates: [...new Set(updates.values())], outputs };
}

/** The values that the updates read. */
export function operandsOf(updates: readonly Update[]): Value[] {
  return updates.flatMap((update) => Object.values(update).flatMap(valuesIn));
}

/** What a back end's kernels can do. */
export interface Abilities {
  readonly supplied: Supplied;
  /** The tensors that one kernel can take. */
  readonly mostBindings: number;
  takesEpilogue(step: Step): step is ProductStep;
}

/** A program in the fewest passes over memory, for a back end whose kernels evaluate expressions. */
export function fuseProgram(program: Program, { supplied, mostBindings, takesEpilogue }: Abilities): Separated {
  const { steps, updates, outputs } = separateUpdates(expandComposites(program, supplied));
  const kept = new Set([...operandsOf(updates), ...Object.values(outputs)]);
  const fused = fuse(recompute(steps, kept, mostBindings), kept, mostBindings);
  return { steps: attachEpilogues(fused, kept, mostBindings, takesEpilogue), updates, outputs };
}
