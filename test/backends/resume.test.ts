// A run moves between back ends, and outlives its device.

import { afterAll, beforeAll, expect, test } from 'vitest';
import { openTensorFlow } from '../../node/host/backends/tensorflow/open.ts';
import { installedRuntime } from '../../node/host/backends/tensorflow/runtime.ts';
import { openWasm } from '../../node/host/backends/wasm.ts';
import { openWebGpu } from '../../src/backends/webgpu/backend.ts';
import { DeviceError } from '../../src/backends/webgpu/device.ts';
import { sigmoid } from '../../src/graph/expression.ts';
import { classifier } from '../../src/models/heads.ts';
import { convNorm } from '../../src/models/layers.ts';
import { onDawn } from '../support/backends.ts';
import { describeWith } from '../support/needs.ts';
import { expectClose } from '../support/oracle.ts';
import { shapesDataset, trainUntil as trainAny } from '../support/runs.ts';

const OTHERS = {
  webgpu: { needs: ['webgpu'], open: () => onDawn(openWebGpu) },
  wasm: { needs: [], open: openWasm },
};

/** With ReLU, rounding takes some value across the corner now and then, and two sound runs part by 1e-3 in three steps. */
const SMOOTH = {
  name: 'smooth',
  origin: 'own',
  size: 32,
  architecture(input, head) {
    const first = convNorm(input, ['conv1', 'bn1'], { channels: 8, kernel: 3, stride: 2 }, sigmoid);
    return classifier(convNorm(first, ['conv2', 'bn2'], { channels: 16, kernel: 3, stride: 2 }, sigmoid), 'fc', head);
  },
};

function expectAgreement(actual, expected) {
  expect(actual.losses).toHaveLength(3);
  expectClose(actual.losses, expected.losses, { absolute: 1e-5 }, 'losses');
  expect([...actual.last.tensors.keys()]).toEqual([...expected.last.tensors.keys()]);
  for (const [name, { values }] of expected.last.tensors) {
    if (!name.startsWith('optimizer/'))
      expectClose(actual.last.tensors.get(name).values, values, { absolute: 1e-5 }, name);
  }
}

for (const [name, { needs, open }] of Object.entries(OTHERS)) {
  describeWith(['tensorflow', ...needs], `a run started on tensorflow resumes on ${name}, and back`, () => {
    const opened = {};
    beforeAll(async () => {
      opened.dataset = await shapesDataset(32);
      opened.tensorflow = await openTensorFlow(installedRuntime(), 'cpu');
      opened.other = await open();
    });
    afterAll(() => opened.other?.close?.());

    test.each(['sgd', 'adamw'])('with %s', async (optimizer) => {
      const { dataset, tensorflow, other } = opened;
      const trainUntil = (...given) => trainAny(...given, { ownModel: SMOOTH });
      const { last: started } = await trainUntil(tensorflow, dataset, { model: SMOOTH.name, optimizer }, 4);
      const away = await trainUntil(other, dataset, started, 7);
      expectAgreement(away, await trainUntil(tensorflow, dataset, started, 7));
      expectAgreement(
        await trainUntil(tensorflow, dataset, away.last, 10),
        await trainUntil(other, dataset, away.last, 10),
      );
    });
  });
}

describeWith(['webgpu'], 'a device that is destroyed in mid-run', () => {
  test('is an error, and the last checkpoint resumes to the very run that was broken off', async () => {
    // Three steps to an epoch.
    const dataset = await shapesDataset(8);
    const [doomed, result] = [await onDawn(openWebGpu), {}];
    const onEvent = ({ step }) => step === 4 && doomed.close();
    const failure = await trainAny(doomed, dataset, { model: SMOOTH.name }, 9, {
      result,
      onEvent,
      ownModel: SMOOTH,
    }).catch((error) => error);
    expect(failure).toBeInstanceOf(DeviceError);
    expect(failure.message).toMatch(/^The GPU was lost \(.*destroyed/);
    expect(result.last.training.progress.step).toBe(3);

    const backend = await onDawn(openWebGpu);
    const whole = await trainAny(backend, dataset, { model: SMOOTH.name }, 5, { ownModel: SMOOTH });
    const resumed = await trainAny(backend, dataset, result.last, 5, { ownModel: SMOOTH });
    backend.close();
    expect(result.losses).toEqual(whole.losses.slice(0, result.losses.length));
    expect(resumed.losses).toEqual(whole.losses.slice(3));
    expect(resumed.last.training.kernels).toEqual(result.last.training.kernels);
    for (const [name, { values }] of whole.last.tensors)
      expectClose(resumed.last.tensors.get(name).values, values, {}, name);
  });
});
