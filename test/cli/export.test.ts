import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { writeExport } from '../../node/cli/results/export-folder.ts';
import { openWeights } from '../../node/host/weights/files.ts';
import { encodeCheckpoint } from '../../src/checkpoint/checkpoint.ts';
import { decodeNpy, encodeNpy } from '../../src/checkpoint/npy.ts';
import { timmModel } from '../../src/checkpoint/timm.ts';
import { exportModel, trainedModel } from '../../src/export/export.ts';
import { classifierOf } from '../../src/inference/classifier.ts';
import { findModel } from '../../src/models/registry.ts';
import { refuses, succeeds } from '../support/command.ts';
import { jsonIn, trainedOf } from '../support/exports.ts';
import { NARROW } from '../support/families.ts';
import { drawn } from '../support/oracle.ts';
import { scratch } from '../support/scratch.ts';

const mobileNet = trainedOf({ ...findModel('mobilenetv2_100'), size: 32 });
const withPreprocessing = (more) => ({ ...mobileNet, preprocessing: { ...mobileNet.preprocessing, ...more } });

function checkpointOf({ model, network, state, classes, preprocessing }) {
  const tensors = new Map(network.tensors.map(({ name, shape }) => [name, { shape, values: state[name] }]));
  return encodeCheckpoint(tensors, { model: model.name, classes, preprocessing });
}

test('export needs no TensorFlow, describes the model, and spares a file that is not its own', async () => {
  const classes = ['crème "brûlée"', 'n01440764', ...mobileNet.classes.slice(2)];
  const meanImage = { shape: [3, 40, 36], values: drawn('mean', [3, 40, 36], 0, 255) };
  const folder = scratch({
    'best.safetensors': checkpointOf({ ...mobileNet, classes }),
    'mean.npy': encodeNpy(meanImage),
  });
  const options = { cwd: folder, env: { TANDEM_CACHE: scratch() } };
  const command = ['export', '.', '--format', 'onnx', '--mean-image', 'mean.npy', '--out'];
  const { stdout } = await succeeds([...command, 'to serve/food.onnx'], options);
  expect(stdout).toMatch(/food.onnx holds mobilenetv2_100 with 7 classes.*\n.*\[batch, 3, 32, 32\]/);

  const read = (name) => readFileSync(join(folder, 'to serve', name));
  expect(readdirSync(join(folder, 'to serve')).sort()).toEqual([
    'food.mean_image.npy',
    'food.onnx',
    'food.tandem.json',
  ]);
  const { cropMode, interpolation, std } = mobileNet.preprocessing;
  const preprocessing = {
    background: 255,
    valueRange: null,
    size: [32, 32],
    resize: [40, 36],
    cropMode,
    interpolation,
    resizer: 'pillow',
    mean: null,
    std,
  };
  expect(JSON.parse(read('food.tandem.json'))).toEqual({
    version: 1,
    format: 'onnx',
    files: ['food.onnx', 'food.mean_image.npy'],
    model: 'mobilenetv2_100',
    layout: 'NCHW',
    preprocessing,
    meanImage: 'food.mean_image.npy',
    activation: 'softmax',
    flipAverage: false,
    classes,
    labels: classes.with(1, 'tench'),
  });
  expect(decodeNpy(read('food.mean_image.npy'), 'it')).toEqual(meanImage);
  const metadata = [
    JSON.stringify(classes),
    JSON.stringify(preprocessing),
    read('food.mean_image.npy').toString('base64'),
  ];
  expect(metadata.map((text) => read('food.onnx').includes(text))).toEqual([true, true, true]);

  await refuses([...command, 'best.safetensors'], /best.safetensors exists, and is not part of an earlier/, options);
});

