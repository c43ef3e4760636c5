// The arithmetic of multi-label training and of distillation, against PyTorch's and scikit-learn's.

import { expect, test } from 'vitest';
import { ProgramBuilder } from '../../src/graph/builder.ts';
import { differentiate } from '../../src/graph/gradients.ts';
import { programSet } from '../../src/graph/program.ts';
import { Scoring } from '../../src/train/metrics.ts';
import { Regression } from '../../src/train/probe/regression.ts';
import { chooseThresholds, labelScores } from '../../src/train/task/multi-label.ts';
import { createTask } from '../../src/train/task/task.ts';
import { onEveryBackend } from '../support/backends.ts';
import { drawn, expectClose, readOracle } from '../support/oracle.ts';

const oracle = readOracle('tasks');
const stored = (name) => oracle.tensors.get(name).values;
const [COUNT, WIDTH, CLASSES] = [60, 8, 4];
const [features, weights] = [drawn('features', [COUNT, WIDTH]), drawn('weights', [COUNT], 0, 2)];
const [targets, labels] = [stored('targets'), Int32Array.from(stored('labels'))];
const rows = Array.from(labels, (_, at) => ({
  values: features.slice(at * WIDTH, at * WIDTH + CLASSES),
  labels: [0, 1, 2, 3].filter((label) => targets[at * CLASSES + label]),
}));
const logits = Float32Array.from(rows.flatMap(({ values }) => [...values].map((value) => 3 * value)));
const MULTI = createTask({ kind: 'multi-label', activation: 'sigmoid' }, CLASSES);
const SINGLE = createTask({ kind: 'single-label', activation: 'softmax' }, CLASSES);
const TAUGHT = { teacherWeight: 0.7, teacherTemperature: 2 };

async function scored(backend, task, objective, inputs) {
  const builder = new ProgramBuilder();
  const given = builder.input('logits', [COUNT, CLASSES]);
  const soft = objective.teacherWeight && builder.input('soft', given.shape);
  const scores = task.score(builder, given, ...task.truthFor(builder, given), { ...objective, soft });
  const [gradient] = differentiate(builder, scores.loss, 1, [given]);
  const compiled = await backend.compile(programSet({ score: builder.finish({ ...scores, gradient }) }));
  const all = { logits, labels, targets, weights, soft: stored(task.description.activation), ...inputs };
  return compiled.run('score', all).finally(() => compiled.dispose());
}

onEveryBackend('tasks', (_, opened) => {
  test.each([
    ['multi-label', MULTI, {}],
    ['multi-label, smoothed and weighted', MULTI, { labelSmoothing: 0.1, lossWeights: [1, 2, 0.5, 3] }],
    ['distilled', SINGLE, TAUGHT],
    ['multi-label, distilled', MULTI, { ...TAUGHT, loss: 'binary' }],
  ])("the loss and its gradient are PyTorch's: %s", async (name, task, objective) => {
    const outputs = await scored(opened.backend, task, objective);
    for (const part of ['loss', 'gradient'])
      expectClose(outputs[part], stored(`${name}/${part}`), { relative: 1e-5 }, part);
  });

  test('a step scores multi-label images as validation does', async () => {
    const { loss, top1 } = await scored(opened.backend, MULTI, {}, { weights: new Float32Array(COUNT).fill(1) });
    const { metrics } = new Scoring(
      MULTI,
      rows.map(({ values, labels }) => ({ labels, logits: values.map((x) => 3 * x) })),
    );
    expectClose([loss[0] / COUNT, top1[0] / COUNT], [metrics.loss, metrics.top1], { relative: 1e-5 });
  });

  test("a multi-label head is scikit-learn's regression for each class", async () => {
    const regression = await Regression.open(opened.backend, { features, labels, targets, classes: CLASSES });
    const head = await regression.fit(weights, 0.25, new Float32Array(CLASSES * WIDTH));
    regression.dispose();
    // It stops once an iteration gains under 1e-4 of the loss, and the distance goes by the root of that.
    expectClose(head, stored('head'), { relative: 1e-2 });
  });
});

test("average precision, F1 and the best thresholds are scikit-learn's, ties and all", () => {
  const images = rows.map(({ values, labels }) => ({
    labels,
    probabilities: [...values].map((x) => Math.floor(4 * x + 4) / 8),
  }));
  const { byClass, f1 } = labelScores(images, MULTI.thresholds);
  expectClose([...byClass.map((each) => each.averagePrecision), f1], [...oracle.averagePrecisions, oracle.f1], {
    relative: 1e-12,
  });
  const chosen = labelScores(images, chooseThresholds(images, CLASSES));
  expectClose(
    chosen.byClass.map((each) => each.f1),
    oracle.bestF1s,
    { relative: 1e-12 },
  );
});

test('every class that is present is among the predictions, unless a number is asked for', () => {
  const task = createTask(
    { kind: 'multi-label', thresholds: [0.9, 0.9, 0.9, 0.9, 0.9, 0.9, 0.1, 0.9], activation: 'sigmoid' },
    8,
  );
  const values = Float32Array.of(5, 1, 1, 1, 1, 1, 0, -1);
  expect(task.topClasses(values).map(({ isPresent }) => Number(isPresent))).toEqual([1, 0, 0, 0, 0, 0, 1]);
  expect(task.topClasses(values, 2)).toHaveLength(2);
});
