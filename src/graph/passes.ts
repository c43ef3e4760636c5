import { type Node, type Program, resultsOf, type Value } from './program.ts';

/** The nodes that `results` depend on, in their order. */
export function neededNodes<Each extends Pick<Node, 'inputs' | 'outputs'>>(
  nodes: readonly Each[],
  results: readonly Value[],
): Each[] {
  const needed = new Set(results);
  const kept = nodes.toReversed().filter((node) => {
    if (!node.outputs.some((output) => needed.has(output))) return false;
    for (const input of node.inputs) needed.add(input);
    return true;
  });
  return kept.reverse();
}

/** Drops the nodes that no output and no write depends on. */
export function removeUnused(program: Program): Program {
  return { ...program, nodes: neededNodes(program.nodes, resultsOf(program)) };
}
