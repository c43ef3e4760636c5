// The mean image, from "tandem mean" through a run to its checkpoints.

import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import sharp from 'sharp';
import { expect, test } from 'vitest';
import { classifierFor, classify } from '../../node/cli/commands/inference.ts';
import { openTensorFlow } from '../../node/host/backends/tensorflow/open.ts';
import { installedRuntime } from '../../node/host/backends/tensorflow/runtime.ts';
import { openDataset } from '../../node/host/data/datasets.ts';
import { NO_JOB } from '../../node/host/mpi/job.ts';
import { decodeMeanImage } from '../../src/checkpoint/checkpoint.ts';
import { decodeNpy, encodeNpy } from '../../src/checkpoint/npy.ts';
import { sizeOf } from '../../src/graph/shape.ts';
import { checkpointOf } from '../../src/train/run/run.ts';
import { succeeds } from '../support/command.ts';
import { describeWith } from '../support/needs.ts';
import { drawn, expectClose } from '../support/oracle.ts';
import { DATA } from '../support/paths.ts';
import { prepareRun } from '../support/prepared.ts';
import { expectSameTensors, shapesDataset, trainUntil } from '../support/runs.ts';
import { scratch, shapeFiles } from '../support/scratch.ts';

const filled = (shape, value) => ({ shape, values: new Float32Array(sizeOf(shape)).fill(value) });
const IMAGE = { shape: [3, 36, 40], values: drawn('mean', [3, 36, 40], 60, 200) };
const saved = (name, bytes) => join(scratch({ [name]: bytes }), name);

test('"tandem mean" averages the training images that can be read, channel by channel', async () => {
  const levels = [0, 1, 2].map((index) => new Uint8Array(drawn(`picture ${index}`, [4, 5, 3], 0, 256)));
  const [a, b, c] = await Promise.all(
    levels.map((data) =>
      sharp(data, { raw: { height: 4, width: 5, channels: 3 } })
        .png()
        .toBuffer(),
    ),
  );
  const data = scratch({ 'train/a/0.png': a, 'train/b/0.png': b, 'train/b/1.png': 'broken', 'val/a/0.png': c });
  const out = join(scratch(), 'mean.npy');
  const { stdout, stderr } = await succeeds(['mean', data, '--size', '4x5', '--out', out]);
  expect(stdout).toContain('the mean of 2 training images at 4×5');
  expect(stderr).toMatch(/1\.png is not a JPEG.* so it is skipped/);
  const plane = (channel) =>
    Array.from({ length: 20 }, (_, at) => (levels[0][3 * at + channel] + levels[1][3 * at + channel]) / 2);
  expect(decodeNpy(readFileSync(out), out)).toEqual({
    shape: [3, 4, 5],
    values: new Float32Array([0, 1, 2].flatMap(plane)),
  });
});

describeWith(['data'], 'a mean image that Python 2 wrote', () => {
  test('has the channel means that NumPy finds', () => {
    const { shape, values } = decodeMeanImage(readFileSync(join(DATA, 'real-files/chainer/mean.npy')), 'mean.npy');
    expect(shape).toEqual([3, 256, 256]);
    const meanOf = (at) => values.subarray(at << 16, (at + 1) << 16).reduce((sum, value) => sum + value) / 2 ** 16;
    expectClose([0, 1, 2].map(meanOf), [138.35497, 132.4601, 125.09226], { absolute: 1e-4 });
  });
});

test.each([
  [filled([40, 40, 3], 100), /holds an array of .*40.*3.* A mean image is \[3, height, width\]/],
  [filled([3], 100), /holds an array of/],
  [filled([3, 0, 4], 100), /has a side outside/],
  [filled([3, 4, 4], NaN), /holds the value NaN/],
  [filled([3, 4, 4], -3), /holds the value -3/],
  [filled([3, 4, 4], 0.5), /holds values from 0 to 1/],
])('what is not a mean image is refused (%#)', (array, message) => {
  expect(() => decodeMeanImage(encodeNpy(array), 'mean.npy')).toThrow(message);
});

test('a mean image sets the size that images are resized to, and goes with the weights until it is dropped', async () => {
  const data = scratch(await shapeFiles('', 3));
  const meanImage = saved('mean.npy', encodeNpy(IMAGE));
  const prepare = (flags) => prepareRun(data, { model: 'mobilenet0.25', size: '32', out: scratch(), ...flags });
  const { plan, state } = await prepare({ meanImage });
  expect(plan.settings.resize).toEqual([36, 40]);
  await expect(prepare({ meanImage, recipe: 'chainermn' })).rejects.toThrow(
    'resized to 256×256. Give { resize: [36,40] }',
  );

  const init = saved('best.safetensors', checkpointOf(plan, state));
  const next = await prepare({ init });
  expect(next.state.mean_image).toEqual(IMAGE.values);
  const args = saved('args.json', JSON.stringify(next.plan.settings));
  expect((await prepare({ recipe: args })).state.mean_image).toEqual(IMAGE.values);
  expect((await prepare({ init, meanImage: 'none' })).state).not.toHaveProperty('mean_image');
});

describeWith(['tensorflow'], 'a run with a mean image', () => {
  test('resumes exactly from its checkpoint alone', async () => {
    const [backend, dataset] = [await openTensorFlow(installedRuntime(), 'cpu'), await shapesDataset(6)];
    const settings = { model: 'squeezenet1.1', epochs: 1, trainCrop: 'window', meanImage: 'a.npy', resize: [36, 40] };
    const whole = await trainUntil(backend, dataset, settings, Infinity, { meanImage: IMAGE });
    const { last } = await trainUntil(backend, dataset, settings, 1, { meanImage: IMAGE });
    expectSameTensors((await trainUntil(backend, dataset, last, Infinity)).last, whole.last);
    expect([whole.best.meanImage, whole.last.meanImage]).toEqual([IMAGE, IMAGE]);
  });

  test("predicts with its own, or with another's, and one of a single grey equals that --mean", async () => {
    const data = scratch(await shapeFiles('', 2));
    const { train } = await openDataset(data);
    const common = { size: '32', resize: '36x40', out: scratch(), model: 'squeezenet1.1' };
    const fileOf = async (flags) => {
      const { plan, state } = await prepareRun(data, { ...common, ...flags });
      return saved('best.safetensors', checkpointOf(plan, state));
    };
    const logitsOf = async (file, given) => {
      const flags = { backend: 'tensorflow', device: 'cpu', mode: 'compiled', workers: 0, ...given };
      const found = [];
      await classify(NO_JOB, await classifierFor(file, flags), train, flags, (_, { logits }) => found.push(...logits));
      return found;
    };
    const grey = saved('grey.npy', encodeNpy(filled([3, 36, 40], 51)));
    const withImage = await fileOf({ meanImage: saved('mean.npy', encodeNpy(IMAGE)) });
    const expected = await logitsOf(await fileOf({ mean: '0.2,0.2,0.2' }));
    expectClose(await logitsOf(withImage, { meanImage: grey }), expected, { relative: 1e-4 });
    expect(await logitsOf(withImage)).not.toEqual(await logitsOf(withImage, { meanImage: grey }));
  });
});
