import type { Step } from './fusion.ts';
import type { Node, Value } from './program.ts';

const GIVES_A_MAP: readonly string[] = [
  'conv',
  'convInputGradient',
  'maxPool',
  'maxPoolGradient',
  'averagePool',
  'averagePoolGradient',
] satisfies Node['kind'][];

/** The outputs that still have a value for each place of each sample, if the inputs do. The others are sums. */
function unsummed(step: Node | Step): readonly Value[] {
  switch (step.kind) {
    case 'reduce':
    case 'anyNonFinite':
    case 'convFilterGradient':
    case 'moments':
      return [];
    case 'matmul':
      // A weight's gradient is a sum over the rows of all samples.
      return step.transposeA && step.inputs[1]!.shape.length === 2 ? [] : step.outputs;
    case 'batchNorm':
    case 'batchNormGradient':
    case 'compositeGradient':
      return step.outputs.slice(0, 1);
    case 'gradientSums':
      return step.outputs.slice(3);
    default:
      return step.outputs;
  }
}

/**
 * The values that mixed precision stores in 16 bits: the results of convolutions and pools, and all that is made from
 * those without summing them, forward and backward. So statistics and parameters' gradients stay float32, and so do the
 * pooled features, and with them the head and the loss.
 */
export function activationsIn(steps: readonly (Node | Step)[]): Set<Value> {
  const activations = new Set<Value>();
  for (const step of steps) {
    if (!GIVES_A_MAP.includes(step.kind) && !step.inputs.some((input) => activations.has(input))) continue;
    for (const output of unsummed(step)) activations.add(output);
  }
  return activations;
}
