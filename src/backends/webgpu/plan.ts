// From programs to dispatches and memory. It needs no device, only the device's limits.

import type { Step } from '../../graph/fusion.ts';
import { activationsIn } from '../../graph/precision.ts';
import type { Program, ProgramSet, Value } from '../../graph/program.ts';
import { fuseProgram, operandsOf } from '../../graph/updates.ts';
import { mapValues } from '../../util/records.ts';
import { type Allocation, type Lifetime, shareBuffers } from '../allocation.ts';
import { updateState } from './kernels/many-tensors.ts';
import { type Need, requireTensorsFit } from './limits.ts';
import { abilitiesOf, lowerStep } from './lower.ts';
import { Banks } from './memory.ts';
import type { Dispatch, Target, Task } from './shader.ts';
import { attachSums } from './sums.ts';
import { constantTensor, createTensor, type Tensor } from './tensor.ts';

interface ProgramPlan {
  readonly inputs: Readonly<Record<string, Tensor>>;
  readonly dispatches: readonly Dispatch[];
  readonly outputs: Readonly<Record<string, Tensor>>;
}

/** Every allocation in it has its place within one of `buffers`. */
export interface Plan {
  readonly state: Readonly<Record<string, Tensor>>;
  readonly programs: Readonly<Record<string, ProgramPlan>>;
  readonly constants: readonly Allocation[];
  readonly buffers: readonly Allocation[];
  /** The buffers that grow with the batch. */
  readonly growing: ReadonlySet<Allocation>;
}

export type Chooser = (task: Task, program: string) => string;

/** `values`, and those that they are reshaped from. */
function withSources(steps: readonly Step[], values: readonly Value[]): Set<Value> {
  const all = new Set(values);
  for (const { kind, inputs, outputs } of steps.toReversed()) {
    if (kind === 'reshape' && all.has(outputs[0]!)) all.add(inputs[0]!);
  }
  return all;
}

class Planner {
  private readonly banks: Record<'state' | 'inputs' | 'constants' | 'staged', Banks>;
  private readonly state: Record<string, Tensor>;
  private readonly needs: Need[] = [];
  private readonly constants = new Set<Allocation>();
  private readonly limit: number;

  constructor(
    private readonly set: ProgramSet,
    private readonly target: Target,
    private readonly choose: Chooser,
  ) {
    this.limit = Math.min(target.limits.maxStorageBufferBindingSize, target.limits.maxBufferSize);
    const banks = (): Banks => new Banks(this.limit);
    this.banks = { state: banks(), inputs: banks(), constants: banks(), staged: banks() };
    this.state = mapValues(set.state, (shape, name) => this.needing(createTensor(shape), name));
    // In the order of the writes, a parameter lies beside its optimizer's tensors, and so nearly always in their bank.
    const written = Object.values(set.programs).flatMap(({ writes }) => Object.keys(writes));
    for (const name of new Set([...written, ...Object.keys(set.state)]))
      this.banks.state.place(this.state[name]!.allocation);
  }

  plan(): Plan {
    const programs = mapValues(this.set.programs, (program, name) => this.planProgram(program, name));
    requireTensorsFit(this.set, this.needs, this.limit);

    const lifetimes = new Map<Allocation, Lifetime>();
    const wholeBanks = Object.values(this.banks).flatMap((banks) => banks.all);
    const uses = Object.values(programs).flatMap(({ dispatches, outputs }) => [
      ...dispatches.map(({ bindings }) => bindings.map(({ tensor }) => tensor)),
      Object.values(outputs),
    ]);
    for (const [moment, tensors] of uses.entries()) {
      for (const { allocation } of tensors) {
        if (allocation.contents) this.placeConstant(allocation);
        else if (!allocation.within && !wholeBanks.includes(allocation)) {
          lifetimes.set(allocation, [lifetimes.get(allocation)?.[0] ?? moment, moment]);
        }
      }
    }
    const temporaries = shareBuffers(lifetimes);
    return {
      state: this.state,
      programs,
      constants: [...this.constants],
      buffers: [...Object.values(this.banks).flatMap((banks) => banks.all), ...temporaries],
      growing: new Set([...this.banks.inputs.all, ...temporaries]),
    };
  }

  private build(task: Task, program: string): Dispatch[] {
    return task.build(this.choose({ ...task, key: `${task.key} ${this.set.precision}` }, program));
  }

  private placeConstant(allocation: Allocation): void {
    if (!this.constants.has(allocation)) this.banks.constants.place(allocation);
    this.constants.add(allocation);
  }

  private needing(tensor: Tensor, origin: string): Tensor {
    this.needs.push({ shape: tensor.shape, bytes: tensor.allocation.bytes, origin });
    return tensor;
  }

  private planProgram(program: Program, name: string): ProgramPlan {
    const { target, banks } = this;
    const { steps, updates, outputs } = fuseProgram(program, abilitiesOf(target));
    const checked = steps.flatMap(({ kind, inputs }) => (kind === 'anyNonFinite' ? inputs : []));
    const staged = withSources(steps, [...operandsOf(updates), ...checked]);
    const exact = withSources(steps, [...staged, ...Object.values(outputs)]);
    const halved = this.set.precision === 'mixed' ? activationsIn(steps) : new Set<Value>();

    banks.inputs.rewind();
    banks.staged.rewind();
    const tensors = new Map<Value, Tensor>();
    const tensorOf = (value: Value): Tensor => tensors.get(value)!;
    const inputs: Record<string, Tensor> = {};
    const dispatches: Dispatch[] = [];
    for (const step of attachSums(target, steps, exact)) {
      const first = step.outputs[0]!;
      if (step.kind === 'state') tensors.set(first, this.state[step.name]!);
      else if (step.kind === 'reshape') tensors.set(first, { ...tensorOf(step.inputs[0]!), shape: first.shape });
      else if (step.kind === 'constant') {
        tensors.set(first, constantTensor(Float32Array.from(step.values)));
        this.placeConstant(tensorOf(first).allocation);
      } else if (step.kind === 'input') {
        inputs[step.name] = this.needing(createTensor(first.shape, first.type), step.origin);
        tensors.set(first, inputs[step.name]!);
        banks.inputs.place(tensorOf(first).allocation);
      } else {
        const readBanks = step.inputs.flatMap((input) => tensorOf(input).allocation.within?.bank ?? []);
        for (const output of step.outputs) {
          const type = halved.has(output) && !exact.has(output) ? 'float16' : 'float32';
          tensors.set(output, createTensor(output.shape, type));
          if (staged.has(output)) banks.staged.place(tensorOf(output).allocation, readBanks);
        }
        for (const work of lowerStep(target, step, tensorOf)) {
          for (const dispatch of 'variants' in work ? this.build(work, name) : [work]) {
            for (const { tensor, isWritten } of dispatch.bindings) if (isWritten) this.needing(tensor, step.origin);
            dispatches.push(dispatch);
          }
        }
      }
    }
    const assignments = updates.map((update) =>
      Object.entries(update).map(([written, expression]) => ({ state: this.state[written]!, expression })),
    );
    dispatches.push(...updateState(target, assignments, tensorOf));
    return { inputs, dispatches, outputs: mapValues(outputs, tensorOf) };
  }
}

/** Refuses a set with a tensor beyond the target's limits. Each task gets its likeliest variant unless `choose` says. */
export function planSet(set: ProgramSet, target: Target, choose: Chooser = ({ variants }) => variants[0]!): Plan {
  return new Planner(set, target, choose).plan();
}
