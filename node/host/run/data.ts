// A run's data: opened, checked and split.

import {
  cautionsOnTraining,
  type DataOptions,
  type Dataset,
  obstaclesToTraining,
  splitForRun,
} from '../../../src/data/dataset.ts';
import { withValidation } from '../../../src/data/matching.ts';
import { sentenceOf } from '../../../src/data/problems.ts';
import type { Settings } from '../../../src/settings/settings.ts';
import { UserError } from '../../../src/util/errors.ts';
import { lastingName, lastingOptions, openDataset, warnOfIdleRoot, warnOfProblems } from '../data/datasets.ts';

export interface DataFlags extends DataOptions {
  readonly val?: string;
}

export interface RunData {
  readonly dataset: Dataset;
  /** The training data's name and, if given apart, the validation data's. */
  readonly sources: readonly string[];
  readonly isHeldOut: boolean;
}

/** The data, with that of `--val` as its validation split. Warns of the problems of both. */
export async function openSplits(data: string, { val, root, index }: DataFlags): Promise<Dataset> {
  const dataset = await openDataset(data, { root, index });
  warnOfProblems(dataset);
  const other = val === undefined ? undefined : await openDataset(val, { root });
  warnOfIdleRoot(dataset, other ?? dataset);
  if (!other) return dataset;
  warnOfProblems(other);
  return { ...withValidation(dataset, other), problems: [...dataset.problems, ...other.problems] };
}

export async function openRunData(
  data: string,
  { val, root, index }: DataFlags,
  split: Pick<Settings, 'holdOut' | 'seed'>,
): Promise<RunData> {
  const dataset = await openSplits(data, { val, root, index });
  const [obstacle] = obstaclesToTraining(dataset);
  if (obstacle) throw new UserError(sentenceOf(obstacle));
  warnOfProblems({ ...dataset, problems: cautionsOnTraining(dataset) });
  const used = splitForRun(dataset, split);
  const sources = (val === undefined ? [data] : [data, val]).map(lastingName);
  return { dataset: { ...used, options: lastingOptions({ root, index }) }, sources, isHeldOut: used !== dataset };
}
