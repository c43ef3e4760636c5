import { listSome, UserError } from '../errors.ts';
import { hash, Random } from '../random.ts';
import { classLabel } from './imagenet.ts';

export interface Sample {
  readonly file: string;
  readonly label: number;
}

export interface Problem {
  readonly file: string;
  readonly problem: string;
}

export interface Dataset {
  /** In words, for people. */
  readonly layout: string;
  readonly root: string;
  readonly classes: readonly string[];
  /** Everything, where the data has no splits. */
  readonly train: readonly Sample[];
  /** Empty where the data has no validation split. */
  readonly val: readonly Sample[];
  readonly problems: readonly Problem[];
}

export function countByClass(samples: readonly Sample[], classCount: number): number[] {
  const counts = new Array<number>(classCount).fill(0);
  for (const { label } of samples) counts[label]!++;
  return counts;
}

/** What makes a data set unfit to train on. */
export function obstaclesToTraining({ root, classes, train, val }: Dataset): Problem[] {
  const trainCounts = countByClass(train, classes.length);
  const valCounts = countByClass(val, classes.length);
  const trained = classes.filter((_, label) => trainCounts[label]! > 0);
  const untrained = classes.filter((_, label) => trainCounts[label] === 0 && valCounts[label]! > 0);
  if (trained.length < 2) {
    const found = trained.length === 0 ? 'no training pictures' : `training pictures of one class only (${trained[0]})`;
    return [{ file: root, problem: `has ${found}. Training needs two or more classes, each in its own folder` }];
  }
  if (untrained.length === 0) return [];
  const problem = `has validation pictures but no training pictures of ${listSome(untrained)}`;
  return [{ file: root, problem: `${problem}. Give each class the same name in both splits` }];
}

/** Moves a seeded share of each class from training to validation. A class of two or more is in both. */
export function holdOut(dataset: Dataset, share: number, seed: number): Dataset {
  const byClass = dataset.classes.map((): Sample[] => []);
  for (const sample of dataset.train) byClass[sample.label]!.push(sample);
  const held = new Set(
    byClass.flatMap((samples, label) => {
      const count = Math.min(samples.length - 1, Math.max(1, Math.round(share * samples.length)));
      const order = new Random(hash('hold-out', seed, dataset.classes[label]!)).permutation(samples.length);
      return Array.from(order.subarray(0, count), (index) => samples[index]!);
    }),
  );
  return {
    ...dataset,
    train: dataset.train.filter((sample) => !held.has(sample)),
    val: dataset.train.filter((sample) => held.has(sample)),
  };
}

/** The data as a run splits it: with a hold-out where it has no validation pictures, and else as it is. */
export function splitForRun(dataset: Dataset, settings: { readonly holdOut: number; readonly seed: number }): Dataset {
  return dataset.val.length === 0 && settings.holdOut > 0 ? holdOut(dataset, settings.holdOut, settings.seed) : dataset;
}

/** The pictures to score a model on: the validation split, or everything where there is none. */
function evaluationSamples(dataset: Dataset): readonly Sample[] {
  return dataset.val.length > 0 ? dataset.val : dataset.train;
}

/** `evaluationSamples`, labelled by the place of each class's name among `classes`, which are those of `owner`. */
export function labelledAs(dataset: Dataset, classes: readonly string[], owner: string): Sample[] {
  const places = new Map([classes.map(classLabel), classes].flatMap((names) => names.map((name, i) => [name, i])));
  const samples = evaluationSamples(dataset);
  const unknown = [...new Set(samples.map(({ label }) => dataset.classes[label]!))].filter((name) => !places.has(name));
  if (unknown.length > 0) {
    throw new UserError(
      `${dataset.root} has classes that ${owner} does not: ${listSome(unknown)}. ` +
        `Name the class folders after its classes: ${listSome(classes)}.`,
    );
  }
  return samples.map((sample) => ({ ...sample, label: places.get(dataset.classes[sample.label]!)! }));
}

/** Validates on `other` instead. Classes that only the former validation split had come last, and are dropped. */
export function withValidation(dataset: Dataset, other: Dataset): Dataset {
  const trained = countByClass(dataset.train, dataset.classes.length).findLastIndex((count) => count > 0) + 1;
  const classes = dataset.classes.slice(0, trained);
  return { ...dataset, classes, val: labelledAs(other, classes, dataset.root) };
}

/** Changes when a class, or a picture's name, label, split or place does, but not when the data is moved. */
export function fingerprint({ classes, train, val }: Dataset): string {
  const digest = (samples: readonly Sample[]): number =>
    samples.reduce((key, { file, label }) => hash(key, file.slice(file.lastIndexOf('/')).normalize(), label), 0);
  return (hash(classes.join('/'), digest(train), digest(val)) >>> 0).toString(16).padStart(8, '0');
}
