// Studies of accuracy and of scale, which take long and have no target of speed.

import { join } from 'node:path';
import { PACKAGE_ROOT } from '../../node/host/system/package.ts';
import { failuresOf } from '../comparison.ts';
import { sharedData } from '../folders.ts';
import type { Options, Part } from '../part.ts';
import { builtScript, type Command, node, runToEnd } from '../processes.ts';
import { takeTurns } from '../rounds.ts';
import { accuracyTable, againstPyTorch, describeJob, fineTuning, tandemRunner } from '../runs.ts';
import { notesOn } from '../tables.ts';

export const SCRATCH: Part = {
  title: "Accuracy from random weights, against PyTorch's",
  run(options) {
    const { data = sharedData('cifar-10-mini'), size = 32, epochs = 5 } = options;
    const flipsAlone = ['--crop-area', '1,1', '--crop-aspect', '1,1', '--crop-fraction', 1];
    const flags = ['--batch-size', 64, ...flipsAlone];
    return againstPyTorch({ data, model: 'resnet18', size, epochs, flags }, options);
  },
};

/** The fine-tuning run's accuracy with each of a flag's values. */
function varying(title: string, flag: string, values: readonly string[]): Part {
  return {
    title,
    async run(options) {
      const job = fineTuning(options);
      const contenders = values.map((value) =>
        tandemRunner(`${flag} ${value}`, { ...job, flags: [...job.flags, flag, value] }),
      );
      const rows = await takeTurns(job.model, contenders, options.rounds);
      const notes = notesOn(rows, failuresOf(job.model, rows));
      return { paragraphs: [describeJob(job, options), accuracyTable(rows), notes], rows };
    },
  };
}

export const RECIPES: Part = varying("The finetune recipe's accuracy, against the food101 recipe's", '--recipe', [
  'finetune',
  'food101',
]);
export const PRECISIONS: Part = varying("Mixed precision's accuracy, against fp32's", '--precision', ['fp32', 'mixed']);

/** A script in studies/, which needs a process to itself. It is given the options, and prints Markdown. */
function script(title: string, name: string, launch = (command: Command): Command => command): Part {
  return {
    title,
    async run(options: Options) {
      const command = launch(node(builtScript(`studies/${name}.js`), JSON.stringify(options)));
      const { stdout } = await runToEnd(command, { isHeard: true });
      return { paragraphs: [stdout.trim()] };
    },
  };
}

export const PARITY: Part = script('Agreement with PyTorch, on the same weights and batches', 'parity');
export const LARGE_DATA: Part = script(
  "The first step on data of ImageNet's size, and on ten times that",
  'large-data',
);
export const LONG_RUN: Part = script('Memory over a long run', 'long-run');
export const EXCHANGE: Part = script(
  "The ranks' sum, and how much of it a step hides",
  'exchange',
  ({ program, args }) => ({
    program: 'unshare',
    args: ['--net', '--mount', '--uts', 'sh', join(PACKAGE_ROOT, 'test/support/two-hosts.sh'), program, ...args],
  }),
);
