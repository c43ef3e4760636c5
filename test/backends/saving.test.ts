import { expect, test } from 'vitest';
import { openTensorFlow } from '../../node/host/backends/tensorflow/open.ts';
import { installedRuntime } from '../../node/host/backends/tensorflow/runtime.ts';
import { describeWith } from '../support/needs.ts';
import { expectSameTensors, queued, shapesDataset, trainUntil } from '../support/runs.ts';

describeWith(['tensorflow'], 'saving in mid-epoch', () => {
  test('changes no result, and each save is announced and resumes exactly', async () => {
    // Three steps to an epoch.
    const dataset = await shapesDataset(8);
    const backend = queued(await openTensorFlow(installedRuntime(), 'cpu'));
    const watched = async (saveEverySeconds) => {
      const [result, saves] = [{}, new Map()];
      const onEvent = ({ type, step }) => type === 'saved' && saves.set(step, result.last);
      await trainUntil(backend, dataset, { optimizer: 'sgd', momentum: 0 }, 4, { result, onEvent, saveEverySeconds });
      for (const [step, { training }] of saves) expect(training.progress.step).toBe(step);
      return { ...result, saves };
    };
    const [rarely, often] = [await watched(3600), await watched(0)];
    expect([...rarely.saves.keys()]).toEqual([3, 4]);
    expect([...often.saves.keys()]).toEqual([1, 2, 3, 4]);
    expect(often.losses).toEqual(rarely.losses);
    expectSameTensors(often.last, rarely.last);

    const resumed = await trainUntil(backend, dataset, often.saves.get(2), 4);
    expectSameTensors(resumed.last, rarely.last);
    expect(resumed.last.training.progress.log[0].loss).toBe(rarely.last.training.progress.log[0].loss);
  });
});
