// The accuracy of a whole fine-tuning run against PyTorch's with the same recipe, over three seeds.

import { join } from 'node:path';
import { table } from '../node/terminal/table.ts';
import type { LogRow } from '../src/train/progress.ts';
import { dataArgument, JOB, mean, pytorch, tandem, temporaryFolder, withSpread } from './peers.ts';

function timed(run: () => number): { top1: number; seconds: number } {
  const start = performance.now();
  return { top1: 100 * run(), seconds: (performance.now() - start) / 1000 };
}

const flags = ['--model', JOB.model, '--pretrained', '--size', JOB.size, '--epochs', JOB.epochs];
const rounds = [0, 1, 2].map((seed) => {
  const out = temporaryFolder();
  const round = {
    Tandem: timed(
      () => tandem<LogRow[]>('train', dataArgument(), ...flags, '--seed', seed, '--out', out).at(-1)!.valTop1!,
    ),
    PyTorch: timed(() => pytorch<number>('pytorch_finetune.py', 'train', join(out, 'args.json'))),
  };
  console.error(`seed ${seed}: ${JSON.stringify(round)}`);
  return round;
});

const rows = (['Tandem', 'PyTorch'] as const).map((name) => {
  const top1 = rounds.map((round) => round[name].top1);
  const seconds = rounds.map((round) => round[name].seconds);
  return [name, withSpread(mean(top1), top1, 1), withSpread(mean(seconds), seconds, 0)];
});
console.log(table([['', 'last top-1 (%)', 'seconds'], ...rows]).join('\n'));
