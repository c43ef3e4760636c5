// Training steps per second against PyTorch's, in alternating rounds.

import { table } from '../node/terminal/table.ts';
import { bytes } from '../src/report/format.ts';
import { mean, median, pytorch, tandem, withSpread } from './peers.ts';

interface Speed {
  readonly imagesPerSecond: number;
  readonly peakMemoryBytes: number;
  readonly backend: string;
  readonly device?: string;
}

const ROUNDS = 5;
/** Steps to time: about six seconds' worth on two cores. */
const MODELS = { resnet18: 4, resnet50: 2, mobilenetv2_100: 8 };

const speeds = (runs: readonly Speed[]): number[] => runs.map(({ imagesPerSecond }) => imagesPerSecond);
const memory = (runs: readonly Speed[]): string =>
  bytes(Math.max(...runs.map(({ peakMemoryBytes }) => peakMemoryBytes)));

const results = Object.entries(MODELS).map(([model, steps]) => {
  const flags = ['--model', model, '--batch-size', 16, '--size', 224, '--steps', steps];
  const ours: Speed[] = [];
  const theirs: Speed[] = [];
  for (let round = 1; round <= ROUNDS; round++) {
    console.error(`${model}, round ${round} of ${ROUNDS}`);
    ours.push(tandem('bench', ...flags));
    theirs.push(pytorch('pytorch_step.py', ...flags));
  }
  return { model, ours, theirs, ratio: median(speeds(ours)) / median(speeds(theirs)) };
});

const rows = results.map(({ model, ours, theirs, ratio }) => [
  model,
  ...[ours, theirs].map((runs) => withSpread(median(speeds(runs)), speeds(runs), 1)),
  ratio.toFixed(2),
  memory(ours),
  memory(theirs),
]);
console.log(`${results[0]!.ours[0]!.device}; ${results[0]!.theirs[0]!.backend}`);
console.log(
  table([['model', 'Tandem images/s', 'PyTorch images/s', 'ratio', 'Tandem peak', 'PyTorch peak'], ...rows]).join('\n'),
);
console.log(`Geometric mean of the ratios: ${Math.exp(mean(results.map(({ ratio }) => Math.log(ratio)))).toFixed(2)}`);
