// What a person sees of a run: a summary before it, a bar during it, and a row for each epoch.

import type { LogRow } from '../../../src/checkpoint/progress.ts';
import { stepsPerEpoch } from '../../../src/data/batches/order.ts';
import { tensorsOf } from '../../../src/models/layer.ts';
import { countParameters } from '../../../src/models/network.ts';
import { Pace } from '../../../src/report/pace.ts';
import { DEFAULTS } from '../../../src/settings/recipes.ts';
import { peakRate } from '../../../src/settings/schedules.ts';
import { flagOf, type Settings } from '../../../src/settings/settings.ts';
import { trainingSizes } from '../../../src/settings/sizes.ts';
import { describeDivision, pieceCount } from '../../../src/train/distributed/division.ts';
import type { TrainEvent } from '../../../src/train/loop.ts';
import type { Plan } from '../../../src/train/run/run.ts';
import { counted, decimal, duration, grouped, percent } from '../../../src/util/format.ts';
import { terminal } from './terminal.ts';

/** Those that a run is said to use, where they are on. */
const METHODS = [
  'loss',
  'labelSmoothing',
  'classWeights',
  'sampling',
  'mixup',
  'cutmix',
  'autoAugment',
  'erasing',
  'repeats',
  'dropPath',
  'clipNorm',
  'layerDecay',
  'ema',
  'patience',
] as const;

function describeSetting(settings: Settings, name: keyof Settings): string {
  const value = settings[name];
  return `${flagOf(name).slice(2)} ${Array.isArray(value) ? 'given' : value}`;
}

function describeSizes(settings: Settings, patch?: number): string[] {
  const { evalSize, flipAverage } = settings;
  const sizes = trainingSizes(settings, 0, patch).map((size) => size.join('×'));
  const validation = [
    ...(evalSize ? [`at ${evalSize.join('×')}`] : []),
    ...(flipAverage ? ['with mirror images'] : []),
  ];
  return [
    ...(sizes.length > 1 ? [`trains at ${sizes.join(', then ')}`] : []),
    ...(validation.length > 0 ? [`validates ${validation.join(', ')}`] : []),
  ];
}

export function describePlan(
  { settings, dataset, spec, division }: Plan,
  details: { validation: string; weights: string },
): string[] {
  const total = countParameters(spec.network.tensors);
  const trained = countParameters(tensorsOf(spec.layers));
  const frozen = trained < total ? `, of which the ${grouped(trained)} after ${settings.freeze} train` : '';
  const head = settings.headLrFactor === 1 ? '' : ` (×${settings.headLrFactor} for the head)`;
  const scaled = `${Number(peakRate(settings).toPrecision(6))} (from ${settings.lr} for a batch of ${settings.baseBatchSize})`;
  const rate = settings.baseBatchSize ? scaled : settings.lr;
  const steps = counted(stepsPerEpoch(dataset.train.length, settings), 'step');
  const methods = METHODS.filter((name) => settings[name] !== DEFAULTS[name])
    .map((name) => describeSetting(settings, name))
    .join(', ');
  return [
    `Data     ${dataset.root} (${dataset.layout})`,
    `         ${dataset.classes.length} classes, ${grouped(dataset.train.length)} training pictures, ${details.validation}`,
    `Model    ${settings.model} at ${settings.size.join('×')}, ${grouped(total)} parameters${frozen}`,
    ...describeSizes(settings, spec.network.patch).map((line) => `         ${line}`),
    ...(settings.cacheFeatures ? ['         features are computed once, so there is no augmentation'] : []),
    `Weights  ${details.weights}`,
    ...(settings.meanImage ? [`Mean     the image in ${settings.meanImage}`] : []),
    `Recipe   ${counted(settings.epochs, 'epoch')} of ${steps}, batch ${settings.batchSize}, seed ${settings.seed}`,
    `         ${settings.optimizer}, lr ${rate}${head}, ${settings.schedule} schedule`,
    ...(methods ? [`         ${methods}`] : []),
    ...(pieceCount(division, settings) > 1 ? [`Batch    ${describeDivision(division, settings)}`] : []),
  ];
}

type Column = readonly [title: string, cell: (row: LogRow) => string];

const SCORES: readonly Column[] = [
  ['epoch', (row) => String(row.epoch)],
  ['    loss', (row) => decimal(row.loss)],
  [' top-1', (row) => percent(row.top1)],
  ['val loss', (row) => decimal(row.valLoss)],
  ['val top-1', (row) => percent(row.valTop1)],
  ['val top-5', (row) => percent(row.valTop5)],
];

const SCORES_OF_AVERAGE: readonly Column[] = [
  ['EMA loss', (row) => decimal(row.emaLoss ?? null)],
  ['EMA top-1', (row) => percent(row.emaTop1 ?? null)],
];

const TIMES: readonly Column[] = [
  ['images/s', (row) => row.imagesPerSecond.toFixed(1)],
  ['  time', (row) => duration(row.seconds)],
];

function columnsOf({ settings }: Plan): Column[] {
  return [...SCORES, ...(settings.ema === null ? [] : SCORES_OF_AVERAGE), ...TIMES];
}

export function epochHeader(plan: Plan): string {
  return columnsOf(plan)
    .map(([title]) => title)
    .join('  ');
}

/** Of one step. */
export function exchangeTime(seconds: number): string {
  return `exchange ${Math.round(1000 * seconds)} ms`;
}

export function epochLine(plan: Plan, row: LogRow, isBest: boolean): string {
  const cells = columnsOf(plan).map(([title, cell]) => cell(row).padStart(title.length));
  const exchange = row.exchangeSeconds === undefined ? [] : [exchangeTime(row.exchangeSeconds)];
  return [...cells, ...exchange, ...(isBest ? ['best'] : [])].join('  ');
}

export class TrainingProgress {
  private readonly steps: number;
  private readonly pace: Pace;
  private step: number;

  constructor(private readonly plan: Plan) {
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
    return `epoch ${Math.ceil(this.step / this.steps)}/${this.plan.settings.epochs}`;
  }
}
