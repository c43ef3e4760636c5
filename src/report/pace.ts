// How fast a run goes, and how long it has left.

import { stepsPerEpoch } from '../data/batches/order.ts';
import type { TrainEvent } from '../train/loop.ts';
import type { TrainingPlan } from '../train/run/run.ts';

/** The weight of the past in the speed shown. */
const SMOOTHING = 0.9;
/** A guess at a validation image's time against a training image's, until one has been timed. */
const VALIDATION_COST = 0.35;

export class Pace {
  /** Of late. Zero until some work has been timed. */
  imagesPerSecond = 0;
  /** To the end of the run, with its validations. Null until some work has been timed. */
  secondsLeft: number | null = null;
  /** The share of the time spent waiting for images. */
  waitingShare = 0;

  private readonly steps: number;
  private readonly recent = { steps: 0, count: 0, seconds: 0, waited: 0 };
  private isFirstStep = true;
  private step: number;
  private validationSeconds: number | undefined;

  constructor(private readonly plan: TrainingPlan) {
    this.steps = stepsPerEpoch(plan.dataset.train.length, plan.settings);
    this.step = plan.progress.step;
  }

  note(event: TrainEvent): void {
    const { recent } = this;
    if (event.type === 'step') {
      this.step = event.step;
      recent.steps = SMOOTHING * recent.steps + 1;
      for (const key of ['count', 'seconds', 'waited'] as const) recent[key] = SMOOTHING * recent[key] + event[key];
      // A browser's clock is coarse, and may see no time pass in a step.
      if (recent.seconds > 0) {
        this.imagesPerSecond = recent.count / recent.seconds;
        this.waitingShare = recent.waited / recent.seconds;
      }
      this.secondsLeft = this.estimate(0);
      // The first step also pays for compiling, and says nothing of the rest.
      if (this.isFirstStep && event.step % this.steps !== 0) {
        Object.assign(recent, { steps: 0, count: 0, seconds: 0, waited: 0 });
      }
      this.isFirstStep = false;
    } else if (event.type === 'validation') {
      const share = event.done / this.plan.dataset.val.length;
      if (share > 0) this.validationSeconds = event.seconds / share;
      this.secondsLeft = this.estimate(share);
    } else if (event.type === 'features' && event.seconds > 0) {
      // The epochs that follow take little beside this.
      this.imagesPerSecond = event.done / event.seconds;
      this.secondsLeft = (event.total - event.done) / this.imagesPerSecond;
    }
  }

  private estimate(validated: number): number | null {
    const { settings, dataset } = this.plan;
    const perStep = this.recent.seconds / this.recent.steps;
    const validation = this.validationSeconds ?? (VALIDATION_COST * perStep * dataset.val.length) / settings.batchSize;
    const validations = settings.epochs - Math.ceil(this.step / this.steps) + 1 - validated;
    const seconds = (settings.epochs * this.steps - this.step) * perStep + validations * validation;
    return Number.isFinite(seconds) ? seconds : null;
  }
}
