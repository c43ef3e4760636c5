// What a run shows in TensorBoard, as the records of one event file.
//
// A resumed run cuts the file back to its checkpoint. Which records there are, and how long each is, depends on the step
// and never on the clock, so a TensorBoard that had read beyond the cut finds itself between two records again.

import type { LogRow } from '../checkpoint/progress.ts';
import { stepsPerEpoch } from '../data/batches/order.ts';
import { learningRate } from '../settings/schedules.ts';
import type { StepReport, TrainEvent } from '../train/loop.ts';
import type { TrainingPlan } from '../train/run/run.ts';
import { decodeEvents, encodeFileStart, encodeScalars } from './event-file.ts';

const POINTS_PER_EPOCH = 20;
const MOST_STEPS_PER_POINT = 50;
const NO_STEPS = { count: 0, seconds: 0, loss: 0, top1: 0 };

/** A score that is absent has no point. */
interface Scores {
  readonly loss?: number | null;
  readonly top1?: number | null;
  readonly top5?: number | null;
  readonly map?: number;
  readonly f1?: number;
}

const now = (): number => Date.now() / 1000;

export class TensorBoardLog {
  /** What the file is to hold before the run's next step. */
  readonly opening: readonly Uint8Array[];
  private readonly steps: number;
  private readonly stepsPerPoint: number;
  /** The step of each tag's latest point. */
  private readonly latest = new Map<string, number>();
  private sincePoint = NO_STEPS;

  /** Of `earlier`, what the run has yet to reach is dropped. Epochs that it lacks are filled in from the run's log. */
  constructor(
    private readonly plan: TrainingPlan,
    earlier: Uint8Array = new Uint8Array(),
  ) {
    this.steps = stepsPerEpoch(plan.dataset.train.length, plan.settings);
    this.stepsPerPoint = Math.min(MOST_STEPS_PER_POINT, Math.ceil(this.steps / POINTS_PER_EPOCH));
    let kept = 0;
    for (const { step, values, end } of decodeEvents(earlier)) {
      if (step > plan.progress.step) break;
      for (const tag of Object.keys(values)) this.latest.set(tag, step);
      kept = end;
    }
    this.opening = [
      kept > 0 ? earlier.subarray(0, kept) : encodeFileStart(now()),
      ...plan.progress.log.flatMap((row) => [...this.training(row), ...this.closeEpoch(row)]),
    ];
  }

  /** The records to append. */
  note(event: TrainEvent): Uint8Array[] {
    if (event.type === 'step') return this.noteStep(event);
    if (event.type === 'epoch') return this.closeEpoch(event.log.at(-1)!);
    if (event.type === 'validated' && event.metrics)
      return this.validation(event.step, event.metrics, event.metrics.average);
    return [];
  }

  private noteStep({ step, count, seconds, sums }: StepReport): Uint8Array[] {
    const before = this.sincePoint;
    const all = {
      count: before.count + count,
      seconds: before.seconds + seconds,
      loss: before.loss + sums.loss!,
      top1: before.top1 + sums.top1!,
    };
    const isDue = (step % this.steps) % this.stepsPerPoint === 0 && all.count > 0;
    this.sincePoint = isDue ? NO_STEPS : all;
    if (!isDue) return [];
    return this.training({
      step,
      loss: all.loss / all.count,
      top1: all.top1 / all.count,
      lr: learningRate(this.plan.settings, this.steps, step - 1),
      imagesPerSecond: all.count / all.seconds,
    });
  }

  private closeEpoch(row: LogRow): Uint8Array[] {
    const own = { loss: row.valLoss, top1: row.valTop1, top5: row.valTop5, map: row.valMap, f1: row.valF1 };
    const average = { loss: row.emaLoss, top1: row.emaTop1, top5: row.emaTop5, map: row.emaMap, f1: row.emaF1 };
    return this.validation(row.step, own, average);
  }

  private training(row: Pick<LogRow, 'step' | 'loss' | 'top1' | 'lr' | 'imagesPerSecond'>): Uint8Array[] {
    return this.record(row.step, {
      'train/loss': row.loss,
      'train/top1': row.top1,
      'train/lr': row.lr,
      'train/images_per_second': row.imagesPerSecond,
    });
  }

  private validation(step: number, scores: Scores, ofAverage: Scores = {}): Uint8Array[] {
    const tagged = (group: string, { loss, top1, top5, map, f1 }: Scores): Record<string, Scores['loss']> => ({
      [`${group}/loss`]: loss,
      [`${group}/top1`]: top1,
      [`${group}/top5`]: top5,
      [`${group}/map`]: map,
      [`${group}/f1`]: f1,
    });
    return this.record(step, { ...tagged('val', scores), ...tagged('val_ema', ofAverage) });
  }

  /** No tag gets a step twice, or one before its latest. */
  private record(step: number, byTag: Readonly<Record<string, number | null | undefined>>): Uint8Array[] {
    const values: Record<string, number> = {};
    for (const [tag, value] of Object.entries(byTag)) {
      if (typeof value !== 'number' || step <= (this.latest.get(tag) ?? 0)) continue;
      values[tag] = value;
      this.latest.set(tag, step);
    }
    return Object.keys(values).length > 0 ? [encodeScalars({ time: now(), step, values })] : [];
  }
}
