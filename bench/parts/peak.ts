// How much of the processor a step uses.

import { join } from 'node:path';
import { PACKAGE_ROOT } from '../../node/host/system/package.ts';
import { summarise, totalFlops } from '../../src/models/describe.ts';
import { percent } from '../../src/util/format.ts';
import { valuesOf } from '../comparison.ts';
import { ON_CPU } from '../contest.ts';
import { temporaryFolder } from '../folders.ts';
import { figure, markdownTable } from '../markdown.ts';
import type { Part } from '../part.ts';
import { jsonFrom, runToEnd } from '../processes.ts';
import { takeTurns } from '../rounds.ts';
import { median } from '../statistics.ts';
import { networkOf, tandemStepper } from '../steppers.ts';
import { CPU_MODELS } from './backbones.ts';

async function measurePeaks(): Promise<number[]> {
  const [program, source] = [join(temporaryFolder(), 'peak'), join(PACKAGE_ROOT, 'bench/peers/peak.cc')];
  await runToEnd({
    program: 'g++',
    args: ['-std=c++17', '-O2', '-march=native', '-ffp-contract=fast', '-pthread', source, '-o', program],
  });
  return (await jsonFrom<number[]>({ program, args: [] })).filter(Boolean);
}

export const PEAK: Part = {
  title: "A step's fraction of the processor's peak",
  async run({ models = CPU_MODELS, seconds, rounds }) {
    const peaks = await measurePeaks();
    const forms = (['fp32', 'mixed'] as const).slice(0, peaks.length);
    const rows = [
      ['Model', ...forms.map((form, at) => `${form}, whose peak is ${figure(peaks[at]! / 1e9, 100)} GFLOP/s`)],
    ];
    for (const model of models) {
      const step = { model, ...ON_CPU, seconds };
      const outcomes = await takeTurns(
        model,
        forms.map((arithmetic) => tandemStepper({ ...step, arithmetic }, '--device', 'cpu')),
        rounds,
      );
      const perImage = 3 * totalFlops(summarise(networkOf(step)));
      const speeds = outcomes.map((outcome) => median(valuesOf(outcome)));
      rows.push([
        model,
        ...speeds.map((speed, at) => `${speed.toFixed(1)} images/s, ${percent((speed * perImage) / peaks[at]!)}`),
      ]);
    }
    return {
      paragraphs: ['A step counts as three forward passes, with every convolution done directly.', markdownTable(rows)],
    };
  },
};
