import { didYouMean, listSome, UserError } from '../errors.ts';
import { hash, Random } from '../random.ts';
import { counted } from '../report/format.ts';
import { classLabel, IMAGENET_CLASSES } from './labels/imagenet.ts';
import { areNumbers, numberedClasses } from './labels/labels.ts';
import { ambiguity, misnumbering } from './labels/numbering.ts';
import { partsOf } from './paths.ts';
import { sentenceOf } from './problems.ts';
import type { Samples } from './samples.ts';

export interface Sample {
  /** A picture's path, or a record's name (see `recordName`). */
  readonly file: string;
  readonly label: number;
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
}

export interface Dataset {
  /** In words, for people. */
  readonly layout: string;
  /** The folder or the file. */
  readonly root: string;
  /** Those that it was opened with, which a run keeps so that it can be resumed. */
  readonly options?: DataOptions;
  readonly classes: readonly string[];
  /** Whether its files give classes as numbers, so that a class may have no pictures and no name. */
  readonly hasNumbers?: boolean;
  /** The file that names those numbers. */
  readonly namesFile?: string;
  /** Whether a list gives its pictures' paths. */
  readonly hasList?: boolean;
  /** Everything, where the data has no splits. */
  readonly train: Samples;
  /** Empty where the data has no validation split. */
  readonly val: Samples;
  readonly problems: readonly Problem[];
}

export function countByClass(samples: Samples, classCount: number): number[] {
  const counts = new Array<number>(classCount).fill(0);
  for (const label of samples.labels) counts[label]!++;
  return counts;
}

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
    const found = trained.length === 0 ? 'no training pictures' : `training pictures of one class only (${trained[0]})`;
    const where = !hasNumbers
      ? ', each in its own folder'
      : train.length > 0
        ? ''
        : ', in a file with train in its name';
    return [{ file: root, problem: `has ${found}. Training needs two or more classes${where}` }];
  }
  const untrained = hasNumbers ? [] : untrainedClasses(dataset);
  if (untrained.length === 0) return [];
  const problem = `has validation pictures but no training pictures of ${listSome(untrained)}`;
  return [{ file: root, problem: `${problem}. Give each class the same name in both splits` }];
}

/** Numbers cannot be misspelt, so a class with validation pictures alone is no obstacle. It is worth a warning. */
export function cautionsOnTraining(dataset: Dataset): Problem[] {
  const untrained = dataset.hasNumbers && dataset.train.length > 0 ? untrainedClasses(dataset) : [];
  if (untrained.length === 0) return [];
  const which = `${untrained.length === 1 ? 'class' : 'classes'} ${listSome(untrained)}`;
  return [{ file: dataset.root, problem: `has no training pictures of ${which}, but validation has some` }];
}

/** Moves a seeded share of each class from training to validation. A class of two or more is in both. */
export function holdOut(dataset: Dataset, share: number, seed: number): Dataset {
  const { classes, train } = dataset;
  // For each class, whether its first, second, … picture is held out.
  const marks = countByClass(train, classes.length).map((size, label) => {
    const count = Math.min(size - 1, Math.max(1, Math.round(share * size)));
    const marked = new Uint8Array(size);
    for (const at of new Random(hash('hold-out', seed, classes[label]!)).permutation(size).subarray(0, count))
      marked[at] = 1;
    return marked;
  });
  const seen = new Uint32Array(classes.length);
  const held = train.labels.map((label) => marks[label]![seen[label]!++]!);
  return { ...dataset, train: train.where((_, at) => held[at] === 0), val: train.where((_, at) => held[at] === 1) };
}

/** The data as a run splits it: with a hold-out where it has no validation pictures, and else as it is. */
export function splitForRun(dataset: Dataset, settings: { readonly holdOut: number; readonly seed: number }): Dataset {
  return dataset.val.length === 0 && settings.holdOut > 0 ? holdOut(dataset, settings.holdOut, settings.seed) : dataset;
}

/** The pictures to score a model on: the validation split, or everything where there is none. */
function evaluationSamples(dataset: Dataset): Samples {
  return dataset.val.length > 0 ? dataset.val : dataset.train;
}

const classesUsed = (samples: Samples): number => samples.labels.reduce((most, label) => Math.max(most, label + 1), 0);

/** Where either side has no names, the numbers in the data's files are all there is to go by. */
function matchesByNumber(dataset: Dataset, classes: readonly string[]): boolean {
  const isNameless = dataset.namesFile === undefined && areNumbers(dataset.classes);
  return dataset.hasNumbers === true && (isNameless || areNumbers(classes));
}

