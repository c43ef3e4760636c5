// What `eval` and `predict` share.

import type { Tensors } from '../../../src/backends/backend.ts';
import type { Batch } from '../../../src/data/batches/batches.ts';
import type { Samples } from '../../../src/data/samples.ts';
import type { Classifier } from '../../../src/inference/classifier.ts';
import { compileEvaluator } from '../../../src/inference/classifier.ts';
import { deviceInWords, type JobHost } from '../../../src/session/host.ts';
import { openClassifier } from '../../../src/session/weights.ts';
import { evaluateBatches, requireFinite } from '../../../src/train/evaluate.ts';
import { grouped } from '../../../src/util/format.ts';
import { say } from '../../../src/util/wording.ts';
import { type BackendFlags, openBackend } from '../../host/backends/choose.ts';
import { fileHost } from '../../host/host.ts';
import { jobHost } from '../../host/jobs.ts';
import { withLoader } from '../../host/loader/threads.ts';
import { openBackendInJob } from '../../host/mpi/backend.ts';
import type { Job } from '../../host/mpi/job.ts';
import { report } from '../../host/system/report.ts';
import { terminal } from '../terminal/terminal.ts';
import { settingsIn } from './settings.ts';

export interface InferenceFlags extends BackendFlags {
  readonly json?: boolean;
}

const DEFAULT_BATCH_SIZE = 32;

export function classifierFor(name: string, flags: object): Promise<Classifier> {
  return openClassifier(name, { batchSize: DEFAULT_BATCH_SIZE, ...settingsIn(flags) }, fileHost);
}

/** One pass over some images seldom repays XLA's wait. */
export function jobHostFor(flags: BackendFlags): JobHost {
  return jobHost((precision) => openBackend({ xla: false, ...flags }, precision));
}

/** Calls `use` with each of this rank's batches, its outputs, and the number of samples that all ranks did before. */
export async function classify(
  job: Job,
  classifier: Classifier,
  samples: Samples,
  flags: InferenceFlags,
  use: (batch: Batch, outputs: Tensors, start: number) => unknown,
): Promise<void> {
  const { weights, settings } = classifier;
  const hardware = { xla: false, ...flags };
  const opened = await openBackendInJob(job, hardware, settings.precision);
  const { backend, workers } = opened;
  const flips = settings.flipAverage ? ', with flip averaging,' : '';
  terminal.note(say`${settings.model} at ${settings.size.join('×')}${flips} on ${deviceInWords(opened)}`);
  const { rank, size: ranks } = job.ranks;
  const own = Math.ceil(Math.min(settings.batchSize, samples.length) / ranks);
  const evaluator = await compileEvaluator(backend, classifier, { batchSize: own, onProgress: report.progress });
  const batchSize = evaluator.batchSize * ranks;
  await withLoader(Math.min(workers, Math.ceil(samples.length / batchSize) - 1), async (loader) => {
    let done = 0;
    for await (const { batch, outputs } of evaluateBatches(evaluator, loader, samples, { rank, ranks })) {
      requireFinite(outputs.logits!, weights.source);
      await use(batch, outputs, done);
      done = Math.min(samples.length, done + batchSize);
      terminal.progress('images', done / samples.length, `${grouped(done)}/${grouped(samples.length)}`);
    }
  }).finally(() => evaluator.compiled.dispose());
}
