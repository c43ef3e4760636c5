// A run's data: opened, checked and split.

import type { Dataset } from '../data/dataset.ts';
import { cautionsOnTraining, dataOptionsOf, isMultiLabel, obstaclesToTraining } from '../data/dataset.ts';
import { withValidation } from '../data/matching.ts';
import { MOST_PROBLEMS_SHOWN, sentenceOf, someProblems } from '../data/problems.ts';
import { UserError } from '../util/errors.ts';
import { shellWord } from '../util/format.ts';
import type { Reporter } from '../util/messages.ts';
import { AS_FLAGS, flagOf, inWords, option, say } from '../util/wording.ts';
import type { Host } from './host.ts';
import type { DataRequest } from './request.ts';

export function warnOfProblems({ problems, root, options = {} }: Dataset, { warn }: Reporter): void {
  const flags = Object.entries(options).flatMap(([name, value]) =>
    typeof value === 'boolean' ? inWords(option(name, value), AS_FLAGS) : value ? [flagOf(name), value] : [],
  );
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

/** The data, with `val` as its validation split if that is given. `onOpened` gets each of the two. */
export async function openSplits(
  data: string,
  request: DataRequest,
  host: DataHost,
  onOpened = warnOfProblems,
): Promise<Dataset> {
  const options = dataOptionsOf(request);
  const dataset = { options, ...(await host.openData(data, options)) };
  onOpened(dataset, host.report);
  const other =
    request.val === undefined
      ? undefined
      : await host.openData(request.val, {
          ...options,
          index: undefined,
          splitColumn: undefined,
          multiLabel: isMultiLabel(dataset) || options.multiLabel,
        });
  warnOfIdleRoot([dataset, other ?? dataset], host.report);
  if (!other) return dataset;
  onOpened(other, host.report);
  return {
    ...withValidation(dataset, other),

    problems: [...dataset.problems, ...other.problems],
  };
}

export function refuseUntrainable(dataset: Dataset): void {
  const [obstacle] = obstaclesToTraining(dataset);
  if (obstacle) throw new UserError('invalid-data', sentenceOf(obstacle));
}

/** `work` is what knows only one class for each image. */
export function refuseMultiLabel(dataset: Dataset, work: string): void {
  if (!isMultiLabel(dataset)) return;
  throw new UserError(
    'invalid-data',
    say`${dataset.root} gives an image several labels, and ${work} takes one. With ${option('multiLabel', false)}, each combination of them is a class.`,
  );
}

export interface RunData {
  /** Not yet divided. */
  readonly dataset: Dataset;
  /** The training data's name and, if given apart, the validation data's. */
  readonly sources: readonly string[];
}

export async function openRunData(
  request: DataRequest & { readonly data: string },
  host: DataHost & Pick<Host, 'lasting'>,
): Promise<RunData> {
  const dataset = await openSplits(request.data, request, host);
  refuseUntrainable(dataset);
  warnOfProblems({ ...dataset, problems: cautionsOnTraining(dataset) }, host.report);
  const { data, val, ...places } = host.lasting(request);
  const sources = [data, val].filter((name) => name !== undefined);
  return { dataset: { ...dataset, options: { ...dataOptionsOf(request), ...dataOptionsOf(places) } }, sources };
}
