// Which images a run trains on, and which are scored.

import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { decodeCheckpoint } from '../../src/checkpoint/checkpoint.ts';
import { bestRow, keptScores } from '../../src/checkpoint/progress.ts';
import { cheapIds } from '../../src/data/holdout/identity.ts';
import { placesListed } from '../../src/data/holdout/name-list.ts';
import { Samples } from '../../src/data/samples.ts';
import { outcomeInWords } from '../../src/report/run-summary.ts';
import { openRunData } from '../../src/session/data.ts';
import { plan } from '../../src/session/plan.ts';
import { splitAnew } from '../../src/session/split.ts';
import { imagesToScore } from '../../src/session/trained.ts';
import { DEFAULTS, parseRecipe } from '../../src/settings/settings.ts';
import { AnswerTally, intervalOf } from '../../src/train/task/scores.ts';
import { AS_OPTIONS, inWords } from '../../src/util/wording.ts';
import { memoryHost, trainInMemory } from '../support/memory-host.ts';
import { shapeFiles } from '../support/scratch.ts';

const said = ({ messages }) => messages.map(({ text }) => inWords(text, AS_OPTIONS)).join('\n');
/** Nothing decodes these, so any text is an image. */
const images = (folder, count, content = (i) => `${folder} ${i}`, name = (i) => i) =>
  Object.fromEntries(Array.from({ length: count }, (_, i) => [`${folder}/${name(i)}.jpg`, content(i)]));

async function split(files, { weights, settings, ...request } = {}) {
  const host = memoryHost(files);
  const { dataset } = await openRunData({ data: 'd', ...request }, host);
  const divided = await splitAnew(dataset, { ...DEFAULTS, ...settings }, weights, host);
  const contents = (samples) => Array.from(samples, ({ file }) => files[file]).sort();
  const learnt = { source: 'run/best', classes: dataset.classes, trainedOn: divided.trainedOn() };
  return { divided, train: contents(divided.train), val: contents(divided.val), learnt, said: said(host) };
}

async function scored(files, weights, request) {
  const host = memoryHost(files);
  const { dataset } = await openRunData({ data: 'd', ...request }, host);
  const samples = await imagesToScore(dataset, weights, host);
  return { contents: Array.from(samples, ({ file }) => files[file]).sort(), said: said(host) };
}

const TWO = { ...images('d/a', 20), ...images('d/b', 10) };
const overlap = (a, b) => a.filter((each) => b.includes(each));

describe('a hold-out', () => {
  test('takes its fraction of each class, by the seed and not by names', async () => {
    const files = { ...images('d/a', 50), ...images('d/b', 10), ...images('d/c', 2), ...images('d/e', 1) };
    const { val } = await split(files);
    expect([...'abce'].map((name) => val.filter((each) => each.startsWith(`d/${name}`)).length)).toEqual([10, 2, 1, 0]);
    const renamed = Object.entries(files).map(([path, content], at) => [path.replace(/\d+/, 900 - at), content]);
    expect((await split(Object.fromEntries(renamed))).val).toEqual(val);
    expect((await split(files, { settings: { seed: 1 } })).val).not.toEqual(val);
  });

  test('keeps copies on one side', async () => {
    const { train, val } = await split({
      ...images('d/a', 40, (i) => `a${i >> 1}`),
      ...images('d/b', 40, (i) => `b${i % 20}`),
    });
    expect([train.length, val.length, overlap(train, val)]).toEqual([64, 16, []]);
  });

  test('keeps a group on one side, though it spans classes', async () => {
    const ofPatients = (folder) =>
      images(
        folder,
        30,
        (i) => `${i % 10} ${folder} ${i}`,
        (i) => `patient${i % 10}_${i}`,
      );
    const files = { ...ofPatients('d/a'), ...ofPatients('d/b') };
    const { train, val, learnt } = await split(files, { group: 'patient\\d+' });
    const patients = (contents) => [...new Set(contents.map((each) => each[0]))];
    expect([patients(val).length, overlap(patients(train), patients(val))]).toEqual([2, []]);
    const later = { ...files, [`d/a/patient${train[0][0]}_new.jpg`]: 'new' };
    expect((await scored(later, learnt, { group: 'patient\\d+' })).contents).toEqual(val);
    await expect(split(files, { group: 'video\\d+' })).rejects.toThrow(/gives no group for d\/a\/patient/);
    await expect(split(files, { group: '(' })).rejects.toThrow(/neither a column nor a regular expression/);
  });

  test('has nothing that the initial weights saw, and says so when that is everything', async () => {
    const { learnt } = await split(TWO, { settings: { holdOut: 0 } });
    expect(await split(TWO, { weights: learnt })).toMatchObject({
      val: [],
      said: expect.stringMatching(/no validation/),
    });
  });
});

