// A run in words: a summary before it, a row for each epoch, and how it ended.

import type { TaskDescription } from '../checkpoint/checkpoint.ts';
import type { LogRow, Progress } from '../checkpoint/progress.ts';
import { bestRow, epochsDone, isFinished, keptScores } from '../checkpoint/progress.ts';
import { stepsPerEpoch } from '../data/batches/order.ts';
import { UNLABELLED } from '../data/samples.ts';
import { tensorsOf } from '../models/layer.ts';
import { countParameters } from '../models/network.ts';
import { peakRate } from '../settings/schedules.ts';
import type { Settings } from '../settings/settings.ts';
import { ROWS, SETTING_NAMES } from '../settings/settings.ts';
import { trainingSizes } from '../settings/sizes.ts';
import { describeDivision, pieceCount } from '../train/distributed/division.ts';
import type { TrainingPlan } from '../train/run/run.ts';
import { intervalInWords } from '../train/task/scores.ts';
import { counted, decimal, duration, grouped, percent } from '../util/format.ts';
import { kebabCase } from '../util/wording.ts';

function describeSetting(settings: Settings, name: keyof Settings): string {
  const value = settings[name];
  return `${kebabCase(name)} ${Array.isArray(value) ? 'given' : value}`;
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
  { settings, dataset, spec, division, teacher }: TrainingPlan,
  details: { isHeldOut: boolean; weights: string },
): string[] {
  const { length: val } = dataset.val;
  const purpose = dataset.isTest
    ? 'for testing, which choose nothing'
    : `${details.isHeldOut ? 'held out for' : 'for'} validation`;
  const validation =
    val === 0
      ? settings.epochs === 0
        ? 'scored by cross-validation'
        : 'none for validation'
      : `${grouped(val)} ${purpose}`;
  const total = countParameters(spec.network.tensors);
  const trained = countParameters(tensorsOf(spec.layers));
  const frozen = trained < total ? `, of which the ${grouped(trained)} after ${settings.freeze} train` : '';
  const head = settings.headLrFactor === 1 ? '' : ` (×${settings.headLrFactor} for the head)`;
  const scaled = `${Number(peakRate(settings).toPrecision(6))} (from ${settings.lr} for a batch of ${settings.baseBatchSize})`;
  const rate = settings.baseBatchSize ? scaled : settings.lr;
  const steps = counted(stepsPerEpoch(dataset.train.length, settings), 'step');
  const methods = SETTING_NAMES.filter((name) => ROWS[name].isMethod && settings[name] !== ROWS[name].default)
    .map((name) => describeSetting(settings, name))
    .join(', ');
  return [
    `Data     ${dataset.root} (${dataset.layout})`,
    `         ${dataset.classes.length} classes, ${grouped(dataset.train.length)} training images, ${validation}`,
    `Model    ${settings.model} at ${settings.size.join('×')}, ${grouped(total)} parameters${frozen}`,
    ...describeSizes(settings, spec.network.patch).map((line) => `         ${line}`),
    ...(settings.cacheFeatures ? ['         features are computed once, so there is no augmentation'] : []),
    `Weights  ${details.weights}`,
    ...(teacher
      ? [
          `Teacher  ${teacher.source}${settings.unlabelled ? `, which labels ${grouped(dataset.train.labels.filter((label) => label === UNLABELLED).length)} of the images` : ''}`,
        ]
      : []),
    ...(settings.meanImage ? [`Mean     the image in ${settings.meanImage}`] : []),
    ...(settings.epochs === 0
      ? [`Recipe   the head alone, batch ${settings.batchSize}, seed ${settings.seed}`]
      : [
          `Recipe   ${settings.probe ? 'the head first, then ' : ''}${counted(settings.epochs, 'epoch')} of ${steps}, batch ${settings.batchSize}, seed ${settings.seed}`,
          `         ${settings.optimizer}, lr ${rate}${head}, ${settings.schedule} schedule`,
        ]),
    ...(methods ? [`         ${methods}`] : []),
    ...(pieceCount(division, settings) > 1 ? [`Batch    ${describeDivision(division, settings)}`] : []),
  ];
}

export const epochName = ({ epoch }: LogRow): string => (epoch === 0 ? 'head' : String(epoch));

type Column = readonly [title: string, cell: (row: LogRow) => string];

const SCORES: readonly Column[] = [
  ['epoch', epochName],
  ['    loss', (row) => decimal(row.loss)],
  [' top-1', (row) => percent(row.top1)],
  ['val loss', (row) => decimal(row.valLoss)],
];

