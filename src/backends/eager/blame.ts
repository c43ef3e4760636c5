// Finds where a program's non-finite results began.

import { operatorsIn } from '../../graph/expression.ts';
import { type Node, type Program, resultsOf, type Value } from '../../graph/program.ts';
import { UserError } from '../../util/errors.ts';
import { option, say } from '../../util/wording.ts';

const IN_WORDS: Partial<Record<Node['kind'], string>> = {
  matmul: 'matrix product',
  conv: 'convolution',
  convInputGradient: "convolution's input gradient",
  convFilterGradient: "convolution's filter gradient",
  batchNorm: 'batch norm',
  batchNormGradient: "batch norm's gradient",
  maxPool: 'max pooling',
  maxPoolGradient: "max pooling's gradient",
  averagePool: 'average pooling',
  averagePoolGradient: "average pooling's gradient",
};

function operationOf(node: Node): string {
  if (node.kind === 'map') return `expression (${operatorsIn(node.expression).join(', ') || 'a number'})`;
  return node.kind === 'reduce' ? node.reduction : (IN_WORDS[node.kind] ?? node.kind);
}

function messageFor(node: Node): string {
  if (node.kind === 'input') return `The input ${node.name} holds a value that is not finite.`;
  if (node.kind === 'state') {
    return `The tensor ${node.name} already holds a value that is not finite. Start from other weights.`;
  }
  return (
    `A value that is not finite first appeared in the ${operationOf(node)}${node.origin && ` of ${node.origin}`}. ` +
    'In training, a lower learning rate usually prevents that.'
  );
}

/** Names the first node from which non-finite values lead to a result. Those that die out on the way are harmless. */
export function blame(program: Program, nonFinite: ReadonlySet<Value>): UserError {
  const harmful = new Set(resultsOf(program).filter((value) => nonFinite.has(value)));
  let first: Node | undefined;
  for (const node of program.nodes.toReversed()) {
    if (!node.outputs.some((value) => harmful.has(value))) continue;
    first = node;
    for (const value of node.inputs) if (nonFinite.has(value)) harmful.add(value);
  }
  // A GPU's sums may come in another order the second time.
  return new UserError(
    'not-finite',
    first
      ? messageFor(first)
      : say`A value was not finite, and a second run did not show where. Lower ${option('lr')}.`,
  );
}