test('however images are added, removed, renamed and copied between runs, none that was trained on is scored', async () => {
  const change = fc.tuple(fc.constantFrom('add', 'remove', 'rename', 'copy'), fc.nat(), fc.constantFrom('a', 'b'));
  const round = fc.record({ seed: fc.nat(3), changes: fc.array(change, { maxLength: 8 }) });
  let count = 0;
  await fc.assert(
    fc.asyncProperty(fc.array(round, { minLength: 2, maxLength: 4 }), async (rounds) => {
      const files = { ...images('d/a', 35), ...images('d/b', 35) };
      let [weights, trained, next] = [undefined, [], 0];
      for (const { seed, changes } of rounds) {
        for (const [kind, choice, folder] of changes) {
          const [path, content] = Object.entries(files)[choice % Object.keys(files).length];
          if (kind === 'remove' || kind === 'rename') delete files[path];
          if (kind !== 'remove') files[`d/${folder}/new${next++}.jpg`] = kind === 'add' ? `new ${next}` : content;
        }
        const { train, val, learnt } = await split(files, { weights, settings: { seed } });
        [weights, trained] = [learnt, [...trained, ...train]];
        expect(overlap(val, trained)).toEqual([]);
        expect((await scored(files, weights)).contents).toEqual(val);
        count += val.length;
      }
    }),
    { numRuns: 25 },
  );
  expect(count).toBeGreaterThan(200);
});

describe('a given validation split', () => {
  test('stays whole, and its copies leave training', async () => {
    const { train, val, said } = await split(
      { ...TWO, ...images('v/a', 3, (i) => `d/a ${i}`), ...images('v/b', 2) },
      { val: 'v' },
    );
    expect([train.length, val.length, overlap(train, val)]).toEqual([27, 5, []]);
    expect(said).toMatch(/^Left out of training.*3 images, such as d\/a\/0.jpg/);
  });

  test('that is the training data is refused', () =>
    expect(split(TWO, { val: 'd' })).rejects.toThrow(/none is left to train on/));

  test('loses what the initial weights were trained on', async () => {
    const { learnt, train } = await split(TWO);
    const files = { ...images('e/a', 3), ...images('e/b', 3), 'v/a/old.jpg': train[0], ...images('v/b', 1) };
    expect((await split(files, { data: 'e', val: 'v', weights: learnt })).val).toEqual(['v/b 0']);
  });
});

describe('weights with no record', () => {
  const weights = { source: 'run/best', classes: ['a', 'b'], trainedOn: null };

  test('go by the holdout.txt beside them, less its copies of other images', async () => {
    const files = { ...TWO, 'd/a/3.jpg': TWO['d/a/4.jpg'], 'run/holdout.txt': 'a/1.jpg\r\na/3.jpg\r\nb/2.jpg\r\n' };
    expect(await scored(files, weights)).toEqual({ contents: ['d/a 1', 'd/b 2'], said: '' });
    expect((await split(files, { weights })).val).toEqual(['d/a 1', 'd/b 2']);
  });

  test('and else say that trained images may be scored', async () => {
    const { contents, said } = await scored(TWO, weights);
    expect([contents.length, said]).toEqual([30, expect.stringMatching(/may include trained images/)]);
  });

  test('a listed name is that of the shortest path that ends with it', () => {
    const samples = Samples.from(['/d/b/a/1.jpg', '/d/a/1.jpg', '/d/aa/1.jpg'].map((file) => ({ file, label: 0 })));
    expect([...placesListed('a/1.jpg\n', samples)]).toEqual([1]);
  });
});

describe('a large data set', () => {
  test('is read only where a class has one name twice', async () => {
    const read = [];
    const host = { ...memoryHost({}), imageBytes: async (file) => read.push(file) && Buffer.from(file.slice(2)) };
    const of = (...files) => Samples.from(files.map((file) => ({ file, label: 0 })));
    const [train, val] = await cheapIds([of('t/1.jpg', 't/2.jpg', 't/x/3.jpg'), of('v/1.jpg', 'v/3.jpg')], host);
    expect(read).toEqual(['t/1.jpg', 't/x/3.jpg', 'v/1.jpg', 'v/3.jpg']);
    expect([...train].map((id) => val.includes(id))).toEqual([true, false, false]);
  });

  test('is refused as its own validation data, without being read', async () => {
    const host = { ...memoryHost({ ...images('d/a', 10_001), ...images('d/b', 10_000) }), imageBytes: undefined };
    const { dataset } = await openRunData({ data: 'd', val: 'd' }, host);
    await expect(splitAnew(dataset, DEFAULTS, undefined, host)).rejects.toThrow(/none is left to train on/);
  });

  test('is recorded by its paths, wherever it is moved', async () => {
    const of = (folder) => ({ ...images(`${folder}/a`, 10_001), ...images(`${folder}/b`, 10_000) });
    const { learnt, divided } = await split(of('d'));
    expect([learnt.trainedOn.contents, learnt.trainedOn.paths.length < 9 * 16_001]).toEqual([undefined, true]);
    const moved = await scored(of('x/d'), learnt, { data: 'x/d' });
    expect(moved.contents.length).toBe(divided.val.length);
    expect((await scored(of('x/val'), learnt, { data: 'x/val' })).contents.length).toBe(20_001);
  });
});

