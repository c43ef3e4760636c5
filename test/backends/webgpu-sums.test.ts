// Batch norm's sums within a convolution's kernel, as a GPU has them, against wasm.

import { expect, test } from 'vitest';
import { openEagerWasm } from '../../node/host/backends/eager-wasm.ts';
import { relu } from '../../src/graph/expression.ts';
import { classifier } from '../../src/models/heads.ts';
import { convNorm } from '../../src/models/layers.ts';
import { residual } from '../../src/models/residual.ts';
import { onEveryBackend, VARIANTS } from '../support/backends.ts';
import { calmWeights, expectSameGradients, lossesOf, specFor, trainSteps } from '../support/families.ts';
import { expectClose } from '../support/oracle.ts';

const wasm = await openEagerWasm(1);

/** No tile divides its pixels or its channels, and the middle convolution is long enough to be split. */
function architecture(x, head) {
  const layer = (y, name, channels, kernel, activation) =>
    convNorm(y, [name, `${name}_bn`], { channels, kernel }, activation);
  const stem = layer(x, 'stem', 68, 1, relu);
  return classifier(residual(layer(layer(stem, 'a', 12, 3, relu), 'b', 68, 1), stem, relu), 'fc', head);
}

const STEPS = { batch: 3, rates: [0.02, 0.02] };
const spec = specFor({ name: 'sums', size: 7, architecture });
const expected = await trainSteps(wasm, spec, calmWeights(spec.network), STEPS);

function suite(_, opened) {
  async function train(precision) {
    const keys = [];
    const compile = async (set) => {
      const compiled = await opened.backend.compile(set);
      keys.push(...Object.keys(compiled.kernels.variants));
      return compiled;
    };
    const actual = await trainSteps({ compile }, { ...spec, precision }, calmWeights(spec.network), STEPS);
    expect(keys.filter((key) => /^conv.*, (statistics|sums)/.test(key))).toHaveLength(5);
    return actual;
  }

  test("give wasm's losses, gradients and running statistics", { tags: ['tilings'] }, async () => {
    const actual = await train('fp32');
    expectClose(lossesOf(actual), lossesOf(expected), { relative: 1e-5 }, 'losses');
    expectSameGradients(actual.gradients, expected.gradients, 1e-3);
    expectSameGradients(actual.last, expected.last, 1e-4);
  });

  test('follow its losses in mixed precision', { tags: ['thorough'] }, async () => {
    expectClose(lossesOf(await train('mixed')), lossesOf(expected), { relative: 1e-2 }, 'losses');
  });
}

const variant = (name, only) => ({ ...VARIANTS.find((each) => each.name.endsWith(name)), needs: ['f16'], only });

onEveryBackend('sums', suite, [variant('staged128x64'), variant('sharedRows4x4', ['tilings'])]);
