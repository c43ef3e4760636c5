// A frozen graph: a trained model's forward pass, with its weights in place. Maps are channels last.

import type { StoredTensor } from '../checkpoint/safetensors.ts';
import type { SimpleOperator } from '../graph/expression.ts';
import type { Convolution, NodeOf } from '../graph/program.ts';
import type { Shape, Window } from '../graph/shape.ts';

/** What every format calls the two ends. */
export const INPUT = 'input';
export const OUTPUT = 'logits';

export type ForwardOperator = Exclude<SimpleOperator, 'reluGradient' | 'relu6Gradient' | 'detach'> | 'erf';

/** The last axis of the weight counts the outputs, as the bias does. */
interface Weighted {
  readonly weight: StoredTensor;
  readonly bias?: StoredTensor;
}

/** Those that a program has too mean the same here. */
export type Action =
  | { readonly kind: 'input' | 'reshape' | 'softmax' }
  | { readonly kind: 'constant'; readonly values: Float32Array }
  | ({ readonly kind: 'conv'; readonly window: Convolution } & Weighted)
  | ({ readonly kind: 'dense' } & Weighted)
  | { readonly kind: 'layerNorm'; readonly epsilon: number; readonly scale: StoredTensor; readonly shift: StoredTensor }
  | Pick<NodeOf<'matmul'>, 'kind' | 'transposeA' | 'transposeB'>
  | { readonly kind: 'elementwise'; readonly operator: ForwardOperator }
  | { readonly kind: 'reduce'; readonly reduction: 'sum' | 'max' | 'mean'; readonly axes: readonly number[] }
  | { readonly kind: 'maxPool' | 'averagePool'; readonly window: Window }
  | Pick<NodeOf<'transpose'>, 'kind' | 'order'>
  | Pick<NodeOf<'concat'>, 'kind' | 'axis'>
  | Pick<NodeOf<'slice'>, 'kind' | 'axis' | 'start'>;

export type Step = Action & {
  /** Only an element-wise step has constants among them. */
  readonly inputs: readonly Step[];
  /** But for a constant's, its first axis grows with the batch, and a format leaves that one free. */
  readonly shape: Shape;
  /** The layer that it comes from. */
  readonly origin: string;
};

export type StepOf<Kind extends Step['kind']> = Step & { readonly kind: Kind };

/** How many times each step up to `last` is read. Each comes after its inputs. */
export function readsUpTo(last: Step): Map<Step, number> {
  const reads = new Map<Step, number>();
  const visit = (step: Step): void => {
    if (!reads.has(step)) step.inputs.forEach(visit);
    reads.set(step, (reads.get(step) ?? 0) + 1);
  };
  visit(last);
  return reads;
}

/** Calls `convert` once for each step up to `last`, with what it gave for that step's inputs. */
export function convertSteps<Result>(last: Step, convert: (step: Step, inputs: Result[]) => Result): Result {
  const results = new Map<Step, Result>();
  for (const step of readsUpTo(last).keys()) {
    const inputs = step.inputs.map((input) => results.get(input)!);
    results.set(step, convert(step, inputs));
  }
  return results.get(last)!;
}

/** As reshaping writes it in every format. */
export function withFreeBatch(shape: Shape): Shape {
  return shape.with(0, -1);
}
