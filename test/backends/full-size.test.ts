// Published models on the three back ends. On a software adapter each takes a minute or more.

import { test } from 'vitest';
import { findModel } from '../../src/models/registry.ts';
import { backendsNamed } from '../support/backends.ts';
import {
  calmWeights,
  DEEP_TOLERANCE,
  expectSameGradients,
  lossesOf,
  specFor,
  trainSteps,
} from '../support/families.ts';
import { describeWith } from '../support/needs.ts';
import { expectClose } from '../support/oracle.ts';

const NAMES = [
  ...['resnet18_v2', 'resnet50_v1', 'resnet18_v1_thumbnail', 'resnet50_food101', 'seresnext50_32x4d'],
  ...['se_resnext50_paddle', 'vgg11', 'vgg11_bn', 'alexnet', 'alex', 'nin', 'densenet121', 'squeezenet1.1'],
  ...['inceptionv3', 'googlenet', 'googlenetbn', 'mobilenet0.25', 'mobilenetv2_0.25'],
];
/** The rest take their own size. At theirs, AlexNet's and VGG's first linear layers pass lavapipe's 128 MiB. */
const SIDES = { resnet18_v1_thumbnail: 32, vgg11: 128, vgg11_bn: 128, alexnet: 195, alex: 195 };
const STEPS = { batch: 3, rates: [0] };

/** On a device of its own, since a device keeps every pipeline that it has made. */
async function stepOn({ open }, spec, weights) {
  const backend = await open();
  return trainSteps(backend, spec, weights, STEPS).finally(() => backend.close?.());
}

describeWith(['thorough', 'tensorflow', 'webgpu'], "webgpu and wasm have tensorflow's losses and gradients", () => {
  const [tensorflow, ...others] = backendsNamed('tensorflow', 'webgpu', 'wasm');

  test.each(NAMES.map((name) => [name, SIDES[name] ?? findModel(name).size]))('for %s at %i px', async (name, size) => {
    const model = findModel(name);
    const spec = specFor({ ...model, size }, { dropout: model.defaults?.dropout ?? 0 });
    const weights = calmWeights(spec.network);
    const expected = await stepOn(tensorflow, spec, weights);
    for (const other of others) {
      const actual = await stepOn(other, spec, weights);
      expectClose(lossesOf(actual), lossesOf(expected), { relative: 1e-4 }, `losses on ${other.name}`);
      expectSameGradients(actual.gradients, expected.gradients, DEEP_TOLERANCE);
    }
  });
});
