// What a model gets right and wrong, image by image.

import type { Batch, Loader } from '../data/batches/batches.ts';
import type { Problem } from '../data/dataset.ts';
import type { Samples } from '../data/samples.ts';
import { type Evaluator, evaluateBatches, requireFinite } from '../train/evaluate.ts';
import type { Guess, Task } from '../train/task/task.ts';

export interface Verdict {
  readonly file: string;
  readonly label: number;
  readonly predicted: number;
  /** Of the predicted class. */
  readonly probability: number;
}

/** Of the confusion matrix. */
export type Cell = Pick<Verdict, 'label' | 'predicted'>;

export interface CountedCell extends Cell {
  readonly count: number;
  /** Of its true class's images. */
  readonly share: number;
}

interface ClassScores {
  /** Null for a class that was never predicted. */
  readonly precision: number | null;
  /** Null for a class without images. */
  readonly recall: number | null;
  /** How many images it has. */
  readonly support: number;
}

/** The `count` most probable classes of each image in the batch that could be read. */
export function guessesIn(
  { topClasses }: Task,
  { weights }: Pick<Batch, 'weights'>,
  logits: Float32Array,
  count: number,
): { place: number; guesses: Guess[] }[] {
  const classCount = logits.length / weights.length;
  return Array.from(weights).flatMap((weight, place) =>
    weight === 0
      ? []
      : { place, guesses: topClasses(logits.subarray(place * classCount, (place + 1) * classCount), count) },
  );
}

/** A verdict for each readable sample, in order. If the signal cuts it short, those made so far. */
export async function judge(
  task: Task,
  evaluator: Evaluator,
  loader: Loader,
  samples: Samples,
  onProgress?: (share: number) => void,
  signal?: AbortSignal,
): Promise<{ verdicts: Verdict[]; unreadable: Problem[] }> {
  const verdicts: Verdict[] = [];
  const unreadable: Problem[] = [];
  let done = 0;
  for await (const { batch, outputs } of evaluateBatches(evaluator, loader, samples)) {
    unreadable.push(...batch.unreadable);
    for (const { place, guesses } of guessesIn(task, batch, requireFinite(outputs.logits!), 1)) {
      verdicts.push({
        ...samples.at(done + place),
        predicted: guesses[0]!.index,
        probability: guesses[0]!.probability,
      });
    }
    done = Math.min(samples.length, done + evaluator.batchSize);
    onProgress?.(done / samples.length);
    if (signal?.aborted) break;
  }
  return { verdicts, unreadable };
}

/** Without the classes that have no image and were never guessed. The others are numbered anew, in their order. */
export function withClassesInUse(
  verdicts: readonly Verdict[],
  classes: readonly string[],
): { verdicts: Verdict[]; classes: string[] } {
  const used = [...new Set(verdicts.flatMap(({ label, predicted }) => [label, predicted]))].sort((a, b) => a - b);
  const places = new Map(used.map((label, place) => [label, place]));
  return {
    verdicts: verdicts.map((each) => ({
      ...each,
      label: places.get(each.label)!,
      predicted: places.get(each.predicted)!,
    })),
    classes: used.map((label) => classes[label]!),
  };
}

/** The cells of the confusion matrix that hold images, row by row. A row is a true class. */
export function confusionCells(verdicts: readonly Verdict[], classCount: number): CountedCell[] {
  const rows = Array.from({ length: classCount }, () => new Map<number, number>());
  for (const { label, predicted } of verdicts) rows[label]!.set(predicted, (rows[label]!.get(predicted) ?? 0) + 1);
  return rows.flatMap((row, label) => {
    const total = [...row.values()].reduce((sum, count) => sum + count, 0);
    return [...row]
      .sort(([a], [b]) => a - b)
      .map(([predicted, count]) => ({ label, predicted, count, share: count / total }));
  });
}

/** The ten wrong cells with the most images, the fullest first. */
export function frequentMistakes(cells: readonly CountedCell[]): CountedCell[] {
  return cells
    .filter(({ label, predicted }) => label !== predicted)
    .sort((a, b) => b.count - a.count)
    .slice(0, 10);
}

/** The surest first. */
export function verdictsIn(cell: Cell, verdicts: readonly Verdict[]): Verdict[] {
  return verdicts
    .filter(({ label, predicted }) => label === cell.label && predicted === cell.predicted)
    .sort((a, b) => b.probability - a.probability);
}

export function perClass(verdicts: readonly Verdict[], classCount: number): ClassScores[] {
  const tallies = Array.from({ length: classCount }, () => ({ hits: 0, predictions: 0, support: 0 }));
  for (const { label, predicted } of verdicts) {
    tallies[label]!.support++;
    tallies[predicted]!.predictions++;
    if (label === predicted) tallies[label]!.hits++;
  }
  return tallies.map(({ hits, predictions, support }) => ({
    precision: predictions > 0 ? hits / predictions : null,
    recall: support > 0 ? hits / support : null,
    support,
  }));
}

/** The wrong verdicts that the model was surest of, surest first. */
export function confidentMistakes(verdicts: readonly Verdict[], count: number): Verdict[] {
  return verdicts
    .filter(({ label, predicted }) => label !== predicted)
    .sort((a, b) => b.probability - a.probability)
    .slice(0, count);
}
