import { UnreadableTally } from '../../../src/data/batches/unreadable.ts';
import type { DataOptions, Dataset } from '../../../src/data/dataset.ts';
import { classLabel } from '../../../src/data/labels/imagenet.ts';
import { doubtsOnNumbers, labelledAs } from '../../../src/data/matching.ts';
import { Samples } from '../../../src/data/samples.ts';
import type { Classifier } from '../../../src/inference/classifier.ts';
import { guessesIn } from '../../../src/report/analysis.ts';
import { warnOfIdleRoot, warnOfProblems } from '../../../src/session/data.ts';
import { type CrossValidated, fairlyScored, listedIn } from '../../../src/session/trained.ts';
import { addSums, answerTo, gatherScores, totalsOfLogits } from '../../../src/train/metrics.ts';
import { AnswerTally, intervalInWords, intervalOf } from '../../../src/train/task/scores.ts';
import type { Metrics } from '../../../src/train/task/task.ts';
import { UserError } from '../../../src/util/errors.ts';
import { counted, decimal, grouped, percent, skippedInWords } from '../../../src/util/format.ts';
import { option, say } from '../../../src/util/wording.ts';
import { openDataset } from '../../host/data/datasets.ts';
import { dataHost } from '../../host/host.ts';
import { requireSame, requireSameClassifier, requireSameData } from '../../host/mpi/agreement.ts';
import type { Job } from '../../host/mpi/job.ts';
import { report } from '../../host/system/report.ts';
import { EvalReport, REPORT_GUESSES } from '../results/eval-report.ts';
import { table } from '../terminal/table.ts';
import { terminal } from '../terminal/terminal.ts';
import { inJob } from './in-job.ts';
import { classifierFor, classify, type InferenceFlags } from './inference.ts';
import { settingsIn } from './settings.ts';

interface EvalFlags extends InferenceFlags, DataOptions {
  readonly report?: string;
  readonly all?: boolean;
  readonly only?: string;
}

/** The JSON has them all. */
const MOST_RECALLS_SHOWN = 20;

/** Stored predictions would not show them. */
function refuseChanges(flags: EvalFlags, source: string): void {
  const changed = Object.keys(settingsIn(flags)).find((name) => name !== 'batchSize');
  if (changed === undefined) return;
  throw new UserError('invalid-option', [
    `${source} was trained on these images, so only its stored out-of-fold predictions score them fairly, `,
    say`and ${option(changed)} cannot change those. Leave it out, or give other images.`,
  ]);
}

async function chooseImages(
  dataset: Dataset,
  { weights }: Classifier,
  flags: EvalFlags,
): Promise<{ samples: Samples; stored: CrossValidated[] }> {
  const { all, only } = flags;
  const { classes, source } = weights;
  const { root, train, val } = dataset;
  const listed = only === undefined ? undefined : await listedIn(only, train, dataHost);
  if (listed?.size === 0)
    throw new UserError(
      'invalid-data',
      `${only} names no image of ${root}. Give the data that the list was made from.`,
    );
  const named = listed ? { ...dataset, val: train.where((_, place) => listed.has(place)) } : dataset;
  const samples = labelledAs(named, classes, source);
  if (all) return { samples, stored: [] };
  const { fresh, stored } = await fairlyScored(dataset, weights, dataHost, samples);
  const trained = samples.length - fresh.length;
  if (stored.length > 0) {
    refuseChanges(flags, source);
    const more = fresh.length > 0 ? `, and scoring ${counted(fresh.length, 'new one')}` : '';
    terminal.note(
      `Taking the out-of-fold predictions of ${counted(stored.length, 'image')} that ${source} was trained on${more}. --all runs the model on everything.`,
    );
    return { samples: fresh, stored };
  }
  if (fresh.length === 0) {
    throw new UserError(
      'invalid-data',
      `${source} was trained on all of ${root}${val.length > 0 ? "'s validation split" : ''}. Give other images, or --all to score these anyway.`,
    );
  }
  if (trained > 0) {
    terminal.note(
      `Scoring the ${counted(fresh.length, 'image')} held out from ${source}, and not the ${grouped(trained)} that it was trained on. --all scores everything.`,
    );
  }
  return { samples: fresh, stored };
}

function printScores(metrics: Metrics, tally: AnswerTally, classes: readonly string[], isJson?: boolean): void {
  const { count, loss, top1, top5 } = metrics;
  const balanced = tally.balancedAccuracy();
  const recalls = tally.recalls().map(({ label, ...rest }) => ({ class: classLabel(classes[label]!), ...rest }));
  if (isJson) {
    terminal.json({
      ...metrics,
      top1Interval: intervalOf(top1, count),
      calibrationError: tally.calibrationError(),
      ...(balanced !== undefined && { balanced, recalls }),
    });
    return;
  }
  const row = [grouped(count), decimal(loss), percent(top1), percent(top5)];
  terminal.result(
    ...table([['images', 'loss', 'top-1', 'top-5'], row]),
    `The top-1 has a ${intervalInWords(top1, count)}. The expected calibration error is ${percent(tally.calibrationError())}.`,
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

async function score(job: Job, checkpoint: string, data: string, flags: EvalFlags): Promise<void> {
  const dataset = await openDataset(data, flags);
  warnOfIdleRoot([dataset], report);
  const classifier = await classifierFor(checkpoint, flags, dataset.classes);
  const { classes } = classifier.weights;
  const { samples, stored } = await chooseImages(dataset, classifier, flags);
  // Weights may have been trained on these very numbers, whatever their classes are taken to be called.
  warnOfProblems({ ...dataset, problems: [...doubtsOnNumbers(dataset, classes), ...dataset.problems] }, report);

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
  const tally = new AnswerTally().add(stored.map((image) => answerTo(task, image)));
  let totals = totalsOfLogits(task, stored);
  written?.add(
    stored.map(({ file, label, logits }) => ({ file, truth: label, guesses: task.topClasses(logits, REPORT_GUESSES) })),
  );
  if (samples.length > 0)
    await classify(job, classifier, samples, flags, async (batch, outputs, start) => {
      const round = await gatherScores(task, ranks, batch, outputs);
      for (const problem of unreadable.add(round.unreadable)) terminal.warn(skippedInWords(problem));
      totals = addSums(totals, round.totals);
      tally.add(round.answers);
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
  printScores(metrics, tally, classes, flags.json);
  await written?.write(metrics, stored.length + samples.length - metrics.count);
}

export function run(checkpoint: string, data: string, flags: EvalFlags): Promise<void> {
  return inJob((job) => score(job, checkpoint, data, flags));
}
