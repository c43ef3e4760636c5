// Where replicas meet. Each has a writer of its own, and tensors are listed by replica.

import type { Replication } from '../../graph/program.ts';
import { attribute, CPU, type GraphWriter } from './graph-def.ts';

/** With several replicas, a name begins with its replica's, which keeps it apart from the others'. */
export function enterScope(graphs: readonly GraphWriter[], scope: string): void {
  for (const [replica, graph] of graphs.entries())
    graph.scope = graphs.length > 1 ? `replica${replica}/${scope}` : scope;
}

function onHost(graph: GraphWriter, op: string, tensors: readonly string[], ...others: string[]): string {
  const attributes = { T: attribute.type('float32'), N: attribute.integer(tensors.length) };
  return graph.node(op, [...tensors, ...others], attributes, CPU);
}

/**
 * NCCL's nodes find each other by `shared_name`, and each waits until all have begun, so a fetch that needs one must
 * need them all. TensorFlow launches every exchange on all cards in one order, whichever is ready first.
 */
export function allReduce(graphs: readonly GraphWriter[], tensors: readonly string[]): string[] {
  const first = graphs[0]!;
  // One node for all: several might add in different orders.
  if (first.isCpu) return Array(graphs.length).fill(onHost(first, 'AddN', tensors));
  const attributes = {
    reduction: attribute.text('sum'),
    num_devices: attribute.integer(graphs.length),
    shared_name: attribute.text(tensors[0]!),
  };
  return graphs.map((graph, replica) => graph.float('NcclAllReduce', [tensors[replica]!], attributes));
}

/** The whole batch's output. Outputs go to the host anyway, so they meet there, and evaluation needs no NCCL. */
export function mergeOutput(
  graphs: readonly GraphWriter[],
  name: string,
  replication: Replication | undefined,
  tensorOn: (replica: number) => string,
): string {
  const first = graphs[0]!;
  const all = (): string[] => graphs.map((_, replica) => tensorOn(replica));
  if (replication?.summed.includes(name)) return onHost(first, 'AddN', all());
  if (replication?.joined.includes(name))
    return onHost(first, 'ConcatV2', all(), first.constant('int32', [0], [], CPU));
  return tensorOn(0);
}
