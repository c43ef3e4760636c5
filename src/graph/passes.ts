import type { Program } from './program.ts';

/** Drops the nodes that no output and no write depends on. */
export function removeUnused(program: Program): Program {
  const needed = new Set([...Object.values(program.outputs), ...Object.values(program.writes)]);
  const kept = program.nodes.toReversed().filter((node) => {
    if (!node.outputs.some((output) => needed.has(output))) return false;
    for (const input of node.inputs) needed.add(input);
    return true;
  });
  return { ...program, nodes: kept.reverse() };
}
