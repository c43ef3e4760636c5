// From programs to calls of the kernels, and the memory that they work in.

import type { Step } from '../../graph/fusion.ts';
import type { Program, ProgramSet, Value } from '../../graph/program.ts';
import { type Shape, sizeOf } from '../../graph/shape.ts';
import { fuseProgram } from '../../graph/updates.ts';
import { mapValues } from '../../util/records.ts';
import { type Allocation, type Lifetime, shareBuffers } from '../allocation.ts';
import type { KernelCall } from '../cpu/kernel.ts';
import { isNative, kernelCall, NATIVE_ABILITIES, type NativeStep, updateCall } from '../cpu/steps.ts';

/** One that has no kernel, and more to do than to name a tensor. */
export type PlainStep = Exclude<Step, NativeStep | { kind: 'state' | 'reshape' }>;

export type Work = {
  readonly inputs: readonly Allocation[];
  readonly outputs: readonly Allocation[];
  /** Its place in a profile. */
  readonly timer: number;
} & ({ readonly call: KernelCall<Allocation> } | { readonly step: PlainStep });

export interface ProgramPlan {
  readonly work: readonly Work[];
  readonly outputs: Readonly<Record<string, Allocation>>;
}

/** Every allocation in it is one of `buffers`, or lies within one. Each holds float32. */
export interface Plan {
  readonly state: Readonly<Record<string, Allocation>>;
  readonly programs: Readonly<Record<string, ProgramPlan>>;
  readonly buffers: readonly Allocation[];
}

const allocationFor = (shape: Shape): Allocation => ({ bytes: 4 * sizeOf(shape) });

function planProgram(program: Program, state: Plan['state']): ProgramPlan {
  const { steps, updates, outputs } = fuseProgram(program, NATIVE_ABILITIES);
  const allocations = new Map<Value, Allocation>();
  const of = (value: Value): Allocation => allocations.get(value)!;
  const work: Work[] = [];
  for (const [timer, step] of steps.entries()) {
    if (step.kind === 'state') allocations.set(step.outputs[0]!, state[step.name]!);
    else if (step.kind === 'reshape') allocations.set(step.outputs[0]!, of(step.inputs[0]!));
    else {
      for (const output of step.outputs) allocations.set(output, allocationFor(output.shape));
      const call = isNative(step) && kernelCall(step, of);
      const what = call ? { call, inputs: call.inputs } : { step: step as PlainStep, inputs: step.inputs.map(of) };
      work.push({ ...what, outputs: step.outputs.map(of), timer });
    }
  }
  for (const update of updates) {
    const names = Object.keys(update);
    const written = names.map((name) => state[name]!);
    const call = updateCall(Object.values(update), program.writes[names[0]!]!.shape, written, of);
    work.push({ call, inputs: call.inputs, outputs: [allocationFor([])], timer: steps.length });
  }
  return { work, outputs: mapValues(outputs, of) };
}

/** No two programs run at once, so they share their temporaries' buffers. */
function placeTemporaries(programs: readonly ProgramPlan[], lasting: ReadonlySet<Allocation>): Allocation[] {
  const moments = programs.flatMap(({ work, outputs }) => [...work, { inputs: Object.values(outputs), outputs: [] }]);
  const lifetimes = new Map<Allocation, Lifetime>();
  for (const [moment, { inputs, outputs }] of moments.entries()) {
    for (const each of [...inputs, ...outputs])
      if (!lasting.has(each)) lifetimes.set(each, [lifetimes.get(each)?.[0] ?? moment, moment]);
  }
  // A result that overwrites a spent input finds it in the cache.
  const heirs = new Map<Allocation, Allocation>();
  for (const [moment, each] of moments.entries()) {
    if (!('call' in each)) continue;
    const { inputs, spent = [] } = each.call;
    const taken = spent
      .filter((place) => inputs.filter((input) => input === inputs[place]).length === 1)
      .map((place) => heirs.get(inputs[place]!) ?? inputs[place]!)
      .find((input) => lifetimes.get(input)?.[1] === moment);
    if (!taken) continue;
    const result = each.outputs.at(-1)!;
    lifetimes.get(taken)![1] = lifetimes.get(result)![1];
    lifetimes.delete(result);
    heirs.set(result, taken);
  }
  const buffers = shareBuffers(lifetimes);
  for (const [heir, { within }] of heirs) heir.within = within;
  return buffers;
}

export function planInWasm(set: ProgramSet): Plan {
  const state = mapValues(set.state, allocationFor);
  const programs = mapValues(set.programs, (program) => planProgram(program, state));
  const lasting = Object.values(state);
  return { state, programs, buffers: [...lasting, ...placeTemporaries(Object.values(programs), new Set(lasting))] };
}
