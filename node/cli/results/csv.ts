// Predictions as CSV, with a row for each image. docs/reports.md describes the columns.

import { parse } from 'node:path';
import { stringify } from 'csv-stringify/sync';
import type { Labelled } from '../../../src/data/dataset.ts';
import { classLabel } from '../../../src/data/labels/imagenet.ts';
import type { Answer } from '../../../src/inference/answers.ts';
import type { Classifier } from '../../../src/inference/classifier.ts';

export interface Prediction extends Answer {
  readonly file: string;
  /** Where that is known. */
  readonly truth?: Labelled;
}

/** All that float32 logits can tell. */
const DIGITS = 6;

// Where spreadsheets split at semicolons or tabs, a formula could otherwise begin after one.
export const csvLines = (rows: unknown[][]): string =>
  stringify(rows, { escape_formulas: true, quoted_match: /[;\t]/ });

export interface Csv {
  readonly header: string;
  rows(predictions: readonly Prediction[]): string;
}

/** As competitions ask for it: each image's name without its folder and ending, and its label, or its labels with spaces between. */
export function submissionCsv(classes: readonly string[], titles: readonly string[]): Csv {
  // A negative number is no formula, and a grader would not know it with a mark.
  const cell = (text: string): string | bigint => (/^-[1-9]\d*$/.test(text) ? BigInt(text) : text);
  return {
    header: csvLines([[...titles]]),
    rows: (predictions) =>
      csvLines(
        predictions.map(({ file, guesses, present = [guesses[0]!.index] }) =>
          [parse(file).name, present.map((label) => classes[label]).join(' ')].map(cell),
        ),
      ),
  };
}

type Column = readonly [title: string, cell: (prediction: Prediction) => unknown];

const rounded = (value?: number): number | undefined => value && Number(value.toPrecision(DIGITS));
const ascending = (labels: readonly number[] = []): string => labels.toSorted((a, b) => a - b).join();

export function predictionsCsv(
  { weights, task }: Classifier,
  { top, hasTruth }: { top: number; hasTruth: boolean },
): Csv {
  const classes = weights.classes.map(classLabel);
  const listed = (labels: readonly number[] = []): string => labels.map((label) => classes[label]).join('|');
  const ofTruth: Column[] = task.thresholds
    ? [
        ['truth', ({ truth }) => listed(truth!.labels)],
        ['correct', ({ truth, present }) => Number(ascending(truth!.labels) === ascending(present))],
      ]
    : [
        ['truth', ({ truth }) => classes[truth!.label]],
        ['truth_index', ({ truth }) => truth!.label],
        ['correct', ({ truth, guesses }) => Number(truth!.label === guesses[0]!.index)],
      ];
  const ofGuesses = Array.from({ length: Math.min(top, classes.length) }, (_, at): Column[] => [
    [`label_${at + 1}`, ({ guesses }) => classes[guesses[at]!.index]],
    [`index_${at + 1}`, ({ guesses }) => guesses[at]!.index],
    [`probability_${at + 1}`, ({ guesses }) => rounded(guesses[at]!.probability)],
  ]);
  const ofPresent: Column[] = task.thresholds ? [['labels', ({ present }) => listed(present)]] : [];
  const ofNovelty: Column[] = weights.prototypes && !hasTruth ? [['novelty', ({ novelty }) => rounded(novelty)]] : [];
  const columns: Column[] = [
    ['file', ({ file }) => file],
    ...(hasTruth ? ofTruth : []),
    ...ofPresent,
    ...ofGuesses.flat(),
    ...ofNovelty,
  ];
  return {
    header: csvLines([columns.map(([title]) => title)]),
    rows: (predictions) => csvLines(predictions.map((prediction) => columns.map(([, cell]) => cell(prediction)))),
  };
}