const ACCURACIES: Record<TaskDescription['kind'], Record<'own' | 'average', readonly Column[]>> = {
  'single-label': {
    own: [
      ['val top-1', (row) => percent(row.valTop1)],
      ['val top-5', (row) => percent(row.valTop5)],
    ],
    average: [['EMA top-1', (row) => percent(row.emaTop1 ?? null)]],
  },
  'multi-label': {
    own: [
      ['val mAP', (row) => percent(row.valMap ?? null)],
      ['val F1', (row) => percent(row.valF1 ?? null)],
    ],
    average: [['EMA mAP', (row) => percent(row.emaMap ?? null)]],
  },
};

const LOSS_OF_AVERAGE: Column = ['EMA loss', (row) => decimal(row.emaLoss ?? null)];

const TIMES: readonly Column[] = [
  ['images/s', (row) => row.imagesPerSecond.toFixed(1)],
  ['  time', (row) => duration(row.seconds)],
];

function columnsOf({ settings, spec }: TrainingPlan): Column[] {
  const { own, average } = ACCURACIES[spec.task.description.kind];
  return [...SCORES, ...own, ...(settings.ema === null ? [] : [LOSS_OF_AVERAGE, ...average]), ...TIMES];
}

export function epochHeader(plan: TrainingPlan): string {
  return columnsOf(plan)
    .map(([title]) => title)
    .join('  ');
}

/** Of one step. */
export function exchangeTime(seconds: number): string {
  return `exchange ${Math.round(1000 * seconds)} ms`;
}

export function epochLine(plan: TrainingPlan, { log, isBest }: { log: readonly LogRow[]; isBest: boolean }): string {
  const row = log.at(-1)!;
  const cells = columnsOf(plan).map(([title, cell]) => cell(row).padStart(title.length));
  const exchange = row.exchangeSeconds === undefined ? [] : [exchangeTime(row.exchangeSeconds)];
  return [...cells, ...exchange, ...(isBest && row.valTop1 !== null && !row.isTest ? ['best'] : [])].join('  ');
}

function f1InWords({ epoch, valF1, emaF1, isTest, isCrossValidated }: LogRow, isAverage: boolean): string {
  const hasChosen = isCrossValidated || (epoch > 0 && !isTest);
  return `macro F1 was ${percent((isAverage ? emaF1 : valF1) ?? null)}${hasChosen ? ', at thresholds that were chosen on them' : ''}`;
}

export function outcomeInWords(progress: Progress, settings: Settings): string {
  if (!isFinished(progress, settings)) return `Saved and stopped at step ${progress.step}.`;
  const best = bestRow(progress.log);
  if (!best) return 'Finished.';
  const { top1, map, isAverage } = keptScores(best);
  const isEarly = epochsDone(progress) < settings.epochs;
  const early = isEarly ? ` early, after ${counted(settings.patience!, 'epoch')} without a better score` : '';
  const whose = isAverage ? ", by the weights' average" : '';
  if (top1 === null) return `Finished${early}.`;
  const isOnly = settings.epochs === 0;
  const kind = best.isTest
    ? 'test'
    : best.isCrossValidated
      ? 'cross-validated'
      : isOnly
        ? 'validation'
        : 'best validation';
  const when = best.epoch === 0 ? 'with the head alone' : `in epoch ${best.epoch}`;
  const hasChosen = settings.probe && !isOnly && !best.isTest;
  const balanced = isAverage ? best.emaBalanced : best.valBalanced;
  return [
    `Finished${early}.`,
    `The ${kind} ${map === undefined ? 'top-1' : 'mAP'} was ${percent(map ?? top1)}${isOnly ? '' : `, ${when}${whose}`}.`,
    ...(best.valCount
      ? [
          `On ${counted(best.valCount, 'image')}, ${map === undefined ? `that has a ${intervalInWords(top1, best.valCount)}` : f1InWords(best, isAverage)}.`,
        ]
      : []),
    ...(balanced === undefined ? [] : [`The classes are uneven: balanced accuracy was ${percent(balanced)}.`]),
    ...(hasChosen
      ? [`It was chosen as the best of ${progress.log.length}, so expect a little less on new images.`]
      : []),
    ...(best.calibrationError === undefined
      ? []
      : [`The expected calibration error was ${percent(best.calibrationError)}.`]),
  ].join(' ');
}
