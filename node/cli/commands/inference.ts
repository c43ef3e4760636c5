// What `eval` and `predict` share.

import type { Tensors } from '../../../src/backends/backend.ts';
import type { Batch } from '../../../src/data/batches/batches.ts';
import type { Samples } from '../../../src/data/samples.ts';
import {
  type Classifier,
  classifierOf,
  compileEvaluator,
  evaluateBatches,
  requireFinite,
} from '../../../src/train/evaluate.ts';
import { grouped } from '../../../src/util/format.ts';
import { type BackendFlags, deviceInWords, showCompiling } from '../../host/backends/choose.ts';
import { withLoader } from '../../host/loader/threads.ts';
import { openBackendInJob } from '../../host/mpi/backend.ts';
import type { Job } from '../../host/mpi/job.ts';
import { openWeights, readMeanImage } from '../../host/weights/files.ts';
import { settingsIn } from '../arguments/flags.ts';
import { terminal } from '../terminal/terminal.ts';

export interface InferenceFlags extends BackendFlags {
  readonly json?: boolean;
}

export type { Classifier };

const DEFAULT_BATCH_SIZE = 32;

/** `classes` are those of the data, if there is any. */
export async function openClassifier(
  name: string,
  flags: InferenceFlags,
  classes?: readonly string[],
): Promise<Classifier> {
  const chosen = { batchSize: DEFAULT_BATCH_SIZE, ...settingsIn(flags) };
  const weights = await openWeights(name, { ...chosen, classes });
  return classifierOf(weights, chosen, (line) => terminal.warn(line), await readMeanImage(chosen));
}

/** Calls `use` with each of this rank's batches, its outputs, and the number of samples that all ranks did before. */
export async function classify(
  job: Job,
  { weights, settings }: Classifier,
  samples: Samples,
  flags: InferenceFlags,
  use: (batch: Batch, outputs: Tensors, start: number) => unknown,
): Promise<void> {
  // One pass over some pictures seldom repays XLA's wait.
  const hardware = { xla: false, ...flags };
  const opened = await openBackendInJob(job, hardware, settings.precision);
  const { backend, workers } = opened;
  terminal.note(`${settings.model} at ${settings.size.join('×')} on ${deviceInWords(opened)}`);
  const { rank, size: ranks } = job.ranks;
  const fitted = { ...settings, batchSize: Math.ceil(Math.min(settings.batchSize, samples.length) / ranks) };
  const evaluator = await compileEvaluator(backend, weights, fitted, showCompiling);
  const batchSize = evaluator.batchSize * ranks;
  await withLoader(Math.min(workers, Math.ceil(samples.length / batchSize) - 1), async (loader) => {
    let done = 0;
    for await (const { batch, outputs } of evaluateBatches(evaluator, loader, samples, { rank, ranks })) {
      requireFinite(outputs.logits!, weights.source);
      await use(batch, outputs, done);
      done = Math.min(samples.length, done + batchSize);
      terminal.progress('pictures', done / samples.length, `${grouped(done)}/${grouped(samples.length)}`);
    }
  }).finally(() => evaluator.compiled.dispose());
}
