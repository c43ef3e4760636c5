import { type Node, nodesOfKind, type Program, type Value } from '../../graph/program.ts';

type Connected = Pick<Node, 'inputs' | 'outputs'> & { readonly kind: string };

/** The piece that writes the state. */
export function lastCluster(program: Program): number {
  return nodesOfKind(program, 'sumReplicas').length;
}

/**
 * Numbers the pieces that a program runs in, and that XLA compiles. One ends at each sum, and holds what that sum is the
 * first to need: the sum then travels while the next piece computes. A program without any is one piece. The nodes come
 * in the order to run them in.
 */
export function clustersOf<Each extends Connected>(nodes: readonly Each[]): Map<Each, number> {
  const sums = nodes.filter(({ kind }) => kind === 'sumReplicas');
  const firstNeed = new Map<Value, number>();
  const earliest = (values: readonly Value[], cluster: number): number =>
    Math.min(cluster, ...values.map((value) => firstNeed.get(value) ?? cluster));

  const clusters = nodes.toReversed().map((node): [Each, number] => {
    const cluster = earliest(node.outputs, node.kind === 'sumReplicas' ? sums.indexOf(node) : sums.length);
    for (const input of node.inputs) firstNeed.set(input, earliest([input], cluster));
    return [node, cluster];
  });
  return new Map(clusters.reverse().sort(([, a], [, b]) => a - b));
}
