// Which images some weights are scored on, and their scores.

import { UnreadableTally } from '../data/batches/unreadable.ts';
import type { DataOptions, Dataset } from '../data/dataset.ts';
import { dataOptionsOf, isMultiLabel } from '../data/dataset.ts';
import { classLabel } from '../data/labels/imagenet.ts';
import { doubtsOnNumbers, labelledAs } from '../data/matching.ts';
import type { Samples } from '../data/samples.ts';
import { type Classifier, compileEvaluator } from '../inference/classifier.ts';
import type { Evaluation } from '../report/evaluation.ts';
import type { Chosen } from '../settings/settings.ts';
import { ALONE } from '../train/distributed/ranks.ts';
import { evaluateBatches, requireFinite } from '../train/evaluate.ts';
import { Scoring } from '../train/metrics.ts';
import { intervalOf } from '../train/task/scores.ts';
import { UserError } from '../util/errors.ts';
import { counted, grouped, skippedInWords } from '../util/format.ts';
import { option, say } from '../util/wording.ts';
import { warnOfIdleRoot, warnOfProblems } from './data.ts';
import type { FileHost, JobHost } from './host.ts';
import { type CrossValidated, fairlyScored, type ImageHost, listedIn } from './trained.ts';
import { openClassifier } from './weights.ts';

export interface EvalRequest extends DataOptions {
  /** Whether trained images are scored too. */
  readonly all?: boolean;
  /** A file that lists the images to score. */
  readonly only?: string;
  readonly settings: Chosen;
}

/** Stored predictions would not show them. */
function refuseChanges(changes: Chosen, source: string): void {
  const changed = Object.keys(changes).find((name) => !['batchSize', 'model', 'ownModel'].includes(name));
  if (changed === undefined) return;
  throw new UserError('invalid-option', [
    `${source} was trained on these images, so only its stored out-of-fold predictions score them fairly, `,
    say`and ${option(changed)} cannot change those. Leave it out, or give other images.`,
  ]);
}

async function chooseImages(
  dataset: Dataset,
  { weights, task }: Classifier,
  { all, only, settings }: EvalRequest,
  host: ImageHost,
): Promise<{ samples: Samples; stored: CrossValidated[] }> {
  const { classes, source } = weights;
  const { root, train, val } = dataset;
  const listed = only === undefined ? undefined : await listedIn(only, train, host);
  if (listed?.size === 0)
    throw new UserError(
      'invalid-data',
      `${only} names no image of ${root}. Give the data that the list was made from.`,
    );
  const named = listed ? { ...dataset, val: train.where((_, place) => listed.has(place)) } : dataset;
  const samples = labelledAs(named, classes, source, Boolean(task.thresholds));
  if (all) return { samples, stored: [] };
  const { fresh, stored } = await fairlyScored(dataset, weights, host, samples);
  const trained = samples.length - fresh.length;
  if (trained > 0 && task.description.thresholds)
    host.report.note('Its thresholds were chosen on its own held-out images, so expect a little less F1 on new ones.');
  if (stored.length > 0) {
    refuseChanges(settings, source);
    const more = fresh.length > 0 ? `, and scoring ${counted(fresh.length, 'new one')}` : '';
    host.report.note(
      say`Taking the out-of-fold predictions of ${counted(stored.length, 'image')} that ${source} was trained on${more}. ${option('all')} runs the model on everything.`,
    );
    return { samples: fresh, stored };
  }
  if (fresh.length === 0) {
    throw new UserError(
      'invalid-data',
      say`${source} was trained on all of ${root}${val.length > 0 ? "'s validation split" : ''}. Give other images, or ${option('all')} to score these anyway.`,
    );
  }
  if (trained > 0) {
    host.report.note(
      say`Scoring the ${counted(fresh.length, 'image')} held out from ${source}, and not the ${grouped(trained)} that it was trained on. ${option('all')} scores everything.`,
    );
  }
  return { samples: fresh, stored };
}

export interface Examination {
  readonly dataset: Dataset;
  readonly classifier: Classifier;
  /** That the model has yet to be run on. */
  readonly samples: Samples;
  readonly stored: readonly CrossValidated[];
}

const DEFAULT_BATCH_SIZE = 32;

export async function openExamination(
  checkpoint: string,
  data: string,
  request: EvalRequest,
  host: ImageHost & FileHost & Pick<JobHost, 'openData'>,
): Promise<Examination> {
  const options = dataOptionsOf(request);
  const open = async (given: DataOptions): Promise<Dataset> => ({ options, ...(await host.openData(data, given)) });
  const first = await open(options);
  warnOfIdleRoot([first], host.report);
  const classifier = await openClassifier(
    checkpoint,
    { batchSize: DEFAULT_BATCH_SIZE, ...request.settings },
    host,
    first.classes,
  );
  // The model knows better than a few rows whether a cell is a list, and an empty one an image of no class.
  const multiLabel = options.multiLabel ?? Boolean(classifier.task.thresholds);
  const isMisread = first.hasList && !isMultiLabel(first) && multiLabel;
  const dataset = isMisread ? await open({ ...options, multiLabel }) : first;
  const chosen = await chooseImages(dataset, classifier, request, host);
  // Weights may have been trained on these very numbers, whatever their classes are taken to be called.
  warnOfProblems(
    { ...dataset, problems: [...doubtsOnNumbers(dataset, classifier.weights.classes), ...dataset.problems] },
    host.report,
  );
  return { dataset, classifier, ...chosen };
}

export function evaluationOf(scoring: Scoring, classes: readonly string[]): Evaluation {
  const { metrics, tally } = scoring;
  const { balanced, calibrationError, f1 = tally.f1(), map, byClass } = scoring.scores();
  const nameOf = (label: number): string => classLabel(classes[label]!);
  const recalls = tally.recalls().map(({ label, ...rest }) => ({ class: nameOf(label), ...rest }));
  return {
    ...metrics,
    top1Interval: intervalOf(metrics.top1, metrics.count),
    calibrationError,
    f1,
    ...(byClass && { map, labels: byClass.map((scores, label) => ({ class: nameOf(label), ...scores })) }),
    ...(balanced !== undefined && { balanced, recalls }),
    confusion: tally
      .cells()
      .map(({ label, predicted, count }) => ({ truth: nameOf(label), predicted: nameOf(predicted), count })),
  };
}

/** In one process. */
export async function examine({ classifier, samples, stored }: Examination, host: JobHost): Promise<Evaluation> {
  const { task, weights, settings } = classifier;
  const [scoring, unreadable] = [new Scoring(task, stored), new UnreadableTally(samples.length)];
  if (samples.length > 0) {
    await host.withEngine(settings.precision, async ({ backend, loader }) => {
      const batchSize = Math.min(settings.batchSize, samples.length);
      const evaluator = await compileEvaluator(backend, classifier, { batchSize, onProgress: host.report.progress });
      try {
        for await (const { batch, outputs } of evaluateBatches(evaluator, loader, samples)) {
          requireFinite(outputs.logits!, weights.source);
          for (const problem of unreadable.add(await scoring.add(ALONE, batch, outputs)))
            host.report.warn(skippedInWords(problem));
          host.report.progress('scoring', (scoring.metrics.count - stored.length) / samples.length);
        }
      } finally {
        evaluator.compiled.dispose();
      }
    });
  }
  return evaluationOf(scoring, weights.classes);
}
