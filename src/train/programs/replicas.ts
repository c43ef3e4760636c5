// What a program needs for several replicas to share its batch. For one replica, none of this changes anything.

import type { ProgramBuilder } from '../../graph/builder.ts';
import { divide } from '../../graph/expression.ts';
import { nodesOfKind, type Program, type Value } from '../../graph/program.ts';
import { sizeOf } from '../../graph/shape.ts';
import { isParameter, type NamedTensor } from '../../models/layer.ts';
import type { Scores } from './loss.ts';

export interface Replicated {
  /** The devices that share each batch, which must be a multiple of this. By default 1. */
  readonly replicas?: number;
}

/** 16 MiB: enough to use the links well, while most of a model's gradients still travel during the backward pass. */
const BUCKET_SIZE = 2 ** 22;

/** The smallest batch that holds `count` samples and that the replicas can share. */
export function paddedBatch({ replicas = 1 }: Replicated, count: number): number {
  return Math.ceil(count / replicas) * replicas;
}

export function batchPerReplica({ replicas = 1 }: Replicated, batch: number): number {
  if (batch % replicas !== 0) throw new Error(`${replicas} replicas cannot share a batch of ${batch}`);
  return batch / replicas;
}

/** In the order in which the program makes the values. One that is larger than a bucket has its own. */
function inBuckets(values: readonly Value[]): Value[][] {
  const buckets: Value[][] = [];
  let room = 0;
  for (const value of [...new Set(values)].sort((a, b) => a.id - b.id)) {
    if (sizeOf(value.shape) > room) {
      buckets.push([]);
      room = BUCKET_SIZE;
    }
    buckets.at(-1)!.push(value);
    room -= sizeOf(value.shape);
  }
  return buckets;
}

/** Each replica's gradients are already scaled by the whole batch's count, so their sum is the mean. */
export function sumGradients(builder: ProgramBuilder, { replicas = 1 }: Replicated, gradients: Value[]): Value[] {
  if (replicas === 1) return gradients;
  builder.origin = 'gradients';
  const sums = new Map(
    inBuckets(gradients).flatMap((bucket) => builder.sumReplicas(bucket).map((sum, index) => [bucket[index]!, sum])),
  );
  return gradients.map((gradient) => sums.get(gradient)!);
}

/** Replaces the running statistics that the forward pass has written with their means over the replicas. */
export function averageStatistics(
  builder: ProgramBuilder,
  { replicas = 1 }: Replicated,
  tensors: readonly NamedTensor[],
): void {
  const names = tensors
    .filter((tensor) => !isParameter(tensor) && builder.written(tensor.name))
    .map(({ name }) => name);
  if (replicas === 1 || names.length === 0) return;
  builder.origin = 'statistics';
  const sums = builder.sumReplicas(names.map((name) => builder.written(name)!));
  for (const [index, name] of names.entries()) builder.write(name, divide(sums[index]!, replicas));
}

/** For a program whose inputs and outputs are all either scalars or one row for each sample. */
export function replicate(program: Program, { replicas = 1 }: Replicated, scores: Scores): Program {
  if (replicas === 1) return program;
  const inputs = nodesOfKind(program, 'input').map(({ name, outputs: [value] }) => [name, value!] as const);
  const perSample = (values: readonly (readonly [string, Value])[]): string[] =>
    values.filter(([, { shape }]) => shape.length > 0).map(([name]) => name);
  const joined = perSample(Object.entries(program.outputs));
  return {
    ...program,
    replication: { count: replicas, divided: perSample(inputs), joined, summed: Object.keys(scores) },
  };
}
