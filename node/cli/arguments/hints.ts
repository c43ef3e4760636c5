// What to say of a mistaken command line, where commander's search for a similar spelling finds nothing.

import type { Command } from 'commander';
import { isSameName } from '../../../src/settings/settings.ts';

/** What timm's, torchvision's and Hugging Face's scripts call some of Tandem's flags. */
const OTHER_NAMES: Readonly<Record<string, readonly string[]>> = {
  '--lr': ['learning-rate'],
  '--weight-decay': ['wd'],
  '--batch-size': ['b', 'bs', 'batch'],
  '--epochs': ['num-epochs', 'num-train-epochs'],
  '--size': ['img-size', 'image-size', 'input-size'],
  '--model': ['arch'],
  '--optimizer': ['opt'],
  '--schedule': ['sched', 'lr-scheduler'],
  '--out': ['o', 'output', 'output-dir'],
  '--workers': ['j', 'num-workers'],
  '--device': ['gpu', 'gpus'],
  '--precision mixed': ['amp', 'fp16', 'bf16'],
};

function flagMeant({ options }: Command, typed: string): string | undefined {
  const own = options.find(({ long }) => isSameName(long!, typed))?.long;
  return own ?? Object.keys(OTHER_NAMES).find((flag) => OTHER_NAMES[flag]!.some((name) => isSameName(name, typed)));
}

function withHint(train: Command, message: string): string {
  if (message.includes('too many arguments') && !train.args.some((word) => word.endsWith('.tar')))
    return `${message}Validation data follows --val, and a path with spaces needs quotes.\n`;
  const [line, typed] = /^error: unknown option '([^='\n]+).*\n/.exec(message) ?? [];
  const meant = typed && flagMeant(train, typed);
  return meant ? `${line}(Did you mean ${meant}?)\n` : message;
}

export function addTrainingHints(train: Command): void {
  const { outputError } = train.configureOutput();
  train.configureOutput({ outputError: (message, write) => outputError!(withHint(train, message), write) });
}
