import type { Preprocessing } from '../augment/transform.ts';
import type { Compiled, Tensors } from '../backends/backend.ts';
import { type Batch, type Loader, prefetch } from '../data/batches/batches.ts';
import { evaluationRequests } from '../data/batches/order.ts';
import type { Samples } from '../data/samples.ts';
import { UserError } from '../util/errors.ts';
import type { Division } from './distributed/division.ts';
import { batchInputs } from './programs/programs.ts';

/** A compiled `evaluate` program, and how to make its batches. */
export interface Evaluator {
  readonly compiled: Compiled;
  readonly preprocessing: Preprocessing;
  readonly batchSize: number;
}

/** Runs the model on every sample once, in order. Ranks take turns. */
export async function* evaluateBatches(
  { compiled, preprocessing, batchSize }: Evaluator,
  loader: Loader,
  samples: Samples,
  division?: Pick<Division, 'rank' | 'ranks'>,
): AsyncGenerator<{ batch: Batch; outputs: Tensors }> {
  const batches = prefetch(loader, evaluationRequests(samples, preprocessing, batchSize, division));
  let batch = (await batches.next()).value;
  while (batch) {
    const next = (await batches.next()).value;
    yield { batch, outputs: await compiled.run('evaluate', batchInputs(batch), next ? batchInputs(next) : undefined) };
    batch = next;
  }
}

/** `source` names the weights that gave these logits. */
export function requireFinite(logits: Float32Array, source = 'The model'): Float32Array {
  if (logits.every(Number.isFinite)) return logits;
  throw new UserError(
    'not-finite',
    `${source} gives values that are not finite. Use an earlier checkpoint of its run.`,
  );
}
