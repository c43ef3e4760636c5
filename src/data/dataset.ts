import { listSome } from '../util/errors.ts';
import { hash } from '../util/random.ts';
import type { Split } from './holdout/split.ts';
import type { TrainedOn } from './holdout/trained-on.ts';
import { classLabel } from './labels/imagenet.ts';
import type { Samples } from './samples.ts';

export interface Labelled {
  /** In multi-label data, the rarest of `labels` or `NO_LABEL`, by which splits and sampling are stratified. */
  readonly label: number;
  /** In multi-label data, all the image's classes. */
  readonly labels?: readonly number[];
}

export interface Sample extends Labelled {
  /** An image's path, or a record's name (see `recordName`). */
  readonly file: string;
}

export interface Problem {
  readonly file: string;
  readonly problem: string;
}

/** What a user may say of a data set beside its name. */
export interface DataOptions {
  /** The folder that the paths in lists start from. */
  readonly root?: string;
  /** A RecordIO file's index. In a folder, the training file's. */
  readonly index?: string;
  /** The column of a table that holds the labels, or its 0/1 columns with commas between them. */
  readonly labelColumn?: string;
  /** Whether an image may have several labels. By default the labels show it. */
  readonly multiLabel?: boolean;
  /** The column of a table that holds each image's split. */
  readonly splitColumn?: string;
  /** What keeps images on one side of a split, such as a patient: a table's column, or a pattern in their paths. */
  readonly group?: string;
}

export function dataOptionsOf({ root, index, labelColumn, multiLabel, splitColumn, group }: DataOptions): DataOptions {
  const stated = Object.entries({ root, index, labelColumn, multiLabel, splitColumn, group });
  return Object.fromEntries(stated.filter(([, value]) => value !== undefined));
}

export interface Dataset {
  /** In words, for people. */
  readonly layout: string;
  /** The folder or the file. */
  readonly root: string;
  /** Those that it was opened with, which a run keeps so that it can be resumed. */
  readonly options?: DataOptions;
  readonly classes: readonly string[];
  /** Whether its files give classes as numbers, so that a class may have no images and no name. */
  readonly hasNumbers?: boolean;
  /** The file that names those numbers. */
  readonly namesFile?: string;
  /** Whether a list gives its images' paths. */
  readonly hasList?: boolean;
  /** Everything, where the data has no splits. */
  readonly train: Samples;
  /** Empty where the data has no validation split. */
  readonly val: Samples;
  /** Whether `val` is the data's test split, which reports and chooses nothing. */
  readonly isTest?: boolean;
  /** Each image's group by its `file`, where the option `group` names a column. */
  readonly groups?: ReadonlyMap<string, string>;
  readonly problems: readonly Problem[];
  /** In a run's data: how it was divided, and the record for its checkpoints. */
  readonly split?: Split;
  readonly trainedOn?: () => TrainedOn;
}

export function countByClass(samples: Samples, classCount: number): number[] {
  const counts = new Array<number>(classCount).fill(0);
  for (const label of samples.multi?.sets.flat() ?? samples.labels) if (label >= 0) counts[label]!++;
  return counts;
}

export const isMultiLabel = ({ train, val }: Pick<Dataset, 'train' | 'val'>): boolean =>
  Boolean(train.multi ?? val.multi);

function untrainedClasses({ classes, train, val }: Dataset): string[] {
  const trainCounts = countByClass(train, classes.length);
  const valCounts = countByClass(val, classes.length);
  return classes.filter((_, label) => trainCounts[label] === 0 && valCounts[label]! > 0).map(classLabel);
}

/** What makes a data set unfit to train on. */
export function obstaclesToTraining(dataset: Dataset): Problem[] {
  const { root, classes, train, hasNumbers } = dataset;
  const trainCounts = countByClass(train, classes.length);
  const trained = classes.filter((_, label) => trainCounts[label]! > 0).map(classLabel);
  if (trained.length < 2) {
    const found = trained.length === 0 ? 'no training images' : `training images of one class only (${trained[0]})`;
    const where = !hasNumbers
      ? ', each in its own folder'
      : train.length > 0
        ? ''
        : ', in a file with train in its name';
    return [{ file: root, problem: `has ${found}. Training needs two or more classes${where}` }];
  }
  const untrained = hasNumbers || isMultiLabel(dataset) ? [] : untrainedClasses(dataset);
  if (untrained.length === 0) return [];
  const problem = `has validation images but no training images of ${listSome(untrained)}`;
  return [{ file: root, problem: `${problem}. Give each class the same name in both splits` }];
}

/** Numbers cannot be misspelt, and tags are often rare, so one with validation images alone is only worth a warning. */
export function cautionsOnTraining(dataset: Dataset): Problem[] {
  const untrained =
    (dataset.hasNumbers || isMultiLabel(dataset)) && dataset.train.length > 0 ? untrainedClasses(dataset) : [];
  if (untrained.length === 0) return [];
  const which = `${untrained.length === 1 ? 'class' : 'classes'} ${listSome(untrained)}`;
  return [{ file: dataset.root, problem: `has no training images of ${which}, but validation has some` }];
}

/** Every save asks for these again. */
const digests = new WeakMap<Samples, number>();

function digest(samples: Samples): number {
  if (!digests.has(samples)) {
    let key = 0;
    for (let at = 0; at < samples.length; at++)
      key = hash(key, '/', samples.partsAt(at)[1].normalize(), samples.multi?.sets[at]?.join() ?? samples.labels[at]!);
    digests.set(samples, key);
  }
  return digests.get(samples)!;
}

/** Changes when a class, or an image's name, label, split or place does, but not when the data is moved. */
export function fingerprint({ classes, train, val }: Dataset): string {
  return (hash(classes.join('/'), digest(train), digest(val)) >>> 0).toString(16).padStart(8, '0');
}
