// The data set that is open. Its list of images stays here; the page gets a summary.

import type { Picture } from '../../../src/augment/picture.ts';
import { type Loader, prefetch } from '../../../src/data/batches/batches.ts';
import { evaluationRequests } from '../../../src/data/batches/order.ts';
import { type Corrections, corrected } from '../../../src/data/corrections.ts';
import {
  cautionsOnTraining,
  countByClass,
  type Dataset,
  isMultiLabel,
  obstaclesToTraining,
  type Problem,
} from '../../../src/data/dataset.ts';
import { readDataset } from '../../../src/data/formats.ts';
import { classLabel } from '../../../src/data/labels/imagenet.ts';
import { Samples } from '../../../src/data/samples.ts';
import { type PreviewOptions, type PreviewRow, previewOf } from '../../../src/report/preview.ts';
import type { Settings } from '../../../src/settings/settings.ts';
import { UserError } from '../../../src/util/errors.ts';
import { hash } from '../../../src/util/random.ts';
import { filesOf, pictureContent } from '../../host/data/files.ts';
import type { OnProgress, Origin, Source } from '../../host/data/source.ts';
import type { OpenData } from '../../host/data/together.ts';
import { loaderCount } from '../../host/host.ts';
import { decodeContent } from '../../host/loader/decode.ts';
import { createLoader } from '../../host/loader/pool.ts';

interface ClassSummary {
  readonly name: string;
  readonly train: number;
  readonly val: number;
  readonly examples: readonly string[];
}

export interface DataSummary {
  readonly layout: string;
  readonly isMultiLabel: boolean;
  readonly classes: readonly ClassSummary[];
  readonly train: number;
  readonly val: number;
  /** The first of `problemCount`. */
  readonly problems: readonly Problem[];
  readonly problemCount: number;
  /** Why it cannot be trained on. */
  readonly obstacle?: Problem;
}

interface ReadData extends OpenData {
  readonly origin: Origin;
  readonly dataset: Dataset;
}

const EXAMPLES = 4;
const MOST_PROBLEMS = 200;

let current: ReadData | undefined;
let validation: OpenData | undefined;

/** All that is open. */
export function heldData(): { data?: ReadData; val?: OpenData } {
  return { data: current, val: validation };
}

/** Gives its number of images. It lasts until other data is opened, or until this is called without a source. */
export async function openValidation(source?: Source, root = '', onProgress?: OnProgress): Promise<number> {
  const dataset = source && (await readDataset(filesOf(source, onProgress), root));
  validation = source && { source, root };
  return dataset ? dataset.val.length || dataset.train.length : 0;
}

export function openedData(): ReadData {
  if (!current) throw new UserError('not-found', 'Choose the images first, under Data.');
  return current;
}

export async function withLoader<Result>(source: Source, work: (loader: Loader) => Promise<Result>): Promise<Result> {
  const loader = createLoader(source, loaderCount());
  return work(loader).finally(() => loader.close());
}

export async function openData(source: Source, origin: Origin, onProgress?: OnProgress): Promise<DataSummary> {
  const dataset = await readDataset(filesOf(source, onProgress), origin.root);
  [current, validation] = [{ source, origin, root: origin.root, dataset }, undefined];
  return summaryOf(dataset);
}

/** They replace any earlier ones. No file is changed. */
export function correctData(corrections: Corrections): DataSummary {
  const data = Object.assign(openedData(), { corrections });
  return summaryOf(corrected(data.dataset, corrections));
}

function summaryOf(dataset: Dataset): DataSummary {
  const { layout, classes, train, val } = dataset;
  const problems = [...cautionsOnTraining(dataset), ...dataset.problems];
  const [trainCounts, valCounts] = [train, val].map((samples) => countByClass(samples, classes.length));
  const examples = classes.map((): string[] => []);
  for (const samples of [train, val]) {
    samples.labels.forEach((label, at) => {
      for (const each of samples.multi?.sets[at] ?? [label])
        if (examples[each]!.length < EXAMPLES) examples[each]!.push(samples.at(at).file);
    });
  }
  return {
    layout,
    isMultiLabel: isMultiLabel(dataset),
    classes: classes.map((name, at) => ({
      name: classLabel(name),
      train: trainCounts![at]!,
      val: valCounts![at]!,
      examples: examples[at]!,
    })),
    train: train.length,
    val: val.length,
    problems: problems.slice(0, MOST_PROBLEMS),
    problemCount: problems.length,
    obstacle: obstaclesToTraining(dataset)[0],
  };
}

/** Decodes every image, until `onProgress` gives false or other data is opened. */
export async function findUnreadable(
  onProgress: (share: number, found: readonly Problem[]) => Promise<boolean>,
): Promise<void> {
  const data = openedData();
  const samples = Samples.from(data.dataset.train, data.dataset.val);
  const batchSize = 32;
  const requests = evaluationRequests(samples, { size: [1, 1], cropFraction: 1, interpolation: 'bilinear' }, batchSize);
  await withLoader(data.source, async (loader) => {
    let done = 0;
    for await (const { unreadable } of prefetch(loader, requests)) {
      done = Math.min(samples.length, done + batchSize);
      if (current !== data || !(await onProgress(done / samples.length, unreadable))) return;
    }
  });
}

/** What training sees of one image, which `choice` picks. Undefined if none can be read. */
export async function previewAugmentation(
  settings: Settings,
  choice: number,
  options: Omit<PreviewOptions, 'rows'>,
): Promise<PreviewRow | undefined> {
  const { source, dataset } = openedData();
  const read = (file: string): Promise<Picture> => pictureContent(source, file).then(decodeContent);
  const seed = hash(settings.seed, choice);
  return (await previewOf(dataset.train, { ...settings, seed }, { ...options, rows: 1 }, read)).rows[0];
}
