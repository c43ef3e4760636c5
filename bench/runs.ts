// The contenders for a whole run, from the process's start to its exit. Each round has its number for a seed.

import { rmSync } from 'node:fs';
import { basename, join } from 'node:path';
import { readHistory } from '../node/host/run/folder.ts';
import { counted } from '../src/util/format.ts';
import { compare, type Target } from './comparison.ts';
import { sharedData } from './folders.ts';
import { markdownTable } from './markdown.ts';
import { firstStep, wholeRun } from './observed.ts';
import type { Options, Report } from './part.ts';
import { type Argument, python, runToEnd } from './processes.ts';
import { type Contender, type Outcome, takeTurns } from './rounds.ts';
import { besideCell, reportOf } from './tables.ts';

interface Job {
  readonly data: string;
  readonly model: string;
  readonly size: number;
  readonly epochs: number;
  readonly flags: readonly Argument[];
}

export function fineTuning({
  data = sharedData('food-101-mini'),
  size = 160,
  epochs = 5,
  models,
}: Partial<Options>): Job {
  return { data, model: models?.[0] ?? 'resnet18', size, epochs, flags: ['--pretrained'] };
}

function argumentsOf({ data, model, size, epochs, flags }: Job): Argument[] {
  return [data, '--model', model, ...flags, '--size', size, '--epochs', epochs, '--device', 'cpu'];
}

export function describeJob(job: Job, { rounds }: Options): string {
  const command = argumentsOf({ ...job, data: basename(job.data) }).join(' ');
  return `\`tandem train ${command}\`, with ${counted(rounds, 'seed')}.`;
}

export function tandemRunner(name: string, job: Job): Contender {
  return {
    name,
    async measure(seed) {
      const { folder, seconds, ...rest } = await wholeRun([...argumentsOf(job), '--seed', seed]);
      const log = await readHistory(folder);
      rmSync(folder, { recursive: true });
      return { value: seconds, beside: 100 * log!.at(-1)!.valTop1!, ...rest };
    },
  };
}

/** Its recipe is the one that Tandem settles on. The warm-up fills both sides' caches of weights and code. */
function pytorchRunner(job: Job): Contender {
  let recipe: string;
  return {
    name: 'PyTorch',
    async warmUp() {
      recipe = join((await firstStep(argumentsOf(job))).folder, 'args.json');
      await runToEnd(python('pytorch_run.py', { mode: 'rehearse', recipe }));
    },
    async measure(seed) {
      const { stdout, seconds } = await runToEnd(python('pytorch_run.py', { mode: 'train', recipe, seed }));
      const { top1, peakMemoryBytes, description } = JSON.parse(stdout);
      return { value: seconds, beside: 100 * top1, peakMemoryBytes, description };
    },
  };
}

export function accuracyTable(outcomes: readonly Outcome[]): string {
  return markdownTable([['', "Last epoch's top-1, %"], ...outcomes.map((each) => [each.name, besideCell(each)])]);
}

export async function againstPyTorch(job: Job, options: Options, target?: Target): Promise<Report> {
  const outcomes = await takeTurns(job.model, [tandemRunner('Tandem', job), pytorchRunner(job)], options.rounds);
  const row = compare(job.model, outcomes[0]!, outcomes[1]!, { target, areTimes: true });
  const method = `${describeJob(job, options)} Only Tandem writes checkpoints and plots.`;
  const report = reportOf(method, 'seconds', [row]);
  return { ...report, paragraphs: report.paragraphs.toSpliced(-1, 0, accuracyTable(outcomes)) };
}
