// The bar that shows a run's progress.

import { stepsPerEpoch } from '../../../src/data/batches/order.ts';
import { Pace } from '../../../src/report/pace.ts';
import { exchangeTime } from '../../../src/report/run-summary.ts';
import type { TrainEvent } from '../../../src/train/loop.ts';
import type { TrainingPlan } from '../../../src/train/run/run.ts';
import { duration } from '../../../src/util/format.ts';
import { terminal } from './terminal.ts';

export class TrainingProgress {
  private readonly steps: number;
  private readonly pace: Pace;
  private step: number;

  constructor(private readonly plan: TrainingPlan) {
    this.steps = stepsPerEpoch(plan.dataset.train.length, plan.settings);
    this.pace = new Pace(plan);
    this.step = plan.progress.step;
  }

  show(event: TrainEvent): void {
    const { pace, steps } = this;
    pace.note(event);
    const left = pace.secondsLeft === null ? '' : `${duration(pace.secondsLeft)} left`;
    if (event.type === 'step') {
      this.step = event.step;
      const done = ((event.step - 1) % steps) + 1;
      const speed = `${pace.imagesPerSecond.toFixed(1)} images/s`;
      const waiting = `${Math.round(100 * pace.waitingShare)}% data wait`;
      const exchange = event.exchanged > 0 ? `  ${exchangeTime(event.exchanged)}` : '';
      const details = `${done}/${steps}  loss ${event.epoch.loss.toFixed(2)}  ${speed}  ${waiting}${exchange}  ${left}`;
      terminal.progress(this.label(), done / steps, details);
    } else if (event.type === 'validation') {
      const total = this.plan.dataset.val.length;
      terminal.progress(this.label(), event.done / total, `validating ${event.done}/${total}  ${left}`);
    } else if (event.type === 'features') {
      const { done, total } = event;
      terminal.progress(
        'features',
        done / total,
        `${done}/${total}  ${pace.imagesPerSecond.toFixed(1)} images/s  ${left}`,
      );
    }
  }

  private label(): string {
    if (this.step === 0) return 'head';
    return `epoch ${Math.ceil(this.step / this.steps)}/${this.plan.settings.epochs}`;
  }
}
