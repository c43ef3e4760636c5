import { expect, test } from 'vitest';
import { importWeights, requireMatch } from '../../src/checkpoint/foreign/import.ts';
import { toFileLayout } from '../../src/checkpoint/layout.ts';
import { decodeWeights } from '../../src/checkpoint/open.ts';
import { fitWeights } from '../../src/checkpoint/weights.ts';
import { isParameter } from '../../src/models/layer.ts';
import { findModel } from '../../src/models/registry.ts';
import { resolveSettings } from '../../src/settings/recipes.ts';
import { evaluateProgram, gradientsProgram, stepInputs } from '../../src/train/programs/programs.ts';
import { trainingSpec } from '../../src/train/run/run.ts';
import { mapValues } from '../../src/util/records.ts';
import { BACKENDS, onEveryBackend } from '../support/backends.ts';
import { fileOf, listingOf, readFixture } from '../support/foreign.ts';
import { tagCases } from '../support/needs.ts';
import { drawn, expectClose, readOracle } from '../support/oracle.ts';
import { batchOf } from '../support/small-models.ts';

const ORACLES = ['gluon', 'chainer'].map((name) => readOracle(name));
const tagsOf = tagCases(
  ORACLES.flatMap(({ cases }) => cases.map(({ model }) => model)),
  {
    // Each has a near relative that is always run, here or against timm.
    thorough: [
      'inceptionv3',
      'densenet121',
      'resnet50_food101',
      'resnet50_chainer',
      'vgg11',
      'vgg11_bn',
      'resnet18_v1',
      'resnet18_v2',
      'resnet18_v1_thumbnail',
      'resnet50_v2',
      'alexnet',
      'squeezenet1.0',
    ],
  },
);

/**
 * Shares of a gradient's root mean square. Among millions of ReLUs and pools, float32 takes a few the other way: by
 * this measure, MXNet's own float32 Inception v3 is 7% off at worst and 1% at the median. A wrong layer is off by 100%.
 */
const GRADIENT_ERROR = { worst: 0.1, median: 0.02 };
/** What comes before a batch norm may have no gradient but for rounding. Its scale is this share of the usual one. */
const LEAST_SCALE = 0.01;

const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];

function dropoutRates(model, size) {
  const { layers } = trainingSpec(resolveSettings({ model, size }, Infinity), 2).network;
  return layers.map(({ kind }) => Number(kind.match(/^dropout (.+)/)?.[1] ?? 0)).filter(Boolean);
}

/** The same as `summary` in test/oracle/foreign.py. */
function summary(key, values, count) {
  const rootMeanSquare = Math.sqrt(values.reduce((sum, value) => sum + value * value, 0) / values.length);
  const places = [...drawn(`places ${key}`, [count], 0, 1)];
  return [rootMeanSquare, ...places.map((place) => values[Math.floor(place * values.length)])];
}

/** `gradients` are in the file's layout, by the file's names. `stored` has a summary of each, in their order. */
function expectGradients(gradients, stored) {
  const [count, width] = stored.shape;
  const keys = Object.keys(gradients).sort();
  expect(keys).toHaveLength(count);
  const rows = keys.map((_, index) => stored.values.subarray(index * width, (index + 1) * width));
  const leastScale = LEAST_SCALE * median(rows.map(([scale]) => scale));
  const errors = keys.map((key, index) => {
    const differences = summary(key, gradients[key], width - 1).map((value, at) => Math.abs(value - rows[index][at]));
    const error = Math.max(...differences) / Math.max(rows[index][0], leastScale);
    expect(error, `gradient of ${key}`).toBeLessThan(GRADIENT_ERROR.worst);
    return error;
  });
  expect(median(errors), 'the median gradient').toBeLessThan(GRADIENT_ERROR.median);
}

onEveryBackend(
  'foreign models',
  (compile) => {
    async function load(weights, chosen, count, makers) {
      const settings = resolveSettings({ ...chosen, dropout: 0 }, Infinity, weights);
      const spec = trainingSpec(settings, weights.classes.length);
      const compiled = await compile(mapValues(makers, (make) => make(spec, count)));
      await compiled.writeState(fitWeights(weights, findModel(weights.model), spec.network.tensors));
      const labels = new Int32Array(drawn('labels0', [count], 0, weights.classes.length));
      return { spec, compiled, batch: { ...batchOf(spec, 0, count), labels } };
    }

    for (const { cases, tensors, versions } of ORACLES) {
      for (const { model, count, dropouts, matrices, ...chosen } of cases) {
        test(`${model} has the logits, loss and gradients of ${versions}`, tagsOf(model), async () => {
          expect(dropoutRates(model, chosen.size)).toEqual(dropouts);
          const file = fileOf(listingOf(model).map(([name, shape]) => [name, matrices[name] ?? shape]));
          const weights = importWeights(file, findModel(model), chosen);
          const makers = { evaluate: evaluateProgram, gradients: gradientsProgram };
          const { spec, compiled, batch } = await load(weights, chosen, count, makers);

          const { logits } = await compiled.run('evaluate', batch);
          const expected = tensors.get(`${model}/logits`);
          const kept = logits.filter((_, index) => index % spec.network.classes < expected.shape[1]);
          expectClose(kept, expected.values, { relative: 1e-5 }, 'logits');

          const inputs = stepInputs(spec, batch, { seed: 0, step: 0, rate: 0 });
          const { loss } = await compiled.run('gradients', inputs);
          expectClose([loss[0] / count], tensors.get(`${model}/loss`).values, { relative: 1e-5 }, 'loss');

          const { naming, keyOf } = requireMatch(file, findModel(model), chosen);
          const parameters = spec.network.tensors.filter(isParameter);
          const state = await compiled.readState(parameters.map(({ name }) => `gradient/${name}`));
          const gradients = parameters.map(({ name, shape }) => [
            keyOf(naming.tensors.get(name).name),
            toFileLayout({ shape, values: state[`gradient/${name}`] }).values,
          ]);
          expectGradients(Object.fromEntries(gradients), tensors.get(`${model}/gradients`));
        });
      }
    }

    const FILES = [
      ...['counter', 'structural', 'symbolic'].map((scheme) => [`mobilenet0.25-${scheme}.params.gz`, 'gluon']),
      ['mobilenetv2_food101.npz', 'chainer'],
    ];
    for (const [name, framework] of FILES)
      test(`${name} gives the logits that it gave where it was written`, async () => {
        const { size, tensors } = readOracle(`${framework}-files`);
        const weights = await decodeWeights(readFixture(name), name, { model: name.match(/.+?(?=-|\.npz)/)[0], size });
        const { compiled, batch } = await load(weights, {}, 2, { evaluate: evaluateProgram });
        const { logits } = await compiled.run('evaluate', batch);
        const expected = tensors.get('logits').values;
        // Repeating weights magnify rounding, and the Gluon script rounds ImageNet's mean to two places.
        expectClose(logits, expected, { relative: 1e-4 }, 'logits');
        expect(Math.abs(expected[0] / expected[10] - 1), 'the images matter').toBeGreaterThan(1e-3);
      });
  },
  BACKENDS.filter(({ name }) => name === 'tensorflow'),
);
