import type { Settings } from './settings.ts';

type ScheduleSettings = Pick<
  Settings,
  | 'schedule'
  | 'lr'
  | 'epochs'
  | 'warmupEpochs'
  | 'minLr'
  | 'milestones'
  | 'milestoneFactor'
  | 'batchSize'
  | 'baseBatchSize'
>;

/** `lr` in proportion to the batch, where the settings say which batch it is meant for. */
export function peakRate({ lr, batchSize, baseBatchSize }: ScheduleSettings): number {
  return baseBatchSize ? (lr * batchSize) / baseBatchSize : lr;
}

/** PyTorch's defaults: the share of the run that it rises for, and its first and last rates over its peak. */
const ONE_CYCLE = { rise: 0.3, first: 1 / 25, last: 1 / 25e4 };

/** Along half a cosine, as `done` goes from 0 to 1. */
function eased(from: number, to: number, done: number): number {
  return to + ((from - to) * (1 + Math.cos(Math.PI * done))) / 2;
}

function oneCycle(lr: number, steps: number, step: number): number {
  const peak = ONE_CYCLE.rise * steps - 1;
  if (step < peak) return eased(ONE_CYCLE.first * lr, lr, step / peak);
  return eased(lr, ONE_CYCLE.last * lr, (step - peak) / (steps - 1 - peak));
}

/** The learning rate of a step, counted from 0. */
export function learningRate(settings: ScheduleSettings, stepsPerEpoch: number, step: number): number {
  const { minLr } = settings;
  const lr = peakRate(settings);
  const steps = settings.epochs * stepsPerEpoch;
  if (settings.schedule === 'one-cycle') return oneCycle(lr, steps, step);
  // A short run still spends most of its time at a useful rate.
  const warmupSteps = Math.round(Math.min(settings.warmupEpochs * stepsPerEpoch, steps / 2));
  if (step < warmupSteps) return (lr * (step + 1)) / (warmupSteps + 1);
  const done = (step - warmupSteps) / (steps - warmupSteps);
  switch (settings.schedule) {
    case 'constant':
      return lr;
    case 'step':
      return lr * settings.milestoneFactor ** settings.milestones.filter((at) => step >= at * stepsPerEpoch).length;
    case 'cosine':
      return eased(lr, minLr, done);
    case 'linear':
      return lr + (minLr - lr) * done;
  }
}
