import { NO_TOTALS } from '../../../src/checkpoint/progress.ts';
import { UnreadableTally } from '../../../src/data/batches/unreadable.ts';
import type { DataOptions } from '../../../src/data/dataset.ts';
import { doubtsOnNumbers, labelledAs } from '../../../src/data/matching.ts';
import { guessesIn } from '../../../src/report/analysis.ts';
import { warnOfIdleRoot, warnOfProblems } from '../../../src/session/data.ts';
import { addSums, gatherScores } from '../../../src/train/metrics.ts';
import { decimal, grouped, percent, skippedInWords } from '../../../src/util/format.ts';
import { openDataset } from '../../host/data/datasets.ts';
import { requireSame, requireSameClassifier, requireSameData } from '../../host/mpi/agreement.ts';
import type { Job } from '../../host/mpi/job.ts';
import { isFolder } from '../../host/system/files.ts';
import { report } from '../../host/system/report.ts';
import { EvalReport, REPORT_GUESSES } from '../results/eval-report.ts';
import { table } from '../terminal/table.ts';
import { terminal } from '../terminal/terminal.ts';
import { inJob } from './in-job.ts';
import { classifierFor, classify, type InferenceFlags } from './inference.ts';

interface EvalFlags extends InferenceFlags, DataOptions {
  readonly report?: string;
}

async function score(job: Job, checkpoint: string, data: string, flags: EvalFlags): Promise<void> {
  const dataset = await openDataset(data, flags);
  warnOfIdleRoot([dataset], report);
  const classifier = await classifierFor(checkpoint, flags, dataset.classes);
  const { classes, source } = classifier.weights;
  const samples = labelledAs(dataset, classes, source);
  // Weights may have been trained on these very numbers, whatever their classes are taken to be called.
  warnOfProblems({ ...dataset, problems: [...doubtsOnNumbers(dataset, classes), ...dataset.problems] }, report);
  if (dataset.val.length === 0 && (await isFolder(dataset.root)))
    terminal.note(`${dataset.root} has no validation split, so all of it is scored, any training images included.`);

  await requireSameData(job, dataset);
  await requireSameClassifier(job, classifier);
  await requireSame(job, { '--report': flags.report }, 'Give every rank the same command.');
  const { ranks } = job;
  const written =
    flags.report !== undefined && ranks.rank === 0
      ? await EvalReport.open(flags.report, classifier, dataset)
      : undefined;
  const unreadable = new UnreadableTally(samples.length);
  let totals = NO_TOTALS;
  await classify(job, classifier, samples, flags, async (batch, outputs, start) => {
    const round = await gatherScores(ranks, batch, outputs);
    for (const problem of unreadable.add(round.unreadable)) terminal.warn(skippedInWords(problem));
    totals = addSums(totals, round.totals);
    if (flags.report === undefined) return;
    const first = start + ranks.rank * batch.weights.length;
    const own = guessesIn(classifier.task, batch, outputs.logits!, REPORT_GUESSES).map(({ place, guesses }) => {
      const { file, label } = samples.at(first + place);
      return { file, truth: label, guesses };
    });
    const all = await ranks.gather(own);
    written?.add(all.flat());
  });

  const metrics = classifier.task.metrics(totals);
  if (flags.json) terminal.json(metrics);
  else {
    const row = [grouped(metrics.count), decimal(metrics.loss), percent(metrics.top1), percent(metrics.top5)];
    terminal.result(...table([['images', 'loss', 'top-1', 'top-5'], row]));
  }
  await written?.write(metrics, samples.length - metrics.count);
}

export function run(checkpoint: string, data: string, flags: EvalFlags): Promise<void> {
  return inJob((job) => score(job, checkpoint, data, flags));
}
