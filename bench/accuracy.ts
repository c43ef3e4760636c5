// The accuracy of a whole run against PyTorch's with the same recipe, over three seeds.

import { join } from 'node:path';
import { table } from '../node/terminal/table.ts';
import type { LogRow } from '../src/train/progress.ts';
import { JOB, mean, pytorch, sharedData, tandem, temporaryFolder, withSpread } from './peers.ts';

const FLIPS_ALONE = ['--crop-area', '1,1', '--crop-aspect', '1,1', '--crop-fraction', 1];
const JOBS = {
  finetune: { data: 'food-101-mini', flags: ['--pretrained', '--size', JOB.size] },
  scratch: { data: 'cifar-10-mini', flags: ['--size', 32, '--batch-size', 64, ...FLIPS_ALONE] },
};

function timed(run: () => number): { top1: number; seconds: number } {
  const start = performance.now();
  return { top1: 100 * run(), seconds: (performance.now() - start) / 1000 };
}

const job = JOBS[process.argv[2] as keyof typeof JOBS];
const args = [process.argv[3] ?? sharedData(job.data), '--model', JOB.model, '--epochs', JOB.epochs, ...job.flags];
const rounds = [0, 1, 2].map((seed) => {
  const out = temporaryFolder();
  const round = {
    Tandem: timed(() => tandem<LogRow[]>('train', ...args, '--seed', seed, '--out', out).at(-1)!.valTop1!),
    PyTorch: timed(() => pytorch<number>('pytorch_run.py', 'train', join(out, 'args.json'))),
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
