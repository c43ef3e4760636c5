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

/** The side of each one's pictures. Some are below their own to save time; at theirs, AlexNet and VGG pass 128 MiB. */
const SIDES = {
  'squeezenet1.1': 224,
  'mobilenet0.25': 224,
  alex: 195,
  resnet18_v2: 224,
  vgg11_bn: 128,
  googlenet: 224,
  'mobilenetv2_0.25': 224,
  se_resnext50_paddle: 96,
  inceptionv3: 139,
  densenet121: 224,
  nin: 227,
  resnet50_v1: 96,
  googlenetbn: 224,
  resnet50_food101: 96,
  alexnet: 127,
  vgg11: 64,
  resnet18_v1_thumbnail: 32,
  seresnext50_32x4d: 96,
};
const STEPS = { batch: 3, rates: [0] };

/** On a device of its own, since a device keeps every pipeline that it has made. */
async function stepOn({ open }, spec, weights) {
  const backend = await open();
  return trainSteps(backend, spec, weights, STEPS).finally(() => backend.close?.());
}

describeWith(['thorough', 'tensorflow', 'webgpu'], "webgpu and wasm have tensorflow's losses and gradients", () => {
  const [tensorflow, ...others] = backendsNamed('tensorflow', 'webgpu', 'eager wasm');

  test.each(Object.entries(SIDES))('for %s at %i px', async (name, size) => {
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
