// Matches a data set's classes to a model's, or to another data set's: by name, or by number where either has no names.

import { didYouMean, listSome, UserError } from '../util/errors.ts';
import { counted } from '../util/format.ts';
import { option, say } from '../util/wording.ts';
import { labelText } from './cells.ts';
import { type Dataset, isMultiLabel, type Problem } from './dataset.ts';
import { classLabel, IMAGENET_CLASSES } from './labels/imagenet.ts';
import { areNumbers, areSparse, numberedClasses } from './labels/labels.ts';
import { ambiguity, misnumbering } from './labels/numbering.ts';
import { sentenceOf } from './problems.ts';
import type { Samples } from './samples.ts';

/** The images to score a model on: the validation split, or everything where there is none. */
function evaluationSamples(dataset: Dataset): Samples {
  return dataset.val.length > 0 ? dataset.val : dataset.train;
}

const classesUsed = (samples: Samples): number => samples.labels.reduce((most, label) => Math.max(most, label + 1), 0);

const areDigits = (classes: readonly string[]): boolean => classes.every((name) => /^\d+$/.test(name));
const areSparseNames = (classes: readonly string[]): boolean => areDigits(classes) && areSparse(classes.map(Number));

/** A table's sparse numbers are names, unless `classes` reach that far and are not named by such numbers themselves. */
function numberedBy(dataset: Dataset, classes: readonly string[]): Dataset {
  if (!dataset.hasList || dataset.hasNumbers || isMultiLabel(dataset) || !areSparseNames(dataset.classes))
    return dataset;
  const numbers = dataset.classes.map(Number);
  const count = numbers.reduce((most, number) => Math.max(most, number + 1), 0);
  if (count > classes.length || (areDigits(classes) && !areNumbers(classes))) return dataset;
  const [train, val] = [dataset.train, dataset.val].map((split) => split.relabelled((label) => numbers[label]!));
  return { ...dataset, classes: numberedClasses(count), hasNumbers: true, train: train!, val: val! };
}

/** Where either side has no names, the numbers in the data's files are all there is to go by. */
function matchesByNumber(dataset: Dataset, classes: readonly string[]): boolean {
  const isNameless = dataset.namesFile === undefined && areNumbers(dataset.classes);
  if (isNameless && areSparseNames(classes)) {
    const names = new Set(classes.map(Number));
    if (evaluationSamples(dataset).labels.every((label) => names.has(label))) return false;
  }
  return dataset.hasNumbers === true && (isNameless || areNumbers(classes));
}

/** Why the data's numbers may not be places among `classes`, as which `labelledAs` takes them. */
export function doubtsOnNumbers(given: Dataset, classes: readonly string[]): Problem[] {
  const dataset = numberedBy(given, classes);
  if (!matchesByNumber(dataset, classes)) return [];
  const samples = evaluationSamples(dataset);
  const doubt = misnumbering(samples, classes) ?? ambiguity(samples, classes);
  const fix = 'Name its classes, in the order of its own numbers, in a classes.txt beside it';
  return doubt ? [{ file: dataset.root, problem: `${doubt}. ${fix}` }] : [];
}

export function refuseDoubtfulNumbers(dataset: Dataset, classes: readonly string[]): void {
  const [doubt] = doubtsOnNumbers(dataset, classes);
  if (doubt) throw new UserError('invalid-data', sentenceOf(doubt));
}

/**
 * `evaluationSamples`, labelled by the place of each one's class among `classes`, which are those of `owner`. With
 * `isMulti`, that has several labels for an image, and so will these.
 */
export function labelledAs(given: Dataset, classes: readonly string[], owner: string, isMulti = false): Samples {
  if (isMultiLabel(given) && !isMulti) {
    throw new UserError(
      'invalid-data',
      say`${given.root} gives an image several labels, and ${owner} has one class for each. If each of its cells is one class, give ${option('multiLabel', false)}.`,
    );
  }
  const dataset = isMulti ? given : numberedBy(given, classes);
  const samples = evaluationSamples(dataset);
  if (!isMulti && matchesByNumber(dataset, classes)) {
    const first = samples.labels.findIndex((label) => label >= classes.length);
    if (first < 0) return samples;
    const beyond = samples.at(first);
    throw new UserError(
      'invalid-data',
      `${dataset.root} gives ${beyond.file} the label ${beyond.label}, but ${owner} has only ` +
        `${counted(classes.length, 'class', 'classes')}, from 0 to ${classes.length - 1}. Check that the two belong together, and that labels start at 0.`,
    );
  }
  const places = new Map(
    [classes.map(classLabel), classes].flatMap((names) => names.map((name, label) => [labelText(name), label])),
  );
  const names = dataset.classes.map(labelText);
  const used = new Set(samples.multi?.sets.flat() ?? samples.labels);
  const unknown = Array.from(used, (label) => names[label]!).filter((name) => !places.has(name));
  if (unknown.length > 0) {
    const fix = areNumbers(classes)
      ? 'Its classes are only numbered, so give a list of the images with those numbers'
      : `Name the classes after its own: ${listSome(classes)}`;
    const hint = unknown.length === 1 && !areNumbers(classes) ? didYouMean(unknown[0]!, classes.map(classLabel)) : '';
    throw new UserError(
      'invalid-data',
      `${dataset.root} has classes that ${owner} does not: ${listSome(unknown)}.${hint} ${fix}.`,
    );
  }
  return samples.relabelled((label) => places.get(names[label]!)!, isMulti ? classes.length : undefined);
}

export function beginsWith(classes: readonly string[], first: readonly string[]): boolean {
  return first.every((name, label) => name.normalize() === classes[label]?.normalize());
}

/**
 * Data whose classes are merely numbered takes on `classes`, a model's, if they are enough for its labels.
 * So does data whose names are the first of them. Any other is given back as it is.
 */
export function withClasses(given: Dataset, classes: readonly string[]): Dataset {
  const dataset = numberedBy(given, classes);
  const fits = areNumbers(dataset.classes) || beginsWith(classes, dataset.classes);
  return dataset.hasNumbers && fits && classes.length >= dataset.classes.length ? { ...dataset, classes } : given;
}

/** The classes of the training images and, where they go by number, any more that `other` needs. */
function classesWith(dataset: Dataset, other: Dataset): readonly string[] {
  const { classes, train, hasNumbers } = dataset;
  if (train.multi) return classes;
  // Classes that only the former validation split had come last.
  if (!hasNumbers) return classes.slice(0, classesUsed(train));
  const numbered = numberedBy(other, IMAGENET_CLASSES);
  const more = areNumbers(classes) ? numberedClasses(numbered.classes.length) : IMAGENET_CLASSES;
  const count = numbered.hasNumbers ? classesUsed(evaluationSamples(numbered)) : 0;
  return count > classes.length && beginsWith(more, classes) ? more.slice(0, count) : classes;
}

/** Validates on `other` instead, which is no test split whatever it is called. */
export function withValidation({ isTest: _, ...dataset }: Dataset, other: Dataset): Dataset {
  const classes = classesWith(dataset, other);
  const val = labelledAs(other, classes, dataset.root, isMultiLabel(dataset));
  refuseDoubtfulNumbers(other, classes);
  const groups = other.groups && { groups: new Map([...(dataset.groups ?? []), ...other.groups]) };
  return { ...dataset, classes, val, ...groups };
}
