import { type Node, nodesOfKind, type Program, type Value } from '../../graph/program.ts';

/** The piece that writes the state. */
export function lastCluster(program: Program): number {
  return nodesOfKind(program, 'sumReplicas').length;
}

/**
 * Numbers the pieces that XLA compiles a program in. A piece gives its results only when all of it has run, so one ends
 * at each of the replicas' sums: that sum then travels while the next piece computes, and no piece that a sum needs
 * waits for a later sum. A program without any is one piece.
 */
export function clustersOf(program: Program): Map<Node, number> {
  const sums: Node[] = nodesOfKind(program, 'sumReplicas');
  const firstNeed = new Map<Value, number>();
  const earliest = (values: readonly Value[], cluster: number): number =>
    Math.min(cluster, ...values.map((value) => firstNeed.get(value) ?? cluster));

  const clusters = new Map<Node, number>();
  for (const node of program.nodes.toReversed()) {
    const cluster = earliest(node.outputs, node.kind === 'sumReplicas' ? sums.indexOf(node) : sums.length);
    clusters.set(node, cluster);
    for (const input of node.inputs) firstNeed.set(input, earliest([input], cluster));
  }
  return clusters;
}
