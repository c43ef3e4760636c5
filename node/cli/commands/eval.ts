import { UnreadableTally } from '../../../src/data/batches/unreadable.ts';
import { Samples } from '../../../src/data/samples.ts';
import type { Evaluation } from '../../../src/report/evaluation.ts';
import { type EvalRequest, evaluationOf, openExamination } from '../../../src/session/evaluate.ts';
import { logitsIn, Scoring } from '../../../src/train/metrics.ts';
import { intervalInWords } from '../../../src/train/task/scores.ts';
import { decimal, grouped, percent, skippedInWords } from '../../../src/util/format.ts';
import { dataHost } from '../../host/host.ts';
import { requireSame, requireSameClassifier, requireSameData } from '../../host/mpi/agreement.ts';
import type { Job } from '../../host/mpi/job.ts';
import { EvalReport } from '../results/eval-report.ts';
import { table } from '../terminal/table.ts';
import { terminal } from '../terminal/terminal.ts';
import { inJob } from './in-job.ts';
import { classify, type InferenceFlags } from './inference.ts';
import { settingsIn } from './settings.ts';

interface EvalFlags extends InferenceFlags, Omit<EvalRequest, 'settings'> {
  readonly report?: string;
}

/** The JSON has them all. */
const MOST_RECALLS_SHOWN = 20;

function printScores({ count, loss, top1, top5, f1, calibrationError, balanced, recalls = [] }: Evaluation): void {
  const row = [grouped(count), decimal(loss), percent(top1), percent(top5)];
  terminal.result(
    ...table([['images', 'loss', 'top-1', 'top-5'], row]),
    `The top-1 has a ${intervalInWords(top1, count)}. Macro F1 is ${percent(f1)}, and the expected calibration error ${percent(calibrationError)}.`,
  );
  if (balanced === undefined) return;
  const shown = recalls.slice(0, MOST_RECALLS_SHOWN);
  const lines = table([['images', 'recall'], ...shown.map((each) => [grouped(each.count), percent(each.recall)])], 0);
  const names = ['class, weakest first', ...shown.map((each) => each.class)];
  terminal.result(
    '',
    `The classes are uneven: balanced accuracy is ${percent(balanced)}.`,
    ...lines.map((line, at) => `${line}  ${names[at]}`),
  );
}

function printLabelScores({ count, loss, map, f1, calibrationError, labels = [] }: Evaluation): void {
  const shown = labels
    .toSorted((a, b) => (a.averagePrecision ?? 2) - (b.averagePrecision ?? 2))
    .slice(0, MOST_RECALLS_SHOWN);
  const rows = shown.map((each) => [
    grouped(each.count),
    ...[each.averagePrecision, each.precision, each.recall, each.f1].map(percent),
    each.threshold.toFixed(2),
  ]);
  const names = ['class, weakest first', ...shown.map((each) => each.class)];
  terminal.result(
    ...table([
      ['images', 'loss', 'mAP', 'macro F1'],
      [grouped(count), decimal(loss), percent(map!), percent(f1)],
    ]),
    `The expected calibration error is ${percent(calibrationError)}.`,
    '',
    ...table([['images', 'AP', 'precision', 'recall', 'F1', 'threshold'], ...rows], 0).map(
      (line, at) => `${line}  ${names[at]}`,
    ),
  );
}

async function score(job: Job, checkpoint: string, data: string, flags: EvalFlags): Promise<void> {
  const request = { ...flags, settings: settingsIn(flags) };
  const { dataset, classifier, samples, stored } = await openExamination(checkpoint, data, request, dataHost);

  await requireSameData(job, dataset);
  await requireSameClassifier(job, classifier);
  await requireSame(
    job,
    { '--report': flags.report, 'the number of images to score': samples.length },
    'Give every rank the same command.',
  );
  const { ranks } = job;
  const written =
    flags.report !== undefined && ranks.rank === 0
      ? await EvalReport.open(
          flags.report,
          classifier,
          flags.all || !classifier.weights.trainedOn ? dataset : { ...dataset, val: Samples.from(stored, samples) },
        )
      : undefined;
  const unreadable = new UnreadableTally(samples.length);
  const { task } = classifier;
  const scoring = new Scoring(task, stored);
  written?.add(stored);
  if (samples.length > 0)
    await classify(job, classifier, samples, flags, async (batch, outputs, start) => {
      for (const problem of unreadable.add(await scoring.add(ranks, batch, outputs)))
        terminal.warn(skippedInWords(problem));
      if (flags.report === undefined) return;
      const first = start + ranks.rank * batch.weights.length;
      const own = logitsIn(batch, outputs.logits!).map(({ place, logits }) => ({
        ...samples.at(first + place),
        logits: logits.slice(),
      }));
      const all = await ranks.gather(own);
      written?.add(all.flat());
    });

  const [evaluation, { metrics }] = [evaluationOf(scoring, classifier.weights.classes), scoring];
  if (flags.json) terminal.json(evaluation);
  else (evaluation.labels ? printLabelScores : printScores)(evaluation);
  await written?.write(metrics, stored.length + samples.length - metrics.count);
}

export function run(checkpoint: string, data: string, flags: EvalFlags): Promise<void> {
  return inJob((job) => score(job, checkpoint, data, flags));
}
