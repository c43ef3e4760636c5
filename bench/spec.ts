import type { Precision } from '../src/graph/program.ts';
import { resolveSettings } from '../src/settings/recipes.ts';
import type { Settings } from '../src/settings/settings.ts';
import type { TrainingSpec } from '../src/train/programs/programs.ts';
import { trainingSpec } from '../src/train/run/run.ts';
import { SYNTHETIC_CLASSES } from '../src/train/synthetic.ts';

export interface StepShape {
  readonly model: string;
  readonly size: number;
  readonly batchSize: number;
  readonly precision: Precision;
}

/** As `tandem bench` has them. */
export function specOf({ model, size, batchSize, precision }: StepShape): { settings: Settings; spec: TrainingSpec } {
  const settings = resolveSettings({ model, size: [size, size], batchSize, precision, optimizer: 'sgd' }, Infinity);
  return { settings, spec: trainingSpec(settings, SYNTHETIC_CLASSES) };
}