/** Why the data's numbers may not be places among `classes`, as which `labelledAs` takes them. */
export function doubtsOnNumbers(dataset: Dataset, classes: readonly string[]): Problem[] {
  if (!matchesByNumber(dataset, classes)) return [];
  const samples = evaluationSamples(dataset);
  const doubt = misnumbering(samples, classes) ?? ambiguity(samples, classes);
  const fix = 'Name its classes, in the order of its own numbers, in a classes.txt beside it';
  return doubt ? [{ file: dataset.root, problem: `${doubt}. ${fix}` }] : [];
}

export function refuseDoubtfulNumbers(dataset: Dataset, classes: readonly string[]): void {
  const [doubt] = doubtsOnNumbers(dataset, classes);
  if (doubt) throw new UserError(sentenceOf(doubt));
}

/** `evaluationSamples`, labelled by the place of each one's class among `classes`, which are those of `owner`. */
export function labelledAs(dataset: Dataset, classes: readonly string[], owner: string): Samples {
  const samples = evaluationSamples(dataset);
  if (matchesByNumber(dataset, classes)) {
    const first = samples.labels.findIndex((label) => label >= classes.length);
    if (first < 0) return samples;
    const beyond = samples.at(first);
    throw new UserError(
      `${dataset.root} gives ${beyond.file} the label ${beyond.label}, but ${owner} has only ` +
        `${counted(classes.length, 'class', 'classes')}, from 0 to ${classes.length - 1}. Check that the two belong together, and that labels start at 0.`,
    );
  }
  const places = new Map(
    [classes.map(classLabel), classes].flatMap((names) => names.map((name, label) => [name.normalize(), label])),
  );
  const names = dataset.classes.map((name) => name.normalize());
  const unknown = Array.from(new Set(samples.labels), (label) => names[label]!).filter((name) => !places.has(name));
  if (unknown.length > 0) {
    const fix = areNumbers(classes)
      ? 'Its classes are only numbered, so give a list of the pictures with those numbers'
      : `Name the classes after its own: ${listSome(classes)}`;
    const hint = unknown.length === 1 && !areNumbers(classes) ? didYouMean(unknown[0]!, classes.map(classLabel)) : '';
    throw new UserError(`${dataset.root} has classes that ${owner} does not: ${listSome(unknown)}.${hint} ${fix}.`);
  }
  return samples.relabelled((label) => places.get(names[label]!)!);
}

export function beginsWith(classes: readonly string[], first: readonly string[]): boolean {
  return first.every((name, label) => name.normalize() === classes[label]?.normalize());
}

/**
 * Data whose classes are merely numbered takes on `classes`, a model's, if they are enough for its labels.
 * So does data whose names are the first of them. Any other is given back as it is.
 */
export function withClasses(dataset: Dataset, classes: readonly string[]): Dataset {
  const fits = areNumbers(dataset.classes) || beginsWith(classes, dataset.classes);
  return dataset.hasNumbers && fits && classes.length >= dataset.classes.length ? { ...dataset, classes } : dataset;
}

/** The classes of the training pictures and, where they go by number, any more that `other` needs. */
function classesWith(dataset: Dataset, other: Dataset): readonly string[] {
  const { classes, train, hasNumbers } = dataset;
  // Classes that only the former validation split had come last.
  if (!hasNumbers) return classes.slice(0, classesUsed(train));
  const more = areNumbers(classes) ? numberedClasses(other.classes.length) : IMAGENET_CLASSES;
  const count = other.hasNumbers ? classesUsed(evaluationSamples(other)) : 0;
  return count > classes.length && beginsWith(more, classes) ? more.slice(0, count) : classes;
}

/** Validates on `other` instead. */
export function withValidation(dataset: Dataset, other: Dataset): Dataset {
  const classes = classesWith(dataset, other);
  const val = labelledAs(other, classes, dataset.root);
  refuseDoubtfulNumbers(other, classes);
  return { ...dataset, classes, val };
}

/** Every save asks for these again. */
const digests = new WeakMap<Samples, number>();

function digest(samples: Samples): number {
  if (!digests.has(samples)) {
    let key = 0;
    for (const { file, label } of samples) key = hash(key, `/${partsOf(file)[1].normalize()}`, label);
    digests.set(samples, key);
  }
  return digests.get(samples)!;
}

/** Changes when a class, or a picture's name, label, split or place does, but not when the data is moved. */
export function fingerprint({ classes, train, val }: Dataset): string {
  return (hash(classes.join('/'), digest(train), digest(val)) >>> 0).toString(16).padStart(8, '0');
}
