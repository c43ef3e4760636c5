// Predictions as CSV, with a row for each image. docs/reports.md describes the columns.

import { parse } from 'node:path';
import { stringify } from 'csv-stringify/sync';
import type { Guess } from '../../../src/train/task/task.ts';

export interface Prediction {
  readonly file: string;
  /** Its class, where that is known. */
  readonly truth?: number;
  /** Best first. */
  readonly guesses: readonly Guess[];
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

/** As competitions ask for it: each image's name without its folder and ending, and its label. */
export function submissionCsv(classes: readonly string[], titles: readonly string[]): Csv {
  // A negative number is no formula, and a grader would not know it with a mark.
  const cell = (text: string): string | bigint => (/^-[1-9]\d*$/.test(text) ? BigInt(text) : text);
  return {
    header: csvLines([[...titles]]),
    rows: (predictions) =>
      csvLines(predictions.map(({ file, guesses }) => [parse(file).name, classes[guesses[0]!.index]!].map(cell))),
  };
}

export class PredictionsCsv implements Csv {
  readonly header: string;

  /** `classes` are named as they are shown. */
  constructor(
    private readonly classes: readonly string[],
    { top, hasTruth }: { top: number; hasTruth: boolean },
  ) {
    const ofPicture = ['file', ...(hasTruth ? ['truth', 'truth_index', 'correct'] : [])];
    const ofGuesses = Array.from({ length: Math.min(top, classes.length) }, (_, at) =>
      ['label', 'index', 'probability'].map((name) => `${name}_${at + 1}`),
    );
    this.header = csvLines([[...ofPicture, ...ofGuesses.flat()]]);
  }

  rows(predictions: readonly Prediction[]): string {
    const { classes } = this;
    return csvLines(
      predictions.map(({ file, truth, guesses }) => [
        file,
        ...(truth === undefined ? [] : [classes[truth], truth, Number(truth === guesses[0]!.index)]),
        ...guesses.flatMap(({ index, probability }) => [
          classes[index],
          index,
          Number(probability.toPrecision(DIGITS)),
        ]),
      ]),
    );
  }
}
