// Data that goes away, damaged checkpoints, trained heads, and costs that must not grow.

import fc from 'fast-check';
import { expect, test, vi } from 'vitest';
import { decodeCheckpoint } from '../../src/checkpoint/checkpoint.ts';
import { decodeSafetensors, encodeSafetensors } from '../../src/checkpoint/safetensors.ts';
import { finishBatch } from '../../src/data/batches/batches.ts';
import { curveSvg } from '../../src/report/curves.ts';
import { plan } from '../../src/session/plan.ts';
import { run } from '../../src/session/run.ts';
import { parseRecipe } from '../../src/settings/settings.ts';
import { leastBytes, requireMemory } from '../../src/train/steps/memory.ts';
import { createTask } from '../../src/train/task/task.ts';
import { memoryHost, trainInMemory } from '../support/memory-host.ts';
import { expectSameTensors } from '../support/runs.ts';
import { shapeFiles } from '../support/scratch.ts';

const SMALL = { model: 'mobilenet0.25', size: 32, batchSize: 2, epochs: 1, holdOut: 0, optimizer: 'sgd', lr: 0.001 };
const FILES = { ...(await shapeFiles('two/', 4, ['disc', 'ring'])), ...(await shapeFiles('three/', 4)) };
const request = (data, settings) => ({ data, settings: parseRecipe({ ...SMALL, ...settings }) });
const whole = await trainInMemory(FILES, request('two'));

test.each([
  ['goes away between batches', (count) => count > 4],
  ['goes away within a batch', (count) => count > 5],
  ['lacks one whole batch', (count) => count === 5 || count === 6],
])('a run whose data %s stops as it was, and resumes exactly', async (_, isGone) => {
  const host = memoryHost(FILES);
  const device = await host.openDevice();
  let count = 0;
  const load = async (wanted) => {
    const gaps = wanted.items.flatMap((_, place) => (isGone(++count) ? [[place, 'does not exist']] : []));
    return finishBatch(wanted, await device.openLoader().load(wanted), gaps);
  };
  host.openDevice = async () => ({ ...device, openLoader: () => ({ capacity: 0, load, close() {} }) });
  const train = async () => {
    for await (const _ of run(await plan(request('two'), host), host));
  };
  await expect(train()).rejects.toThrow('A batch of images cannot be read');
  expect(decodeCheckpoint(host.saved.last, 'last').training.progress.step).toBe(2);
  const resumed = await trainInMemory({ ...FILES, last: host.saved.last }, { resume: 'last', settings: {} });
  expectSameTensors(resumed.last, whole.last);
});

test('zeros in the middle of a checkpoint are named by their tensor', () => {
  const bytes = whole.saved.best.slice();
  bytes.fill(0, bytes.length >> 1, (bytes.length >> 1) + 4096);
  expect(() => decodeCheckpoint(bytes, 'best')).toThrow(
    /best is damaged: the values of \S+ do not match their checksum/,
  );
});

test('a header may name a million classes, but not hold millions of entries', () => {
  const open = (metadata) => decodeSafetensors(encodeSafetensors({ tensors: new Map(), metadata }), 'file');
  const classes = JSON.stringify(Array(1e6).fill('tench, Tinca tinca'));
  expect(open({ classes, record: 'A'.repeat(2 ** 24) }).metadata.classes).toHaveLength(classes.length);
  expect(() => open({ tandem: '[],'.repeat(5e6) })).toThrow('more entries than any model needs');
  expect(() => open({ list: Array(2e6).fill(0) })).toThrow('more entries than any model needs');
});

test('the top classes are those of a full sort, ties included', () => {
  const { topClasses } = createTask({ kind: 'single-label', activation: 'softmax' }, 2);
  fc.assert(
    fc.property(
      fc.array(fc.integer({ min: -9, max: 9 }), { size: 'medium' }),
      fc.integer({ min: 1, max: 9 }),
      (logits, count) => {
        const sorted = [...logits.keys()].sort((a, b) => logits[b] - logits[a]);
        expect(topClasses(Float32Array.from(logits), count).map(({ index }) => index)).toEqual(sorted.slice(0, count));
      },
    ),
  );
});

test("a long run's curve has no more points than a short one's, and keeps a spike", () => {
  const draw = (length) => {
    const row = (_, at) => ({ epoch: at + 1, loss: at === 77 ? 900 : 2 + Math.sin(at), valLoss: null });
    return curveSvg('loss', Array.from({ length }, row), 'sans');
  };
  expect(draw(10_000).length).toBeLessThan(1.2 * draw(120).length);
  expect(draw(10_000)).toContain('>800<');
});

test('a run that cannot fit in memory is told a batch that does', async () => {
  const planned = async (batchSize) =>
    (await plan(request('three', { batchSize, size: 224 }), memoryHost(FILES))).training;
  const [large, small] = [await planned(12), await planned(3)];
  const report = { warn: vi.fn() };
  requireMemory(large, 3 * leastBytes(large), report);
  expect(report.warn).not.toHaveBeenCalled();
  requireMemory(large, leastBytes(large), report);
  expect(report.warn).toHaveBeenCalledOnce();
  expect(() => requireMemory(large, 2.6 * leastBytes(small), report)).toThrow(
    /needs at least .*batchSize: 3.*accumulate: 4/,
  );
  expect(() => requireMemory(large, 1000, report)).toThrow('Choose a smaller');
});
