import type { Node, Program, Value } from './program.ts';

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
  const results = [...Object.values(program.outputs), ...Object.values(program.writes)];
  return { ...program, nodes: neededNodes(program.nodes, results) };
}