describe('a test split', async () => {
  const shapes = Object.entries(await shapeFiles('', 7));
  const files = Object.fromEntries(
    shapes.map(([path, bytes]) => [`d/${/[56]/.test(path) ? 'test' : 'train'}/${path}`, bytes]),
  );
  const small = { model: 'mobilenet0.25', size: 32, batchSize: 4, epochs: 2, optimizer: 'sgd', lr: 0.001 };
  const request = (settings, more) => ({ data: 'd', settings: parseRecipe({ ...small, ...settings }), ...more });
  const planned = async (...given) => (await plan(request(...given), memoryHost(files))).plan.data;

  test('chooses neither the epoch nor the average', () => {
    const row = (epoch, valTop1) => ({ epoch, valTop1, valLoss: 1, emaTop1: 0, emaLoss: 2, isTest: true });
    expect(bestRow([row(1, 0.9), row(2, 0.1)]).epoch).toBe(2);
    expect(keptScores(row(1, 0.9)).isAverage).toBe(true);
  });

  test('is reported, in a run that trains on all else and resumes', async () => {
    const first = await trainInMemory(files, request({}, { stopAfter: 1 }));
    const stored = { ...files, last: first.saved.last };
    const { last, saved, events } = await trainInMemory(stored, { resume: 'last', settings: {} });
    expect(last.training.data).toMatchObject({ train: 15, val: 6 });
    expect(events.filter(({ type }) => type === 'epoch').map(({ isBest }) => isBest)).toEqual([true, true]);
    expect(outcomeInWords(last.training.progress, last.training.settings)).toMatch(
      /The test top-1 .* epoch 2\. On 6 images.*95%/,
    );
    expect(decodeCheckpoint(saved.best, 'best').trainedOn).toEqual(first.last.trainedOn);
    const { error } = await trainInMemory(stored, { resume: 'last', settings: { patience: 1 } });
    expect(error.message).toMatch(/test split, which chooses nothing/);
  });

  test('gives way to a hold-out for early stopping', async () => {
    expect(await planned({ patience: 2 })).toMatchObject({ train: 12, val: 3, isHeldOut: true });
  });

  test.each([{ val: 'd/test' }, { recipe: 'food101' }])('chooses as validation does with %j', async (more) => {
    expect(await planned({}, more)).toMatchObject({ train: 15, val: 6, split: { isTest: false } });
  });
});

test("intervals are Wilson's, as SciPy's binomtest gives them", () => {
  const near = (...ends) => ends.map((end) => expect.closeTo(end, 8));
  expect(intervalOf(11 / 12, 12)).toEqual(near(0.6461200889, 0.9851349056));
  expect(intervalOf(0, 5)).toEqual(near(0.0, 0.4344824648));
});

test('always answering the common class has a balanced accuracy of a half', () => {
  const answers = (label, count) => Array(count).fill([label, 0]);
  expect(new AnswerTally().add([...answers(0, 22), ...answers(1, 2)]).balancedAccuracy()).toBe(0.5);
  expect(new AnswerTally().add([...answers(0, 5), ...answers(1, 4)]).balancedAccuracy()).toBeUndefined();
});

test("macro F1 and the confusion matrix are scikit-learn's", () => {
  const [truth, predicted] = [
    [0, 0, 0, 1, 1, 2],
    [0, 0, 1, 1, 3, 0],
  ];
  const tally = new AnswerTally().add(truth.map((label, at) => [label, predicted[at], 1]));
  expect(tally.f1()).toBeCloseTo(0.2916666667, 9);
  expect(tally.cells().map(Object.values)).toEqual([
    [0, 0, 2],
    [0, 1, 1],
    [1, 1, 1],
    [1, 3, 1],
    [2, 0, 1],
  ]);
});