test('an export replaces an earlier one of its format, and nothing else', async () => {
  const trained = trainedOf(NARROW.vgg);
  const folder = scratch({ 'notes.txt': 'mine' });
  const meanImage = { shape: [3, 1, 1], values: Float32Array.of(9, 9, 9) };
  await writeExport(folder, await exportModel({ ...trained, meanImage }, 'tfjs'));
  expect(readdirSync(folder)).toContain('mean_image.npy');
  await writeExport(folder, await exportModel(trained, 'tfjs'));
  const names = ['group1-shard1of1.bin', 'model.json', 'notes.txt', 'tandem.json'];
  expect(readdirSync(folder).sort()).toEqual(names);

  await expect(writeExport(folder, await exportModel(trained, 'savedmodel'))).rejects.toThrow(/tandem.json exists/);
  writeFileSync(join(folder, 'tandem.json'), 'mine too');
  await expect(writeExport(folder, await exportModel(trained, 'tfjs'))).rejects.toThrow(/exists, and is not part/);
  expect(readdirSync(folder).sort()).toEqual(names);
  await expect(writeExport(join(folder, 'notes.txt'), await exportModel(trained, 'tfjs'))).rejects.toThrow(/is a file/);
});

test('an export does not take the description of another with a like name', async () => {
  const [folder, trained] = [scratch(), trainedOf(NARROW.vgg)];
  await writeExport(folder, await exportModel(trained, 'onnx', { fileName: 'm' }));
  const second = await exportModel(trained, 'onnx', { fileName: 'm.onnx' });
  await expect(writeExport(folder, second)).rejects.toThrow(/m.tandem.json describes m, and/);
  expect(readdirSync(folder).sort()).toEqual(['m', 'm.tandem.json']);
});

test("timm's folder has the classes and the preprocessing, and Tandem reads it back", async () => {
  const folder = scratch();
  const exported = await exportModel(mobileNet, 'timm');
  await writeExport(folder, exported);
  const { classes, preprocessing } = mobileNet;
  expect(exported.warnings).toEqual([]);
  expect(timmModel(jsonIn(exported.files, 'config.json'))).toMatchObject({
    model: 'mobilenetv2_100',
    classes,
    preprocessing,
  });
  expect(jsonIn(exported.files, 'config.json').pretrained_cfg).toMatchObject({
    first_conv: 'conv_stem',
    classifier: 'classifier',
  });

  const weights = await openWeights(folder);
  const back = trainedModel(classifierOf(weights));
  expect([back.classes, back.preprocessing]).toEqual([classes, preprocessing]);
  const same = Object.entries(mobileNet.state).every(([name, values]) =>
    values.every((x, i) => x === back.state[name][i]),
  );
  expect(same).toBe(true);

  weights.tensors.get('bn1.running_var').values[0] = Number.NaN;
  expect(() => trainedModel(classifierOf(weights))).toThrow(/not finite, in bn1.running_var/);
});

test('what timm cannot do is refused or warned of', async () => {
  const cut = await exportModel(withPreprocessing({ resize: [93, 93], cropMode: 'squash' }), 'timm');
  const { crop_pct, crop_mode } = jsonIn(cut.files, 'config.json').pretrained_cfg;
  expect([Math.floor(32 / crop_pct), crop_mode, cut.warnings]).toEqual([93, 'squash', []]);
  const { warnings } = await exportModel(withPreprocessing({ resize: [40, 48], resizer: 'opencv' }), 'timm');
  expect(warnings.join()).toMatch(/to 48×48, not 40×48.*with Pillow, not OpenCV/);

  const refused = (trained) => expect(exportModel(trained, 'timm')).rejects;
  for (const name of ['resnet50_v1', 'resnet50_food101', 'squeezenet1.1']) {
    await refused({ ...mobileNet, model: findModel(name) }).toThrow(`timm has no model with the layers of ${name}.`);
  }
  await refused({ ...mobileNet, meanImage: {} }).toThrow(/mean image/);
  const vgg = { ...findModel('vgg11'), architecture: NARROW.vgg.architecture };
  await refused({ ...trainedOf(NARROW.vgg), model: vgg }).toThrow(
    /has layers for 224×224 images, and this one for 4×4/,
  );
});
