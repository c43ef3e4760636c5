// The folder that `tandem eval --report` writes.

import { dirname, join } from 'node:path';
import { Readable } from 'node:stream';
import { z } from 'zod';
import type { LogRow } from '../../../src/checkpoint/progress.ts';
import type { Dataset, Sample } from '../../../src/data/dataset.ts';
import { classLabel } from '../../../src/data/labels/imagenet.ts';
import { answerFrom } from '../../../src/inference/answers.ts';
import type { Classifier } from '../../../src/inference/classifier.ts';
import {
  confidentMistakes,
  confusionCells,
  frequentMistakes,
  type Verdict,
  verdictOn,
  verdictsIn,
  wrongLabels,
} from '../../../src/report/analysis.ts';
import type { PageData } from '../../../src/report/page-data.ts';
import type { HeldOut } from '../../../src/train/task/calibration.ts';
import type { Metrics } from '../../../src/train/task/task.ts';
import { messageOf, UserError } from '../../../src/util/errors.ts';
import { readHistory, readJson } from '../../host/run/folder.ts';
import { terminal } from '../terminal/terminal.ts';
import { type Csv, predictionsCsv } from './csv.ts';
import { prepareResultFile, writeResultFile } from './files.ts';
import { pageHtml, readViewer, type Viewer } from './page.ts';
import { thumbnailUrl } from './thumbnails.ts';

/** For each image in the CSV. */
const REPORT_GUESSES = 5;

const [PAGE, PREDICTIONS] = ['report.html', 'predictions.csv'];
/** These bound the page's size. */
const THUMBNAILS = { surest: 240, perFrequentMistake: 6 };

/** The checkpoint's own, or that of the run in whose folder it lies. */
async function logOf({ weights, settings }: Classifier): Promise<readonly LogRow[]> {
  if (weights.training) return weights.training.progress.log;
  const folder = dirname(weights.source);
  const isItsRun = await readJson(join(folder, 'args.json'), z.object({ model: z.literal(settings.model) }));
  return (isItsRun && (await readHistory(folder))) ?? [];
}

export class EvalReport {
  private readonly classes: readonly string[];
  private readonly csv: Csv;
  private readonly csvParts: Buffer[];
  private readonly verdicts: Verdict[] = [];

  private constructor(
    private readonly folder: string,
    private readonly viewer: Viewer,
    private readonly classifier: Classifier,
    private readonly dataset: Dataset,
  ) {
    this.classes = classifier.weights.classes.map(classLabel);
    this.csv = predictionsCsv(classifier, { top: REPORT_GUESSES, hasTruth: true });
    this.csvParts = [Buffer.from(this.csv.header)];
  }

  /** What would keep it from being written fails here, before any image is scored. */
  static async open(folder: string, classifier: Classifier, dataset: Dataset): Promise<EvalReport> {
    if (folder === '') throw new UserError('invalid-option', '--report is empty. Name a folder.');
    const report = new EvalReport(folder, await readViewer(), classifier, dataset);
    await prepareResultFile(join(folder, PAGE), '--report');
    await prepareResultFile(join(folder, PREDICTIONS), '--report');
    return report;
  }

  add(images: readonly (HeldOut & Sample)[]): void {
    const { task } = this.classifier;
    const rows = images.map((image) => ({
      file: image.file,
      truth: image,
      ...answerFrom(task, image.logits, REPORT_GUESSES),
    }));
    this.csvParts.push(Buffer.from(this.csv.rows(rows)));
    for (const image of images) this.verdicts.push(verdictOn(task, image.file, image));
  }

  async write(metrics: Metrics, unreadable: number): Promise<void> {
    const { classifier, dataset, classes, verdicts } = this;
    const [page, predictions] = [join(this.folder, PAGE), join(this.folder, PREDICTIONS)];
    await writeResultFile(predictions, Readable.from(this.csvParts), '--report');
    const data: PageData = {
      checkpoint: classifier.weights.source,
      model: classifier.settings.model,
      size: classifier.settings.size,
      data: dataset.root,
      isHeldOut: dataset.val.length > 0,
      metrics,
      unreadable,
      log: await logOf(classifier),
      classes,
      thresholds: classifier.task.thresholds,
      verdicts: verdicts.map(({ file, label, predicted, probability, tags }) => {
        const row = [this.shortName(file), label, predicted, Number(probability.toFixed(4))] as const;
        return tags ? [...row, tags] : row;
      }),
      thumbnails: await this.thumbnails(),
    };
    await writeResultFile(page, pageHtml(this.viewer, data), '--report');
    terminal.note(`Wrote ${page} and ${predictions}.`);
  }

  private shortName(file: string): string {
    const prefix = `${this.dataset.root}/`;
    return file.startsWith(prefix) ? file.slice(prefix.length) : file;
  }

  private pictured(): Iterable<{ readonly file: string }> {
    const [{ verdicts, classes }, { thresholds }] = [this, this.classifier.task];
    if (thresholds) return wrongLabels(verdicts, thresholds).slice(0, THUMBNAILS.surest);
    const ofFrequent = frequentMistakes(confusionCells(verdicts, classes.length)).flatMap((cell) =>
      verdictsIn(cell, verdicts).slice(0, THUMBNAILS.perFrequentMistake),
    );
    return new Set([...confidentMistakes(verdicts, THUMBNAILS.surest), ...ofFrequent]);
  }

  private async thumbnails(): Promise<PageData['thumbnails']> {
    const made: [string, string][] = [];
    for (const { file } of this.pictured()) {
      try {
        made.push([this.shortName(file), await thumbnailUrl(file, this.classifier.settings)]);
      } catch (error) {
        terminal.warn(`${file} ${messageOf(error)}, so the report does not show it.`);
      }
    }
    return made;
  }
}
