// What a model gets right and wrong, image by image.

import type { Loader } from '../data/batches/batches.ts';
import type { Problem } from '../data/dataset.ts';
import type { Samples } from '../data/samples.ts';
import { type Evaluator, evaluateBatches, requireFinite } from '../train/evaluate.ts';
import { logitsIn, tagged } from '../train/metrics.ts';
import type { HeldOut } from '../train/task/calibration.ts';
import type { Tagged } from '../train/task/multi-label.ts';
import type { Task } from '../train/task/task.ts';

export interface Verdict {
  readonly file: string;
  readonly label: number;
  readonly predicted: number;
  /** Of the predicted class. */
  readonly probability: number;
  /** Of a multi-label model. */
  readonly tags?: Tagged;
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

export function verdictOn(task: Task, file: string, image: HeldOut): Verdict {
  const { index, probability } = task.topClasses(image.logits, 1)[0]!;
  return {
    file,
    label: image.label,
    predicted: index,
    probability,
    ...(task.thresholds && { tags: tagged(task, image) }),
  };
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
    for (const image of logitsIn(batch, requireFinite(outputs.logits!)))
      verdicts.push(verdictOn(task, samples.at(done + image.place).file, image));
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

export interface WrongLabels {
  readonly file: string;
  readonly missed: readonly number[];
  readonly added: readonly number[];
  /** The farthest that one of those classes' probabilities is from the truth. */
  readonly error: number;
}

/** The images that a multi-label model gives other classes than their own, the worst first. */
export function wrongLabels(verdicts: readonly Verdict[], thresholds: readonly number[]): WrongLabels[] {
  return verdicts
    .flatMap(({ file, tags }) => {
      const { labels, probabilities } = tags!;
      const missed = labels.filter((label) => probabilities[label]! < thresholds[label]!);
      const added = [...thresholds.keys()].filter(
        (label) => probabilities[label]! >= thresholds[label]! && !labels.includes(label),
      );
      const errors = [
        ...missed.map((label) => 1 - probabilities[label]!),
        ...added.map((label) => probabilities[label]!),
      ];
      return errors.length > 0 ? { file, missed, added, error: errors.reduce((a, b) => Math.max(a, b)) } : [];
    })
    .sort((a, b) => b.error - a.error);
}
