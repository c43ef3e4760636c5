// A run's log as Chainer's LogReport writes it, for the tools that people have built on that.

import type { LogRow } from '../checkpoint/progress.ts';
import { stepsPerEpoch } from '../data/batches/order.ts';
import { learningRate } from '../settings/schedules.ts';
import type { TrainEvent } from '../train/loop.ts';
import type { TrainingPlan } from '../train/run/run.ts';
import type { Metrics } from '../train/task/task.ts';

/** Under Chainer's keys, such as `epoch`, `iteration`, `elapsed_time` and `validation/main/loss`. */
export type ChainerLogRow = Readonly<Record<string, number>>;

/** The report that closes each epoch. Chainer's `epoch` counts those that are complete. */
export function rowsByEpoch(rows: readonly ChainerLogRow[]): Map<number, ChainerLogRow> {
  return new Map(rows.toReversed().map((row) => [row.epoch ?? 0, row]));
}

/** The epochs of Chainer's log as rows of ours. One whose loss was not finite has none. */
export function fromChainerLog(rows: readonly ChainerLogRow[], { settings, dataset }: TrainingPlan): LogRow[] {
  const finite = (value?: number): number | null => (Number.isFinite(value) ? value! : null);
  let before = 0;
  return [...rowsByEpoch(rows)].reverse().flatMap(([epoch, row]) => {
    const [loss, top1] = [finite(row['main/loss']), finite(row['main/accuracy'])];
    if (!Number.isInteger(epoch) || epoch < 1 || loss === null || top1 === null) return [];
    const seconds = Math.max(0, (finite(row.elapsed_time) ?? 0) - before);
    before += seconds;
    return {
      epoch,
      step: epoch * stepsPerEpoch(dataset.train.length, settings),
      lr: finite(row.lr) ?? settings.lr,
      loss,
      top1,
      valLoss: finite(row['validation/main/loss']),
      valTop1: finite(row['validation/main/accuracy']),
      valTop5: null,
      imagesPerSecond: seconds > 0 ? dataset.train.length / seconds : 0,
      seconds,
    };
  });
}

type Means = Map<string, { sum: number; count: number }>;

/** A row for each epoch or, with `everySteps`, for each multiple of that. It has the means since the row before. */
export class ChainerLog {
  readonly rows: ChainerLogRow[];
  private readonly means: Means = new Map();
  private readonly stepsAhead: number;
  private readonly start: number;

  /** Those of `earlier` that the run has yet to reach are dropped. */
  constructor(
    private readonly plan: TrainingPlan,
    earlier: readonly ChainerLogRow[],
    private readonly everySteps?: number,
  ) {
    const { step, log, totals, seconds, inherited } = plan.progress;
    this.stepsAhead = inherited?.stepsAhead ?? 0;
    this.rows = earlier.filter(({ iteration = Infinity }) => iteration <= step + this.stepsAhead);
    this.start = performance.now() / 1000 - (this.rows.at(-1)?.elapsed_time ?? 0) - (everySteps ? 0 : seconds);
    const latest = log.at(-1);
    // A kill may come between an epoch's checkpoint and its row. Only auxiliary heads' losses are then lost.
    if (
      !everySteps &&
      latest?.step === step &&
      (this.rows.at(-1)?.epoch ?? inherited?.epochs ?? 0) === latest.epoch - 1
    ) {
      this.start -= latest.seconds;
      this.add({ loss: latest.loss, top1: latest.top1 }, 1);
      this.note({ type: 'epoch', log, isBest: false });
    }
    if (!everySteps && totals.count > 0) this.add({ loss: totals.loss, top1: totals.top1 }, totals.count);
  }

  /** True if it added a row. */
  note(event: TrainEvent): boolean {
    const { length } = this.rows;
    if (event.type === 'step') this.add(event.sums, event.count);
    else if (event.type === 'validated') this.report(event.step, event.metrics);
    else if (event.type === 'epoch') {
      const { step, valLoss: loss, valTop1: top1 } = event.log.at(-1)!;
      if (step % (this.everySteps ?? 1) === 0)
        this.report(step, loss === null || top1 === null ? null : { loss, top1 });
    }
    return this.rows.length > length;
  }

  private add(sums: Readonly<Record<string, number>>, count: number): void {
    for (const [name, sum] of Object.entries(sums)) {
      if (name !== 'top1' && !name.startsWith('loss')) continue;
      const key = `main/${name === 'top1' ? 'accuracy' : name}`;
      const before = this.means.get(key) ?? { sum: 0, count: 0 };
      this.means.set(key, { sum: before.sum + sum, count: before.count + count });
    }
  }

  private report(step: number, validation: Pick<Metrics, 'loss' | 'top1'> | null): void {
    const { settings, dataset } = this.plan;
    const steps = stepsPerEpoch(dataset.train.length, settings);
    this.rows.push({
      ...Object.fromEntries([...this.means].map(([key, { sum, count }]) => [key, sum / Math.max(1, count)])),
      ...(validation && { 'validation/main/loss': validation.loss, 'validation/main/accuracy': validation.top1 }),
      lr: learningRate(settings, steps, step - 1),
      epoch: Math.floor(step / steps),
      iteration: step + this.stepsAhead,
      elapsed_time: performance.now() / 1000 - this.start,
    });
    this.means.clear();
  }
}
