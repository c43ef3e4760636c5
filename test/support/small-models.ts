// The small models of test/oracle/training.py, and their batches.

import { classifier } from '../../src/models/heads.ts';
import { conv } from '../../src/models/layers.ts';
import { mobileNet } from '../../src/models/mobilenet.ts';
import { basic, bottleneck, resnet } from '../../src/models/resnet.ts';
import { DEFAULTS } from '../../src/settings/settings.ts';
import { stepInputs } from '../../src/train/programs/programs.ts';
import { trainingSpec } from '../../src/train/run/run.ts';
import { drawn, readOracle } from './oracle.ts';

export const oracle = readOracle('training');
const { batch: BATCH, size, classes, rates } = oracle;

const STAGES = [
  [1, 4, 1, 1],
  [6, 8, 2, 2],
  [6, 12, 2, 2],
];
const SMALL = {
  basic: resnet({ block: basic, depths: [2, 1, 1, 1], widths: [8, 12, 16, 20] }),
  bottleneck: resnet({ block: bottleneck, depths: [1, 2, 1, 1], widths: [4, 6, 8, 10] }),
  mobilenet: mobileNet({ stem: 8, stages: STAGES, features: 24 }),
  unnormalised: (x, head) => classifier(conv(x, 'conv', { channels: 5, kernel: 3 }), 'fc', head),
  // The smallest with a gradient that mixed precision stores in f16. It is not in the oracle.
  linear: (x, head) => SMALL.unnormalised(conv(x, 'first', { channels: 4, kernel: 3 }), head),
};

export function specOf(name, settings) {
  return trainingSpec({ ...DEFAULTS, size, ...settings }, classes, { name, architecture: SMALL[name] });
}

export function batchOf({ network }, key, count = BATCH) {
  return {
    pixels: new Uint8Array(drawn(`pixels${key}`, [count, ...network.size, 3], 0, 255)),
    labels: new Int32Array(drawn(`labels${key}`, [count], 0, classes)),
    weights: new Float32Array(count).fill(1),
  };
}

export function inputsOf(spec, step, draw = 0) {
  return stepInputs(spec, batchOf(spec, `${draw}/${step}`), { seed: 0, step, rate: rates[step] });
}
