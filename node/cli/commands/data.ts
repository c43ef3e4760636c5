import { availableParallelism } from 'node:os';
import { prefetch } from '../../../src/data/batches/batches.ts';
import { evaluationRequests } from '../../../src/data/batches/order.ts';
import {
  cautionsOnTraining,
  countByClass,
  type Dataset,
  obstaclesToTraining,
  type Problem,
} from '../../../src/data/dataset.ts';
import { classLabel } from '../../../src/data/labels/imagenet.ts';
import { sentenceOf } from '../../../src/data/problems.ts';
import { Samples } from '../../../src/data/samples.ts';
import { openSplits } from '../../../src/session/data.ts';
import { copiesIn } from '../../../src/session/split.ts';
import { DEFAULTS, SETTING_NAMES } from '../../../src/settings/settings.ts';
import { UserError } from '../../../src/util/errors.ts';
import { counted, grouped } from '../../../src/util/format.ts';
import { flagOf } from '../../../src/util/wording.ts';
import { dataHost } from '../../host/host.ts';
import { withLoader } from '../../host/loader/threads.ts';
import { alteredShards } from '../../pack/verify.ts';
import { table } from '../terminal/table.ts';
import { terminal } from '../terminal/terminal.ts';
import type { PreviewFlags } from './data-preview.ts';

const PICTURES_PER_REQUEST = 32;

/** Decodes every image, as training would. */
function findUnreadable({ train, val }: Dataset): Promise<Problem[]> {
  const samples = Samples.from(train, val);
  const smallest = { size: [1, 1], cropFraction: 1, interpolation: 'bilinear' } as const;
  const workers = Math.min(availableParallelism(), Math.floor(samples.length / PICTURES_PER_REQUEST));
  return withLoader(workers, async (loader) => {
    const problems: Problem[] = [];
    let done = 0;
    for await (const batch of prefetch(loader, evaluationRequests(samples, smallest, PICTURES_PER_REQUEST))) {
      problems.push(...batch.unreadable);
      done = Math.min(samples.length, done + PICTURES_PER_REQUEST);
      terminal.progress('decoding', done / samples.length, `${grouped(done)}/${grouped(samples.length)}`);
    }
    return problems;
  });
}

interface DataFlags extends PreviewFlags {
  readonly val?: string;
  readonly preview?: string;
  readonly quick?: boolean;
  readonly json?: boolean;
}

function problemsOf(dataset: Dataset, unreadable: readonly Problem[]): Problem[] {
  return [...obstaclesToTraining(dataset), ...cautionsOnTraining(dataset), ...dataset.problems, ...unreadable];
}

function printJson({ classes, train, val }: Dataset, problems: readonly Problem[]): void {
  terminal.json({ classes, train: train.length, val: val.length, problems });
}

/** The names come last, so that the columns stay in line whatever their script. */
function printClasses({ root, layout, classes, train, val }: Dataset): void {
  const counts = [train, val].map((samples) => countByClass(samples, classes.length));
  const labels = [...classes.keys()].filter((label) => counts.some((split) => split[label]! > 0));
  const rows = [...labels.map((label) => counts.map((split) => split[label]!)), [train.length, val.length]];
  const names = ['class', ...labels.map((label) => classLabel(classes[label]!)), 'all'];
  const lines = table([['train', 'val'], ...rows.map((row) => row.map(grouped))], 0);
  terminal.result(`${root}: ${counted(classes.length, 'class', 'classes')}, ${layout}`, '');
  terminal.result(lines.map((line, at) => `${line}  ${names[at]}`).join('\n'), '');
  const empty = classes.length - labels.length;
  if (empty > 0) terminal.result(`Not shown: ${counted(empty, 'class', 'classes')} without images.`);
}

export async function run(data: string, flags: DataFlags): Promise<void> {
  if (flags.preview !== undefined) {
    const { writePreview } = await import('./data-preview.ts');
    const { dataset, unreadable, summary } = await writePreview(data, flags.preview, flags);
    return flags.json ? printJson(dataset, problemsOf(dataset, unreadable)) : terminal.result(summary);
  }
  const idle = ['recipe', ...SETTING_NAMES].find((name) => name in flags);
  if (idle)
    throw new UserError(
      'invalid-option',
      `${flagOf(idle)} is for a preview. Add --preview sheet.png, or leave it out.`,
    );

  const dataset = await openSplits(data, flags, dataHost, () => {});
  const copies = flags.quick ? [] : await copiesIn(dataset, dataHost);
  const unreadable = flags.quick ? [] : [...(await alteredShards(dataset.root)), ...(await findUnreadable(dataset))];
  const problems = problemsOf(dataset, [...unreadable, ...copies]);
  if (flags.json) return printJson(dataset, problems);
  printClasses(dataset);
  if (dataset.val.length === 0)
    terminal.result(
      `There is no validation split: a run cross-validates, or holds out ${100 * DEFAULTS.holdOut}% of each class.`,
    );
  terminal.result(problems.length === 0 ? 'No problems found.' : `${counted(problems.length, 'problem')}:`);
  for (const problem of problems) terminal.result(`  ${sentenceOf(problem)}`);
}
