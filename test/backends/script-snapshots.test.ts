import { expect, test } from 'vitest';
import { openTensorFlow } from '../../node/host/backends/tensorflow/open.ts';
import { installedRuntime } from '../../node/host/backends/tensorflow/runtime.ts';
import { decodeCheckpoint } from '../../src/checkpoint/checkpoint.ts';
import { epochsDone } from '../../src/checkpoint/progress.ts';
import { ChainerLog, fromChainerLog } from '../../src/compat/chainer-log.ts';
import { afterSnapshot } from '../../src/compat/resume-snapshot.ts';
import { sizeOf } from '../../src/graph/shape.ts';
import { afterEpochs } from '../../src/session/start.ts';
import { mergeRecipes, RECIPES, resolveSettings } from '../../src/settings/recipes.ts';
import { withSpareClasses } from '../../src/train/run/classes.ts';
import { checkpointOf, planRun } from '../../src/train/run/run.ts';
import { describeWith } from '../support/needs.ts';
import { expectSameTensors, shapesDataset, trainUntil } from '../support/runs.ts';

const shapes = await shapesDataset(5);
// Three steps to an epoch.
const dataset = {
  ...shapes,
  train: shapes.train.where((_, i) => i % 5),
  val: shapes.train.where((_, i) => !(i % 5)),
};

function fresh(recipe, given) {
  const chosen = mergeRecipes(RECIPES.get(recipe), { model: 'mobilenet0.25', size: [32, 32], batchSize: 4, ...given });
  return planRun(resolveSettings(chosen, dataset.train.length), dataset);
}

describeWith(['tensorflow'], 'a run that begins late', () => {
  async function trainFrom(epoch, given, options) {
    const { plan, state } = afterEpochs(fresh('gluon', { epochs: epoch + 1, ...given }), epoch);
    const zeros = Object.entries(plan.programs.state).map(([name, shape]) => [name, new Float32Array(sizeOf(shape))]);
    const bytes = checkpointOf(
      plan,
      { ...Object.fromEntries(zeros), ...state },
      { progress: plan.progress, sources: [] },
    );
    return trainUntil(
      await openTensorFlow(installedRuntime(), 'cpu'),
      dataset,
      decodeCheckpoint(bytes, 'start'),
      undefined,
      options,
    );
  }

  test('trains at the dropped rate, whether or not it validates in mid-epoch', async () => {
    const validated = [];
    const onEvent = (event) => event.type === 'validated' && validated.push([event.step, event.metrics.count]);
    const dropped = await trainFrom(60, { lr: 0.16, milestoneFactor: 0.25 }, { validateEvery: 2, onEvent });
    const constant = await trainFrom(60, { lr: 0.01, schedule: 'constant' });
    expectSameTensors(dropped.last, constant.last);
    expect(dropped.last.training.progress.log).toMatchObject([{ epoch: 61, step: 183, lr: 0.01 }]);
    expect(validated).toEqual([[182, 3]]);
  });
});

test('a run cannot begin after its end', () => {
  expect(() => afterEpochs(fresh('gluon', { epochs: 30 }), 30)).toThrow('Ask for more epochs');
});

const row = (epoch, iteration, loss = 1) => ({
  epoch,
  iteration,
  elapsed_time: 10 * iteration,
  'main/loss': loss,
  'main/accuracy': 0.5,
});
const snapshot = { weights: { source: 's.npz' }, velocities: new Map(), epoch: 2, iteration: 9, log: [] };

test("a snapshot's place is a share of its rank's epoch, and its count of iterations goes on", () => {
  const log = [row(1, 4), row(2, 7)];
  const { plan } = afterSnapshot(fresh('food101'), { ...snapshot, position: 4, epochLength: 6, log });
  expect(plan.progress).toMatchObject({ step: 8, inherited: { epochs: 2, stepsAhead: 1 } });
  const chainerLog = new ChainerLog(plan, [...log, row(3, 11)]);
  chainerLog.note({ type: 'step', sums: { loss: 6, top1: 1, top5: 4 }, count: 4 });
  chainerLog.note({ type: 'epoch', log: [{ step: 9, valLoss: null, valTop1: null }] });
  const added = { epoch: 3, iteration: 10, lr: 0.01, 'main/loss': 1.5, 'main/accuracy': 0.25 };
  expect(chainerLog.rows).toEqual([...log, { ...added, elapsed_time: expect.closeTo(70, 0) }]);
});

test('a snapshot without a log still counts its epochs', () => {
  const { plan } = afterSnapshot(fresh('food101'), { ...snapshot, position: 0 });
  expect(epochsDone(plan.progress)).toBe(2);
});

test("Chainer's velocities are refused by another form of momentum", () => {
  expect(() => afterSnapshot(fresh('paddle'), snapshot)).toThrow('Add { recipe: "chainermn" }');
});

test("of Chainer's log, each epoch's closing row is kept if it is finite", () => {
  const rows = [row(0, 2), row(1, 4, 3), row(1, 6), row(2, 8, Number.NaN), row(3, 12, 2)];
  expect(fromChainerLog(rows, fresh('food101').plan)).toMatchObject([
    { epoch: 1, step: 3, loss: 3, seconds: 40, valLoss: null },
    { epoch: 3, step: 9, loss: 2, seconds: 80 },
  ]);
});

test("a script's head keeps its spare classes after the data's", () => {
  const weights = { imported: {}, classes: ['0', '1', '2', '3'] };
  expect(withSpareClasses(weights, { classes: ['cat', 'dog'] }).classes).toEqual(['cat', 'dog', '2', '3']);
});
