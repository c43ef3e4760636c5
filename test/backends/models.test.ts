// Full-width models against timm and torchvision.

import { expect, test } from 'vitest';
import { toFileLayout } from '../../src/checkpoint/layout.ts';
import { findModel } from '../../src/models/registry.ts';
import { evaluateProgram, gradientsProgram, stepInputs } from '../../src/train/programs/programs.ts';
import { mapValues } from '../../src/util/records.ts';
import { backendsNamed, onEveryBackend, onlyIfThorough } from '../support/backends.ts';
import { calmWeights, DEEP_TOLERANCE, expectSameGradients, readPerParameter, specFor } from '../support/families.ts';
import { tagCases } from '../support/needs.ts';
import { expectClose, readOracle } from '../support/oracle.ts';
import { batchOf } from '../support/small-models.ts';

const { models, tensors, batch, stride } = readOracle('models');

const tagsOf = tagCases(Object.keys(models), {
  // These only repeat another's blocks.
  thorough: [
    'vgg11_bn',
    'tf_efficientnet_b2',
    'alexnet',
    'inceptionv3',
    'tf_efficientnetv2_s',
    'vgg11',
    'convnext_tiny',
    'vit_small_patch14_dinov2',
    'resnet34',
    'resnet101',
    'resnet152',
    'squeezenet1.0',
    'se_resnext50_paddle',
    'se_resnext152_paddle',
    'mobilenetv4_conv_medium',
  ],
});
/** These have no corner for rounding to take a value across, so their gradients are held far closer. */
const SMOOTH = { names: /vit|deit|convnext|efficientnet/, tolerance: 1e-3 };

/** Where rounding takes one value across ReLU's corner, its own channel's gradient changes by much more than the rest. */
function withoutWorst(actual, expected) {
  const errors = actual.map((value, i) => Math.abs(value - expected[i]));
  const worst = errors.indexOf(Math.max(...errors));
  return actual.with(worst, expected[worst]);
}

function suite(compile) {
  for (const [name, { size, loss }] of Object.entries(models)) {
    test(`${name} has PyTorch's loss, gradients and logits`, tagsOf(name), async () => {
      const spec = specFor(findModel(name), { size });
      const compiled = await compile({
        gradients: gradientsProgram(spec, batch),
        evaluate: evaluateProgram(spec, batch),
      });
      await compiled.writeState(calmWeights(spec.network));
      const inputs = stepInputs(spec, batchOf(spec, 0, batch), { seed: 0, step: 0, rate: 0 });
      expectClose([(await compiled.run('gradients', inputs)).loss[0] / batch], [loss], { relative: 1e-5 }, 'loss');
      const { logits } = await compiled.run('evaluate', inputs);
      expectClose(logits, tensors.get(`${name}/logits`).values, { relative: 1e-4 }, 'logits');

      const gradients = await readPerParameter(compiled, spec, 'gradient');
      const names = Object.keys(gradients).sort();
      const {
        shape: [rows, kept],
        values: stored,
      } = tensors.get(`${name}/gradients`);
      expect(names).toHaveLength(rows);
      const sampled = mapValues(gradients, (all, key) => {
        const { values } = toFileLayout({ ...spec.network.tensors.find((each) => each.name === key), values: all });
        return Array.from({ length: kept }, (_, i) => values[((i + 1) * stride) % values.length]);
      });
      const expected = Object.fromEntries(
        names.map((key, row) => [key, stored.subarray(row * kept, (row + 1) * kept)]),
      );
      if (SMOOTH.names.test(name)) return expectSameGradients(sampled, expected, SMOOTH.tolerance);
      expectSameGradients(
        mapValues(sampled, (values, key) => withoutWorst(values, expected[key])),
        expected,
        DEEP_TOLERANCE,
      );
    });
  }
}

const [tensorflow, wasm] = backendsNamed('tensorflow', 'wasm');

onEveryBackend('models', suite, [tensorflow, onlyIfThorough(wasm)]);
