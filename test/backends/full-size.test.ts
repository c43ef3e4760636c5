// Published models on the three back ends. On a software adapter each takes a minute or more.

import { afterAll, beforeAll, test } from 'vitest';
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

/** The side of each one's pictures. At their own, AlexNet's and VGG's largest weight is past lavapipe's 128 MiB. */
const SIDES = {
  'squeezenet1.1': 224,
  'mobilenet0.25': 224,
  alex: 195,
  resnet18_v2: 112,
  vgg11_bn: 64,
  googlenet: 224,
  'mobilenetv2_0.25': 224,
  se_resnext50_paddle: 96,
  inceptionv3: 139,
  densenet121: 64,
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

describeWith(['thorough', 'tensorflow', 'webgpu'], "webgpu and wasm have tensorflow's losses and gradients", () => {
  const backends = [];
  beforeAll(async () => {
    for (const { open } of backendsNamed('tensorflow', 'webgpu', 'eager wasm')) backends.push(await open());
  });
  afterAll(() => Promise.all(backends.map((backend) => backend.close?.())));

  test.each(Object.entries(SIDES))('for %s at %i px', async (name, size) => {
    const model = findModel(name);
    const spec = specFor({ ...model, size }, { dropout: model.defaults?.dropout ?? 0 });
    const weights = calmWeights(spec.network);
    const expected = await trainSteps(backends[0], spec, weights, STEPS);
    for (const backend of backends.slice(1)) {
      const actual = await trainSteps(backend, spec, weights, STEPS);
      expectClose(lossesOf(actual), lossesOf(expected), { relative: 1e-4 }, `losses on ${backend.name}`);
      expectSameGradients(actual.gradients, expected.gradients, DEEP_TOLERANCE);
    }
  });
});
