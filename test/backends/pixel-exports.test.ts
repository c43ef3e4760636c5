// Exports that take pixels, against `predict`.

import * as tf from '@tensorflow/tfjs';
import { describe, expect, test } from 'vitest';
import { openWasm } from '../../node/host/backends/wasm.ts';
import { transformed } from '../../src/augment/transform.ts';
import { exportModel } from '../../src/export/export.ts';
import { programSet } from '../../src/graph/program.ts';
import { globalPool } from '../../src/models/heads.ts';
import { conv, linear } from '../../src/models/layers.ts';
import { batchInputs, evaluateProgram } from '../../src/train/programs/programs.ts';
import { createTask } from '../../src/train/task/task.ts';
import { loadTfjs, trainedOf } from '../support/exports.ts';
import { CLASSES } from '../support/families.ts';
import { drawn, expectClose } from '../support/oracle.ts';

const backend = await openWasm(1);

/** Each logit weighs every pixel in its own way, so noise that is resized or cut otherwise gives other ones. */
const modelOf = (size) => ({
  name: 'whole',
  size,
  architecture: (x, { classes }) =>
    linear(globalPool(conv(x, 'conv', { channels: 8, kernel: size, padding: 0 })), 'fc', classes),
});

const RUNTIMES = {
  async onnx(files, data, shape) {
    const ort = await import('onnxruntime-web');
    ort.env.wasm.numThreads = 1;
    const session = await ort.InferenceSession.create(files.get('model.onnx'));
    const { probabilities } = await session
      .run({ pixels: new ort.Tensor(data, shape) })
      .finally(() => session.release());
    return probabilities.data;
  },
  tfjs: async (files, data, shape) => (await loadTfjs(files)).predict(tf.tensor(Int32Array.from(data), shape)).data(),
};

const SHAPES = [
  [41, 67],
  [90, 23],
  [7, 5],
  [16, 16],
];

describe.each(Object.keys(RUNTIMES))('%s', (format) => {
  test.each([
    [{ interpolation: 'bicubic' }],
    [{ interpolation: 'bilinear', cropMode: 'squash', cropFraction: 1 }, { flipAverage: true }],
    [{ interpolation: 'lanczos', size: [10, 14] }, { task: { kind: 'multi-label', activation: 'sigmoid' } }],
    [{ interpolation: 'bilinear', resizer: 'opencv', resize: [17, 17] }],
  ])('gives our probabilities with %j %j', async (more, scored) => {
    const usual = trainedOf(modelOf(more.size ?? [12, 12]));
    const trained = {
      ...usual,
      preprocessing: { ...usual.preprocessing, ...more },
      scoring: { ...usual.scoring, ...scored },
    };
    const { network, state, preprocessing, scoring } = trained;
    const task = createTask(scoring.task, CLASSES);
    const compiled = await backend.compile(
      programSet({ evaluate: evaluateProgram({ ...preprocessing, ...scoring, network, task }, 1) }),
    );
    await compiled.writeState(state);
    const { files } = await exportModel(trained, format, { pixels: true });
    for (const [height, width] of SHAPES) {
      const images = [0, 1].map((at) => new Uint8Array(drawn(`image ${at}`, [height, width, 3], 0, 256)));
      const expected = [];
      for (const data of images) {
        const batch = {
          pixels: transformed({ height, width, data }, preprocessing).data,
          labels: Int32Array.of(0),
          weights: Float32Array.of(1),
        };
        expected.push(...task.probabilities((await compiled.run('evaluate', batchInputs(batch))).logits));
      }
      expect(Math.max(...expected.slice(CLASSES).map((value, at) => Math.abs(value - expected[at])))).toBeGreaterThan(
        0.02,
      );
      // The filter is a table, so about one pixel of noise in twenty rounds the other way. That moves a logit by 0.005.
      expectClose(
        await RUNTIMES[format](files, Uint8Array.from(Buffer.concat(images)), [2, height, width, 3]),
        expected,
        { absolute: 5e-3 },
        `${height}×${width}`,
      );
    }
    compiled.dispose();
  });
});

test('what a graph cannot do is refused', async () => {
  const trained = trainedOf(modelOf([12, 12]));
  await expect(exportModel({ ...trained, meanImage: {} }, 'onnx', { pixels: true })).rejects.toThrow(
    /need a mean image/,
  );
  await expect(exportModel(trained, 'timm', { pixels: true })).rejects.toThrow(/is for onnx, tfjs and savedmodel/);
});
