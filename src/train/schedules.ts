import type { Settings } from './settings.ts';

type ScheduleSettings = Pick<
  Settings,
  'schedule' | 'lr' | 'epochs' | 'warmupEpochs' | 'minLr' | 'milestones' | 'milestoneFactor'
>;

/** The learning rate of a step, counted from 0. */
export function learningRate(settings: ScheduleSettings, stepsPerEpoch: number, step: number): number {
  const { lr, minLr } = settings;
  const steps = settings.epochs * stepsPerEpoch;
  // A short run still spends most of its time at a useful rate.
  const warmupSteps = Math.round(Math.min(settings.warmupEpochs * stepsPerEpoch, steps / 2));
  if (step < warmupSteps) return (lr * (step + 1)) / (warmupSteps + 1);
  switch (settings.schedule) {
    case 'constant':
      return lr;
    case 'step':
      return lr * settings.milestoneFactor ** settings.milestones.filter((at) => step >= at * stepsPerEpoch).length;
    case 'cosine':
      return minLr + ((lr - minLr) * (1 + Math.cos((Math.PI * (step - warmupSteps)) / (steps - warmupSteps)))) / 2;
  }
}
