// The arithmetic of a linear probe, against scikit-learn's and PyTorch's.

import { expect, test } from 'vitest';
import { openWasm } from '../../node/host/backends/wasm.ts';
import { programSet } from '../../src/graph/program.ts';
import { classifier } from '../../src/models/heads.ts';
import { batchNorm } from '../../src/models/norms.ts';
import { DEFAULTS } from '../../src/settings/settings.ts';
import { fitHead } from '../../src/train/probe/head.ts';
import { Regression } from '../../src/train/probe/regression.ts';
import { stepInputs, stepProgram } from '../../src/train/programs/programs.ts';
import { trainingSpec } from '../../src/train/run/run.ts';
import { fitTemperature } from '../../src/train/task/calibration.ts';
import { AnswerTally } from '../../src/train/task/scores.ts';
import { backendsNamed, onCpu, onEveryBackend } from '../support/backends.ts';
import { drawn, drawnWeights, expectClose, readOracle } from '../support/oracle.ts';

const oracle = readOracle('probe');
const stored = (name) => oracle.tensors.get(name).values;
const [COUNT, WIDTH, CLASSES] = [90, 12, 4];
const [features, labels] = [drawn('features', [COUNT, WIDTH]), Int32Array.from(stored('labels'))];
const wasm = await openWasm(1);

function regresses(_, opened) {
  test("finds scikit-learn's head", async () => {
    const regression = await Regression.open(opened.backend, { features, labels, classes: CLASSES });
    const head = await regression.fit(
      drawn('weights', [COUNT], 0, 2),
      oracle.penalty,
      new Float32Array(CLASSES * WIDTH),
    );
    regression.dispose();
    // It stops once an iteration gains under 1e-4 of the loss, and the distance goes by the root of that.
    expectClose(head, stored('head'), { relative: 1e-2 });
  });
}

function warmsUp(_, opened) {
  test("with normWarmup, batch norm's running statistics begin as PyTorch's plain mean", async () => {
    const settings = { ...DEFAULTS, size: [4, 4], normWarmup: true, mean: [0, 0, 0], std: [1, 1, 1] };
    const spec = trainingSpec(settings, 2, { architecture: (x, head) => classifier(batchNorm(x, 'norm'), 'fc', head) });
    const compiled = await opened.backend.compile(programSet({ step: stepProgram(spec, 2) }));
    await compiled.writeState(drawnWeights(spec.network));
    for (let step = 0; step < 12; step++) {
      const pixels = new Uint8Array(drawn(`pixels${step}`, [2, 4, 4, 3], 0, 255));
      const batch = { pixels, labels: Int32Array.of(0, 1), weights: Float32Array.of(1, 1) };
      await compiled.run('step', stepInputs(spec, batch, { seed: 0, step, rate: 0 }));
    }
    const state = await compiled.readState(['norm.running_mean', 'norm.running_var']);
    compiled.dispose();
    expectClose(state['norm.running_mean'], stored('mean'), { relative: 1e-5 });
    expectClose(state['norm.running_var'], stored('variance'), { relative: 1e-5 });
  });
}

const SOME = backendsNamed('tensorflow', 'tensorflow with XLA', 'webgpu', 'wasm').map(({ only: _, ...each }) => each);
onEveryBackend('a regression', regresses, [
  ...SOME,
  { name: 'two replicas', needs: ['tensorflow'], open: () => onCpu({}, ['cpu', 'cpu']) },
]);
onEveryBackend('a step', warmsUp, SOME);

test("the temperature is PyTorch's", () => {
  const images = Array.from(labels, (label, at) => ({
    label,
    logits: features.slice(at * WIDTH, at * WIDTH + CLASSES).map((each) => 9 * each),
  }));
  expect(fitTemperature(images) / oracle.temperature).toBeCloseTo(1, 3);
});

test('the calibration error sets probabilities against hits, bin by bin', () => {
  const answers = [
    [0, 0, 0.9],
    [0, 1, 0.9],
    [1, 1, 0.5],
    [1, 1, 1],
  ];
  expect(new AnswerTally().add(answers).calibrationError()).toBeCloseTo((0.8 + 0.5 + 0) / 4, 12);
});

const headFor = (examples) => {
  const count = examples.labels.length;
  const folds = new Int8Array(count).map((_, at) => (at >> 1) % 5);
  return fitHead(wasm, { classes: 2, folds, weights: new Float32Array(count).fill(1), ...examples }, async () => true);
};
const isRight = ({ logits, label }) => logits.indexOf(Math.max(...logits)) === label;
const accuracyOf = (images) => images.filter(isRight).length / images.length;

test('on noise the head learns its images by heart, and its score and probabilities stay at chance', async () => {
  const { fitted, outOfFold } = await headFor({
    features: drawn('noise', [200, 400]),
    labels: new Int32Array(200).map((_, at) => at % 2),
  });
  expect(accuracyOf(fitted)).toBeGreaterThan(0.9);
  // Three standard deviations.
  expect(Math.abs(accuracyOf(outOfFold) - 0.5)).toBeLessThan(0.106);
  expect(Math.max(...outOfFold.map(({ logits }) => Math.abs(logits[0] - logits[1])))).toBeLessThan(1.5);
});

test('its weight and bias take the features as they are', async () => {
  const shifted = features.map((value) => 30 * value + 100);
  const { weight, bias, fitted } = await headFor({ features: shifted, labels, classes: CLASSES });
  const logits = bias.map((own, label) =>
    shifted.subarray(0, WIDTH).reduce((sum, value, at) => sum + value * weight[label * WIDTH + at], own),
  );
  expectClose(logits, fitted[0].logits, { relative: 1e-4 });
});

test('a rare class that is weighted is found among many features', async () => {
  const rare = new Int32Array(200).map((_, at) => Number(at >= 190));
  const outOfFold = [];
  // One draw has ten rare images, too few for a steady score.
  for (let draw = 0; draw < 6; draw++) {
    const head = await headFor({
      features: drawn(`rare${draw}`, [200, 300]).map((value, at) => value + 0.15 * rare[Math.floor(at / 300)]),
      labels: rare,
      weights: Float32Array.from(rare, (label) => (label ? 10 : 10 / 19)),
    });
    outOfFold.push(...head.outOfFold);
  }
  for (const label of [0, 1])
    expect(accuracyOf(outOfFold.filter((each) => each.label === label))).toBeGreaterThan(0.75);
});
