// A run's data: opened, checked and split.

import type { Dataset } from '../data/dataset.ts';
import { cautionsOnTraining, obstaclesToTraining, splitForRun } from '../data/dataset.ts';
import { withValidation } from '../data/matching.ts';
import { MOST_PROBLEMS_SHOWN, sentenceOf, someProblems } from '../data/problems.ts';
import type { Settings } from '../settings/settings.ts';
import { UserError } from '../util/errors.ts';
import { shellWord } from '../util/format.ts';
import type { Reporter } from '../util/messages.ts';
import { flagOf, option, say } from '../util/wording.ts';
import type { Host } from './host.ts';
import type { DataRequest } from './request.ts';

export function warnOfProblems({ problems, root, options = {} }: Dataset, { warn }: Reporter): void {
  const flags = Object.entries(options).flatMap(([name, value]) => (value ? [flagOf(name), value] : []));
  const command = ['tandem', 'data', root, ...flags].map(shellWord).join(' ');
  const lines = someProblems(problems);
  const rest = problems.length > MOST_PROBLEMS_SHOWN ? lines.pop() : undefined;
  for (const line of lines) warn(line);
  if (rest) warn([rest, { usually: ` To list them: ${command}`, page: ' They are listed under Data.' }]);
}

/** `root` holds for the training and the validation data, so it is idle only if neither has a list. */
export function warnOfIdleRoot(datasets: readonly Dataset[], { warn }: Reporter): void {
  if (datasets.every(({ options, hasList }) => options?.root !== undefined && !hasList))
    warn(say`${option('root')} has no effect: it is for the paths in a list, and the data has none.`);
}

type DataHost = Pick<Host, 'openData' | 'report'>;

/** The data, with `val` as its validation split if that is given. Warns of the problems of both. */
export async function openSplits(data: string, { val, root, index }: DataRequest, host: DataHost): Promise<Dataset> {
  const dataset = await host.openData(data, { root, index });
  warnOfProblems(dataset, host.report);
  const other = val === undefined ? undefined : await host.openData(val, { root });
  warnOfIdleRoot([dataset, other ?? dataset], host.report);
  if (!other) return dataset;
  warnOfProblems(other, host.report);
  return { ...withValidation(dataset, other), problems: [...dataset.problems, ...other.problems] };
}

export interface RunData {
  readonly dataset: Dataset;
  /** The training data's name and, if given apart, the validation data's. */
  readonly sources: readonly string[];
  readonly isHeldOut: boolean;
}

export async function openRunData(
  request: DataRequest & { readonly data: string },
  split: Pick<Settings, 'holdOut' | 'seed'>,
  host: DataHost & Pick<Host, 'lasting'>,
): Promise<RunData> {
  const dataset = await openSplits(request.data, request, host);
  const [obstacle] = obstaclesToTraining(dataset);
  if (obstacle) throw new UserError('invalid-data', sentenceOf(obstacle));
  warnOfProblems({ ...dataset, problems: cautionsOnTraining(dataset) }, host.report);
  const used = splitForRun(dataset, split);
  const { data, val, root, index } = host.lasting(request);
  const sources = [data, val].filter((name) => name !== undefined);
  return { dataset: { ...used, options: { root, index } }, sources, isHeldOut: used !== dataset };
}
