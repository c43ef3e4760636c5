// Multi-label runs, distillation and "none of these", on the host that lives in memory.

import { describe, expect, test } from 'vitest';
import { decodeCheckpoint } from '../../src/checkpoint/checkpoint.ts';
import { chosenModel } from '../../src/library/own-model.ts';
import { examine, openExamination } from '../../src/session/evaluate.ts';
import { parseRecipe } from '../../src/settings/settings.ts';
import { fitPrototypes, noveltyBy } from '../../src/train/task/novelty.ts';
import { AS_FLAGS, inWords } from '../../src/util/wording.ts';
import { memoryHost, trainInMemory } from '../support/memory-host.ts';
import { drawn } from '../support/oracle.ts';
import { expectSameTensors } from '../support/runs.ts';
import { taggedFiles } from '../support/scratch.ts';

const OWN = chosenModel({
  name: 'small',
  size: 16,
  build: (input, { conv, relu, globalPool, linear }, classes) =>
    linear(globalPool(relu(conv(input, 'conv', { channels: 16, kernel: 3, bias: true }))), 'fc', classes),
});
const TAGS = await taggedFiles('tags/', 96);
const asking = (settings, more) => ({
  data: 'tags',
  settings: { ...parseRecipe({ epochs: 8, lr: 0.05, batchSize: 16, ...settings }), ...OWN },
  ...more,
});
const bestOf = ({ saved }) => decodeCheckpoint(saved.best, 'best');
const lastRow = ({ last }) => last.training.progress.log.at(-1);
const said = ({ messages }) => messages.map(({ text }) => inWords(text, AS_FLAGS)).join('\n');

async function evaluated(files, { saved }, data) {
  const host = memoryHost({ ...files, best: saved.best });
  const { backend, openLoader } = await host.openDevice();
  const job = { ...host, withEngine: (precision, work) => work({ backend, precision, loader: openLoader() }) };
  return examine(await openExamination('best', data, { settings: OWN }, job), job);
}

describe('a multi-label run', async () => {
  const whole = await trainInMemory(TAGS, asking());

  test('learns each label, holds out images with none too, and keeps its task', async () => {
    expect(whole.plan).toMatchObject({ classes: ['blue', 'green', 'red'], settings: { loss: 'binary' } });
    expect(lastRow(whole)).toMatchObject({ valMap: 1, valF1: 1, valTop1: 1 });
    expect(whole.events[0].training.dataset.val.multi.sets).toContainEqual([]);
    expect(bestOf(whole).task).toMatchObject({ kind: 'multi-label', activation: 'sigmoid', thresholds: { length: 3 } });
    const fresh = await evaluated(await taggedFiles('new/', 16, 1), whole, 'new');
    expect(fresh).toMatchObject({ count: 16, map: 1, f1: 1, labels: [{ class: 'blue', count: 8, recall: 1 }, {}, {}] });
  });

  test('resumes exactly, also by its first request, but not once a label has changed', async () => {
    const { saved } = await trainInMemory(TAGS, asking({}, { stopAfter: 7 }));
    const files = { ...TAGS, last: saved.last, auto: saved.last };
    for (const resume of ['last', 'auto'])
      expectSameTensors((await trainInMemory(files, asking({}, { resume }))).last, whole.last);
    const changed = {
      ...files,
      'tags/tags.csv': TAGS['tags/tags.csv'].replace('7.png,red|green|blue', '7.png,red|blue'),
    };
    expect((await trainInMemory(changed, asking({}, { resume: 'last' }))).error.code).toBe('data-changed');
  });

  test.each([
    { mixup: 0.2, ema: 0.9, accumulate: 2 },
    { classWeights: 'balanced', sampling: 'balanced' },
    { probe: true, epochs: 1, lr: 1e-4 },
  ])('learns with %j', async (settings) =>
    expect(lastRow(await trainInMemory(TAGS, asking(settings))).valMap).toBeGreaterThan(0.95),
  );

  test('with a head alone, is scored again by its out-of-fold predictions', async () => {
    const probed = await trainInMemory(TAGS, asking({ probe: true, epochs: 0, holdOut: 0 }));
    const [{ valMap, valF1, valLoss }, again] = [lastRow(probed), await evaluated(TAGS, probed, 'tags')];
    expect(again).toMatchObject({ count: 96, map: valMap, f1: valF1, loss: expect.closeTo(valLoss, 4) });
  });

  test('refuses the softmax', async () => {
    const { error } = await trainInMemory(TAGS, asking({ loss: 'cross-entropy' }));
    expect(error.message).toMatch(/several labels, which needs .*binary/);
  });
});

describe.each([true, false])('distillation, with multiLabel %s', async (multiLabel) => {
  const [others, val] = [await taggedFiles('others/', 96, 2), await taggedFiles('val/', 32, 3)];
  const { saved } = await trainInMemory(others, asking({ epochs: 15 }, { data: 'others', multiLabel }));
  // Too few to learn from, and their labels count for nothing.
  const files = {
    ...others,
    ...val,
    ...(await taggedFiles('tags/', 8)),
    teacher: saved.best,
    'others/copy.png': val['val/3.png'],
  };
  const request = (settings, more) =>
    asking(
      { teacher: 'teacher', unlabelled: 'others', teacherWeight: 1, size: 8, ...settings },
      { val: 'val', multiLabel, ...more },
    );
  const student = await trainInMemory(files, request());

  test('learns from unlabelled images at another size, but not from a copy of a validation image', () => {
    expect(student.plan.data.train).toBe((multiLabel ? 8 : 7) + 96);
    expect(said(student)).toMatch(/they are validation images: 1 unlabelled image, such as others\/copy.png/);
    expect(lastRow(student).valTop1).toBeGreaterThan(0.9);
  });

  test('resumes exactly', async () => {
    const stopped = await trainInMemory(files, request({}, { stopAfter: 9 }));
    expectSameTensors(
      (await trainInMemory({ ...files, last: stopped.saved.last }, { resume: 'last', settings: OWN })).last,
      student.last,
    );
  });

  test('scores no image that the teacher was trained on', async () => {
    const again = await trainInMemory(files, request({ unlabelled: null, epochs: 1 }, { val: 'others' }));
    expect(again.plan.data.val).toBe(decodeCheckpoint(saved.last, 'last').training.data.val);
  });

  test.each([
    [{ teacher: null }, {}, /"unlabelled" needs a "teacher"/],
    [{ probe: true }, {}, /"probe" computes features once/],
    [{}, { multiLabel: !multiLabel }, /The teacher teacher (does not know|is single-label)/],
  ])('refuses %j %j', async (settings, more, message) => {
    expect((await trainInMemory(files, request(settings, more))).error.message).toMatch(message);
  });
});

test('"none of these" passes about 95% of new images of the classes, and stops those of another', () => {
  const around = (label, name) =>
    drawn(`centre${label}`, [32]).map((value, at) => value + drawn(name, [32], -0.6, 0.6)[at]);
  const some = (name, count, labelOf) =>
    Array.from({ length: count }, (_, at) => ({ label: labelOf(at), features: around(labelOf(at), name + at) }));
  const noveltyOf = noveltyBy(fitPrototypes(some('fitted', 400, (at) => at % 40)));
  const flagged = (images) => images.filter(({ features }) => noveltyOf(features).isNovel).length / images.length;
  expect(flagged(some('new', 1000, (at) => at % 40))).toBeCloseTo(0.05, 1);
  expect(flagged(some('other', 100, (at) => 40 + at))).toBeGreaterThan(0.95);
  expect(fitPrototypes(some('few', 10, (at) => at % 2))).toBeUndefined();
});
