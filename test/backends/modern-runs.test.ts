// The real loop with the methods of modern recipes.

import { join } from 'node:path';
import { beforeAll, expect, test } from 'vitest';
import { openDataset } from '../../node/host/data/datasets.ts';
import { MODELS } from '../../src/models/registry.ts';
import { basic, resnet } from '../../src/models/resnet.ts';
import { mergeRecipes, RECIPES } from '../../src/settings/recipes.ts';
import { asWeights } from '../../src/train/run/epoch-weights.ts';
import { onCpu } from '../support/backends.ts';
import { describeWith } from '../support/needs.ts';
import { DATA } from '../support/paths.ts';
import { expectSameTensors, greatestDifference, shapesDataset, trainUntil, withHoldOut } from '../support/runs.ts';

MODELS.push({
  name: 'small',
  origin: 'timm',
  size: 32,
  architecture: resnet({ block: basic, depths: [2, 1], widths: [8, 16] }),
});

const ALL_ON = {
  ...{ model: 'small', epochs: 3, batchSize: 10, keepShortBatch: true, optimizer: 'lamb', schedule: 'one-cycle' },
  ...{ loss: 'binary', labelSmoothing: 0.1, classWeights: 'balanced', sampling: 'balanced', repeats: 2 },
  ...{ mixup: 0.4, cutmix: 1, autoAugment: 'rand', erasing: 0.5, erasingFill: 'noise', trainCrop: 'padded' },
  ...{ clipNorm: 0.5, layerDecay: 0.8, dropPath: 0.2, dropout: 0.1, zeroInitResidual: true, ema: 0.9, patience: 3 },
  ...{ startSize: [24, 24], evalSize: [40, 40], flipAverage: true },
};

const untimed = ({ training }) => training.progress.log.map(({ seconds, imagesPerSecond, ...scores }) => scores);

describeWith(['tensorflow'], 'a run', () => {
  let [backend, dataset] = [];
  beforeAll(async () => {
    backend = await onCpu();
    // 24 images to train on.
    dataset = withHoldOut(await shapesDataset(10), { holdOut: 0.2, seed: 0 });
  });

  test('with every method on resumes exactly, in mid-epoch and where the size changes', async () => {
    const whole = await trainUntil(backend, dataset, ALL_ON);
    let part = { last: ALL_ON };
    for (const step of [2, 3, undefined]) part = await trainUntil(backend, dataset, part.last, step);
    expectSameTensors(part.last, whole.last);
    expect(untimed(part.last)).toEqual(untimed(whole.last));
    expect(untimed(whole.last).map(({ emaLoss, valLoss }) => emaLoss > 0 && emaLoss !== valLoss)).toEqual([
      true,
      true,
      true,
    ]);
    expect(whole.best.preprocessing.size).toEqual([40, 40]);
  });

  test('mixes, clips and averages alike however its batches are divided', async () => {
    const settings = {
      ...ALL_ON,
      model: 'squeezenet1.1',
      dropPath: 0,
      optimizer: 'lars',
      batchSize: 12,
      startSize: null,
    };
    const whole = await trainUntil(backend, dataset, settings, 4);
    const division = { rank: 0, ranks: 1, replicas: 2 };
    const parts = await trainUntil(await onCpu({}, ['cpu', 'cpu']), dataset, { ...settings, accumulate: 3 }, 4, {
      division,
    });
    expect(greatestDifference(parts.last, whole.last)).toBeLessThan(1e-5);
    expect(parts.losses).toEqual(whole.losses.map((loss) => expect.closeTo(loss, 5)));
    expect(untimed(parts.last)[1].emaLoss).toBeCloseTo(untimed(whole.last)[1].emaLoss, 5);
  });

  test.each([
    ['the weights', 'evaluateAverage', ''],
    ['their average', 'evaluate', 'optimizer/average/'],
  ])('keeps %s as the best where the other scores worse', async (_, worse, prefix) => {
    const spoiling = {
      ...backend,
      async compile(set) {
        const compiled = await backend.compile(set);
        const run = compiled.run.bind(compiled);
        compiled.run = async (name, ...inputs) => ({
          ...(await run(name, ...inputs)),
          ...(name === worse && { top1: [-1] }),
        });
        return compiled;
      },
    };
    const keep = async (_, encode) => {
      expect(Buffer.from(asWeights(encode('state'), 'state')).equals(encode('weights'))).toBe(true);
    };
    const { best, last } = await trainUntil(spoiling, dataset, { model: 'small', epochs: 1, ema: 0.99 }, undefined, {
      keep,
    });
    expect(last.tensors.get('optimizer/average/fc.bias')).not.toEqual(last.tensors.get('fc.bias'));
    for (const [name, tensor] of best.tensors) expect(tensor).toEqual(last.tensors.get(prefix + name));
  });

  test('stops when its patience is spent, and has then finished', async () => {
    const events = [];
    const settings = { model: 'small', epochs: 50, patience: 2, lr: 0.3 };
    const { last } = await trainUntil(backend, dataset, settings, undefined, {
      onEvent: (event) => events.push(event),
    });
    const verdicts = events
      .filter(({ type }) => type === 'epoch')
      .map(({ isBest }) => Number(isBest))
      .join('');
    expect(verdicts).toMatch(/^(10?)*100$/);
    expect(events.at(-1).isFinished).toBe(true);
    expect((await trainUntil(backend, dataset, last)).losses).toEqual([]);
  });
});

describeWith(['tensorflow', 'data'], 'a shortened schedule on CIFAR-10', () => {
  test.each([...RECIPES])('runs with %s', async (_, recipe) => {
    const whole = await openDataset(join(DATA, 'cifar-10-mini'));
    const dataset = { ...whole, train: whole.train.slice(0, 64), val: whole.val.slice(0, 16) };
    const settings = mergeRecipes(recipe, { model: 'small', size: [32, 32], batchSize: 16, epochs: 2 });
    const { last, losses } = await trainUntil(await onCpu(), dataset, settings);
    expect(losses).toHaveLength(8);
    expect(untimed(last).map(({ valLoss }) => Number.isFinite(valLoss))).toEqual([true, true]);
  });
});
