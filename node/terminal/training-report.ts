// What a person sees of a run: a summary before it, a bar during it, and a row for each epoch.

import { stepsPerEpoch } from '../../src/data/order.ts';
import { tensorsOf } from '../../src/models/layer.ts';
import { countParameters } from '../../src/models/network.ts';
import type { TrainEvent } from '../../src/train/loop.ts';
import type { LogRow } from '../../src/train/progress.ts';
import type { Plan } from '../../src/train/run.ts';
import { counted, decimal, duration, grouped, percent } from './format.ts';
import { terminal } from './terminal.ts';

export function describePlan(
  { settings, dataset, spec }: Plan,
  details: { validation: string; weights: string },
): string[] {
  const total = countParameters(spec.network.tensors);
  const trained = countParameters(tensorsOf(spec.layers));
  const frozen = trained < total ? `, of which the ${grouped(trained)} after ${settings.freeze} train` : '';
  const head = settings.headLrFactor === 1 ? '' : ` (×${settings.headLrFactor} for the head)`;
  const steps = counted(stepsPerEpoch(dataset.train.length, settings), 'step');
  return [
    `Data     ${dataset.root} (${dataset.layout})`,
    `         ${dataset.classes.length} classes, ${grouped(dataset.train.length)} training pictures, ${details.validation}`,
    `Model    ${settings.model} at ${settings.size.join('×')}, ${grouped(total)} parameters${frozen}`,
    `Weights  ${details.weights}`,
    `Recipe   ${counted(settings.epochs, 'epoch')} of ${steps}, batch ${settings.batchSize}, seed ${settings.seed}`,
    `         ${settings.optimizer}, lr ${settings.lr}${head}, ${settings.schedule} schedule`,
  ];
}

const COLUMNS: readonly [title: string, cell: (row: LogRow) => string][] = [
  ['epoch', (row) => String(row.epoch)],
  ['    loss', (row) => decimal(row.loss)],
  [' top-1', (row) => percent(row.top1)],
  ['val loss', (row) => decimal(row.valLoss)],
  ['val top-1', (row) => percent(row.valTop1)],
  ['val top-5', (row) => percent(row.valTop5)],
  ['images/s', (row) => row.imagesPerSecond.toFixed(1)],
  ['  time', (row) => duration(row.seconds)],
];

export const EPOCH_HEADER: string = COLUMNS.map(([title]) => title).join('  ');

export function epochLine(row: LogRow, isBest: boolean): string {
  return COLUMNS.map(([title, cell]) => cell(row).padStart(title.length)).join('  ') + (isBest ? '  best' : '');
}

/** The weight of the past in the speed shown. */
const SMOOTHING = 0.9;
/** A guess at a validation picture's time against a training picture's, until one has been timed. */
const VALIDATION_COST = 0.35;

export class TrainingProgress {
  private readonly steps: number;
  private readonly recent = { steps: 0, count: 0, seconds: 0, waited: 0 };
  private isFirstStep = true;
  private step: number;
  private validationSeconds: number | undefined;

  constructor(private readonly plan: Plan) {
    this.steps = stepsPerEpoch(plan.dataset.train.length, plan.settings);
    this.step = plan.progress.step;
  }

  show(event: TrainEvent): void {
    const { recent, steps } = this;
    if (event.type === 'step') {
      this.step = event.step;
      for (const [key, value] of Object.entries({
        steps: 1,
        count: event.count,
        seconds: event.seconds,
        waited: event.waited,
      })) {
        recent[key as keyof typeof recent] = SMOOTHING * recent[key as keyof typeof recent] + value;
      }
      const done = ((event.step - 1) % steps) + 1;
      const speed = `${(recent.count / recent.seconds).toFixed(1)} images/s`;
      const waiting = `${Math.round((100 * recent.waited) / recent.seconds)}% data wait`;
      const details = `${done}/${steps}  loss ${event.epoch.loss.toFixed(2)}  ${speed}  ${waiting}  ${this.timeLeft(0)}`;
      terminal.progress(this.label(), done / steps, details);
      // The first step also pays for compiling, and says nothing of the rest.
      if (this.isFirstStep && done < steps) Object.assign(recent, { steps: 0, count: 0, seconds: 0, waited: 0 });
      this.isFirstStep = false;
    } else if (event.type === 'validation') {
      const total = this.plan.dataset.val.length;
      const share = event.done / total;
      if (share > 0) this.validationSeconds = event.seconds / share;
      terminal.progress(this.label(), share, `validating ${event.done}/${total}  ${this.timeLeft(share)}`);
    }
  }

  private get epoch(): number {
    return Math.ceil(this.step / this.steps);
  }

  private label(): string {
    return `epoch ${this.epoch}/${this.plan.settings.epochs}`;
  }

  private timeLeft(validated: number): string {
    const { settings, dataset } = this.plan;
    const perStep = this.recent.seconds / this.recent.steps;
    const validation = this.validationSeconds ?? (VALIDATION_COST * perStep * dataset.val.length) / settings.batchSize;
    const validations = settings.epochs - this.epoch + 1 - validated;
    const seconds = (settings.epochs * this.steps - this.step) * perStep + validations * validation;
    return Number.isFinite(seconds) ? `${duration(seconds)} left` : '';
  }
}
