// What the user said, and no more. Each front end parses into this.

import type { Tensors } from '../backends/backend.ts';
import type { OpenedWeights } from '../checkpoint/open.ts';
import type { DataOptions } from '../data/dataset.ts';
import { isPlanned } from '../settings/planned.ts';
import type { Chosen } from '../settings/settings.ts';
import type { TrainingPlan } from '../train/run/run.ts';

/** In place of a run's name: the run in `out` if there is one, and else a new one. */
export const AUTO = 'auto';

/** Names of data and of files mean what the host takes them to. */
export interface DataRequest extends DataOptions {
  readonly data?: string;
  readonly val?: string;
}

export interface Start {
  readonly plan: TrainingPlan;
  readonly state: Tensors;
}

/** Another program's run to go on with, in the file that `init` names. */
export type ForeignRun = (
  chosen: Chosen,
  classes: readonly string[],
) => Promise<{ weights: OpenedWeights; goOn(fresh: Start): Start }>;

export interface Request extends DataRequest {
  /** A recipe's name, or a file. */
  readonly recipe?: string;
  readonly settings: Chosen;
  readonly resume?: string;
  readonly startEpoch?: number;
  readonly stopAfter?: number;
  /** The automatic plan's limit, in seconds. */
  readonly time?: number;
  readonly dryRun?: boolean;
  readonly foreignRun?: ForeignRun;
}

export function takesPlan({ settings, recipe, foreignRun, startEpoch }: Request): boolean {
  return isPlanned(settings, recipe) && !foreignRun && !startEpoch;
}
