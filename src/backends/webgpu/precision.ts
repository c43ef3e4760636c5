import type { Value } from '../../graph/program.ts';
import type { Step } from './fusion.ts';

const GIVES_A_MAP: readonly Step['kind'][] = [
  'conv',
  'convInputGradient',
  'maxPool',
  'maxPoolGradient',
  'averagePool',
  'averagePoolGradient',
];

/**
 * The values that mixed precision stores in f16: the results of convolutions and pools, and the maps that are made
 * from those, forward and backward. Sums, statistics, filters' gradients, the head and the loss stay float32.
 */
export function activationsIn(steps: readonly Step[]): Set<Value> {
  const activations = new Set<Value>();
  for (const { kind, inputs, outputs } of steps) {
    const isDerived = kind !== 'reduce' && kind !== 'convFilterGradient' && inputs.some((x) => activations.has(x));
    if (!GIVES_A_MAP.includes(kind) && !isDerived) continue;
    for (const output of outputs) if (output.shape.length === 4) activations.add(output);
  }
  return activations;
}
