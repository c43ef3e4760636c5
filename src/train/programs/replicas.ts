// What a program needs for several replicas, in one rank or many, to share its batch. For one, it changes nothing.

import type { ProgramBuilder } from '../../graph/builder.ts';
import { divide } from '../../graph/expression.ts';
import { nodesOfKind, type Program, type Value } from '../../graph/program.ts';
import { sizeOf } from '../../graph/shape.ts';
import { isParameter, type NamedTensor } from '../../models/layer.ts';

export interface Replicated {
  /** The devices that share each batch, which must be a multiple of this. By default 1. */
  readonly replicas?: number;
  /** The ranks, each with that many replicas, that the back end's sums reach. By default 1. */
  readonly linkedRanks?: number;
}

/** 16 MiB: enough to use the links well, while most of a model's gradients still travel during the backward pass. */
const BUCKET_SIZE = 2 ** 22;
/** Nothing is left to hide the last bucket behind, so it is small, and those before it are each four times larger. */
const LAST_BUCKET_SIZE = 2 ** 18;

/** The replicas that a sum is over. */
export function sharers({ replicas = 1, linkedRanks = 1 }: Replicated): number {
  return replicas * linkedRanks;
}

/** The smallest batch that holds `count` samples and that the replicas can share. */
export function paddedBatch({ replicas = 1 }: Replicated, count: number): number {
  return Math.ceil(count / replicas) * replicas;
}

export function batchPerReplica({ replicas = 1 }: Replicated, batch: number): number {
  if (batch % replicas !== 0) throw new Error(`${replicas} replicas cannot share a batch of ${batch}`);
  return batch / replicas;
}

/** The places of `values`, in the order in which the program makes them. One that is larger than a bucket has its own. */
function inBuckets(values: readonly Value[]): number[][] {
  const buckets: number[][] = [];
  let room = 0;
  for (const place of [...values.keys()].sort((a, b) => values[b]!.id - values[a]!.id)) {
    const size = sizeOf(values[place]!.shape);
    if (size > room) {
      room = Math.min(BUCKET_SIZE, LAST_BUCKET_SIZE * 4 ** buckets.length);
      buckets.unshift([]);
    }
    buckets[0]!.unshift(place);
    room -= size;
  }
  return buckets;
}

/**
 * Sums `terms`, which are the gradients or follow from them one by one. Each replica's are already scaled by the whole
 * batch's count, so their sum is the mean.
 */
export function sumGradients(builder: ProgramBuilder, gradients: readonly Value[], terms = gradients): Value[] {
  builder.origin = 'gradients';
  const sums: Value[] = [];
  for (const bucket of inBuckets(gradients)) {
    const own = bucket.map((place) => terms[place]!);
    for (const [index, sum] of builder.sumReplicas(own, true).entries()) sums[bucket[index]!] = sum;
  }
  return sums;
}

/** Replaces the running statistics that the forward pass has written with their means over the replicas. */
export function averageStatistics(builder: ProgramBuilder, spec: Replicated, tensors: readonly NamedTensor[]): void {
  const names = tensors
    .filter((tensor) => !isParameter(tensor) && builder.written(tensor.name))
    .map(({ name }) => name);
  if (names.length === 0) return;
  builder.origin = 'statistics';
  const sums = builder.sumReplicas(names.map((name) => builder.written(name)!));
  for (const [index, name] of names.entries()) builder.write(name, divide(sums[index]!, sharers(spec)));
}

/** For a program whose inputs and outputs are all either scalars or one row for each sample. */
export function replicate(
  program: Program,
  { replicas = 1 }: Replicated,
  scores?: Readonly<Record<string, Value>>,
): Program {
  if (replicas === 1) return program;
  const inputs = nodesOfKind(program, 'input').map(({ name, outputs: [value] }) => [name, value!] as const);
  const perSample = (values: readonly (readonly [string, Value])[]): string[] =>
    values.filter(([, { shape }]) => shape.length > 0).map(([name]) => name);
  const joined = perSample(Object.entries(program.outputs));
  return {
    ...program,
    replication: { count: replicas, divided: perSample(inputs), joined, summed: Object.keys(scores ?? {}) },
  };
}
