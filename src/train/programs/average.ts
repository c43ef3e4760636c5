// An exponential moving average of all that trains, running statistics too. It is timm's ModelEmaV3, with its warm-up.

import type { Tensors } from '../../backends/backend.ts';
import { keptScores, type LogRow } from '../../checkpoint/progress.ts';
import type { ProgramBuilder } from '../../graph/builder.ts';
import { add, multiply, subtract } from '../../graph/expression.ts';
import type { Program } from '../../graph/program.ts';
import type { NamedTensor } from '../../models/layer.ts';
import { slotName } from './optimizers.ts';

const WARM_UP_POWER = 2 / 3;

function averageName(tensor: string): string {
  return slotName('average', tensor);
}

/** The input that `moveAverage` takes at a step, counted from 0. The average of a young run forgets sooner. */
export function averageScalars(decay: number, step: number): { averaging: number } {
  return { averaging: Math.max(1 - decay, (1 + step) ** -WARM_UP_POWER) };
}

/** Moves the averages toward what the program leaves in the state. */
export function moveAverage(builder: ProgramBuilder, tensors: readonly NamedTensor[]): void {
  const share = builder.input('averaging', []);
  for (const { name, shape } of tensors) {
    builder.origin = name;
    const average = builder.state(averageName(name), shape);
    const latest = builder.written(name) ?? builder.state(name, shape);
    // Float32 could not hold a decay such as 0.99998 well, but it holds the rest.
    builder.write(averageName(name), add(average, multiply(subtract(latest, average), share)));
  }
}

export function firstAverages(state: Tensors, tensors: readonly NamedTensor[]): Tensors {
  return Object.fromEntries(tensors.map(({ name }) => [averageName(name), state[name]!]));
}

/** The state with the averages in place of what they follow. */
export function asAveraged<Tensor>(state: Readonly<Record<string, Tensor>>): Record<string, Tensor> {
  return Object.fromEntries(Object.entries(state).map(([name, own]) => [name, state[averageName(name)] ?? own]));
}

/** Whether an epoch's weights are the average. Without validation nothing speaks against it, and it was asked for. */
export function keepsAverage(row: LogRow): boolean {
  const { top1, isAverage } = keptScores(row);
  return isAverage || top1 === null;
}

/** The same program, reading the averages of these tensors. */
export function onAverage(program: Program, tensors: readonly NamedTensor[]): Program {
  const names = new Set(tensors.map(({ name }) => name));
  const nodes = program.nodes.map((node) =>
    node.kind === 'state' && names.has(node.name) ? { ...node, name: averageName(node.name) } : node,
  );
  return { ...program, nodes };
}
