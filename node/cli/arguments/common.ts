// What the commands' definitions share. Each command's code is loaded when it runs, so that help is quick.

import type { Command } from 'commander';

type Action = (...args: never[]) => unknown;

export function lazily(load: () => Promise<{ run: Action }>): (...args: unknown[]) => Promise<void> {
  return async (...args) => {
    await (await load()).run(...(args as never[]));
  };
}

/** For the commands that load TensorFlow. */
export function withRuntime(load: () => Promise<{ run: Action }>): (...args: unknown[]) => Promise<void> {
  return async (...args) => {
    const { relaunchIfNeeded } = await import('../commands/relaunch.ts');
    if (!(await relaunchIfNeeded())) await lazily(load)(...args);
  };
}

export const DATA_HELP =
  'class folders, a pack, tar shards, a RecordIO file, a list of images and labels, or a folder with train and val of these; ' +
  'or by name food-101, imagenette, or generated-shapes, which Tandem draws';

/** The flags of `DataOptions`. */
export function addDataFlags(command: Command): Command {
  return command
    .option('--root <folder>', "where the paths in a list start from (default: the list's folder)")
    .option('--index <file>', "the .idx of the data's RecordIO file (default: the one beside it, if any)")
    .option('--label-column <name>', "the table's column of labels, or its 0/1 columns as a,b,c (default: worked out)")
    .option('--multi-label', 'an image may have several labels, or none (default: as the table shows)')
    .option('--no-multi-label', 'each combination of labels is one class')
    .option('--split-column <name>', "the table's column of splits (default: worked out)")
    .option('--group <column|pattern>', 'keeps images of one patient or video on one side of a split');
}

export const MODEL_FLAG = [
  '--model <name>',
  'your own module, such as ./my-model.js, or the model of a file that names none',
] as const;
export const RESIZE_FLAG = [
  '--resize <N|HxW>',
  "the size that the input is cut from, or none (default: the checkpoint's)",
] as const;
export const MEAN_IMAGE_FLAG = [
  '--mean-image <file>',
  "the .npy image that the weights need subtracted (default: the checkpoint's)",
] as const;
export const JSON_HELP = 'print the result as one JSON value';

export function examples(...lines: string[]): string {
  return `\nExamples:\n${lines.map((line) => `  tandem ${line}`).join('\n')}`;
}
