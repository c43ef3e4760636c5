// Each family, narrow and shallow, against wasm.

import { expect, test } from 'vitest';
import { openWasm } from '../../node/host/backends/wasm.ts';
import { programSet } from '../../src/graph/program.ts';
import { classifier } from '../../src/models/heads.ts';
import { tensorsOf } from '../../src/models/layer.ts';
import { conv } from '../../src/models/layers.ts';
import { responseNorm } from '../../src/models/norms.ts';
import { evidenceProgram, explainProgram } from '../../src/train/programs/programs.ts';
import { mapValues } from '../../src/util/records.ts';
import { asForCuda, backendsNamed, onCpu, onEveryBackend, onlyIfThorough } from '../support/backends.ts';
import {
  CLASSES,
  calmWeights,
  expectSameGradients,
  gradientErrors,
  lossesOf,
  NARROW,
  specFor,
  trainSteps,
} from '../support/families.ts';
import { tagCases } from '../support/needs.ts';
import { drawn, expectClose } from '../support/oracle.ts';
import { batchOf } from '../support/small-models.ts';

const wasm = await openWasm(1);
const STEPS = { batch: 4, rates: [0.02, 0.02] };
const fromWasm = new Map();

/** After the first draw, each weight moves by up to 5%: far more than rounding, yet the gradients keep their sizes. */
function nudged(weights, draw) {
  if (draw === 0) return weights;
  return mapValues(weights, (values, name) =>
    drawn(`${name}/${draw}`, [values.length], 0.95, 1.05).map((factor, i) => factor * values[i]),
  );
}

/** Two steps on `backend`, and on wasm, which has only fp32. */
async function trainBoth(backend, model, { precision = 'fp32', draw = 0, ...settings } = {}) {
  const spec = specFor(model, { dropout: 0.2, ...settings });
  const [weights, key] = [nudged(calmWeights(spec.network), draw), JSON.stringify([model.name, draw, settings])];
  if (!fromWasm.has(key)) fromWasm.set(key, await trainSteps(wasm, spec, weights, STEPS));
  const actual = await trainSteps(backend, { ...spec, precision }, weights, STEPS);
  return { spec, weights, actual, expected: fromWasm.get(key) };
}

function expectAgreement({ actual, expected }) {
  expectClose(lossesOf(actual), lossesOf(expected), { relative: 1e-5 }, 'losses');
  expectSameGradients(actual.gradients, expected.gradients, 1e-3);
}

const tagsOf = tagCases(Object.keys(NARROW), {
  xla: ['vit', 'resnet v2'],
  'slow-webgpu': [
    'inception',
    'googlenet',
    'googlenetbn',
    'nin',
    'alex',
    'vgg with batch norm',
    'mobilenet v4',
    'resnet v1, thumbnail',
    'densenet',
    'squeezenet',
    'alexnet',
    'seresnext of Paddle',
    'mobilenet v1',
    'mobilenet v3',
    'vit',
    'convnext',
  ],
  'f16-webgpu': ['vgg', 'dinov2 with registers'],
  'cuda-graph': ['vgg with batch norm', 'vit', 'convnext'],
});

function families(_, opened) {
  for (const model of Object.values(NARROW))
    test(`${model.name} has wasm's losses and gradients`, tagsOf(model.name), async () => {
      const runs = await trainBoth(opened.backend, model);
      expectAgreement(runs);
      const idle = Object.entries(runs.expected.gradients).filter(
        ([name, values]) => name.endsWith('weight') && !values.some(Boolean),
      );
      expect(idle, 'layers that no gradient reaches').toEqual([]);
    });

  test('a frozen auxiliary head has no loss, and keeps its tensors though no program reads them', {
    tags: ['slow-webgpu'],
  }, async () => {
    const runs = await trainBoth(opened.backend, NARROW.googlenetbn, { freeze: 'inc3c' });
    expectAgreement(runs);
    expect(runs.actual.outputs[0]).not.toHaveProperty('loss1');
    const changed = Object.keys(runs.weights).filter(
      (name) => String(runs.actual.last[name]) !== String(runs.weights[name]),
    );
    expect(changed).toEqual(['out.weight', 'out.bias']);
  });

  // Without its biases, a head of ReLUs, pools and products gives a logit that is the map times its gradient.
  for (const name of ['vgg', 'squeezenet', 'googlenet', 'resnet, ceil stem, hidden layer'])
    test(`the activation map of ${name} adds up to the logit`, {
      tags: name === 'vgg' ? [] : ['slow-webgpu'],
    }, async () => {
      const spec = specFor(NARROW[name]);
      const { network } = spec;
      const compiled = await opened.backend.compile(
        programSet({ explain: explainProgram(spec), evidence: evidenceProgram(network) }, 'fp32', network.tensors),
      );
      const weights = calmWeights(network);
      for (const { name, role } of tensorsOf(
        network.layers.slice(network.layers.indexOf(network.mapSource.layer) + 1),
      )) {
        if (role === 'bias') weights[name].fill(0);
      }
      await compiled.writeState(weights);
      const { logits, map } = await compiled.run('explain', batchOf(spec, 0, 1));
      const best = logits.indexOf(Math.max(...logits));
      const { evidence } = await compiled.run('evidence', { map, chosen: new Float32Array(CLASSES).with(best, 1) });
      compiled.dispose();
      expect(evidence.length).toBeGreaterThan(1);
      expect(logits[best]).toBeGreaterThan(0);
      expectClose([evidence.reduce((a, b) => a + b)], [logits[best]], { relative: 1e-5 });
    });
}

const [tensorflow, xla, eagerTensorFlow, webgpu, ...slower] = backendsNamed(
  'tensorflow',
  'tensorflow with XLA',
  'eager tensorflow',
  'webgpu',
  'eager webgpu',
  'webgpu in Chromium',
);

onEveryBackend('families', families, [tensorflow, eagerTensorFlow, webgpu, xla, ...slower.map(onlyIfThorough)]);

/**
 * f16 rounds each map by up to 5e-4, which now and then changes a pool's winner or cuts a ReLU off. bf16 rounds by up to
 * 4e-3, and the errors of a hundred maps add up as a random walk does.
 */
const toleranceOf = ({ half }) => (half === 'bfloat16' ? 4e-2 : 1e-2);

/** Each layer rounds once forward and once back, by up to 2⁻⁸ in bf16 and 2⁻¹¹ in f16. At worst these add up. */
const gradientToleranceOf = ({ half }, { layers }) => 2 * layers.length * (half === 'bfloat16' ? 2 ** -8 : 2 ** -11);

/**
 * Where rounding changes a pool's winner or cuts a ReLU off, the gradients before it jump, and no bound holds. That is
 * one draw's luck, but a fault is in every draw. So each tensor must agree in one of this many.
 */
const DRAWS = 8;

function mixedPrecision(_, opened, models = Object.values(NARROW)) {
  for (const model of models)
    test(`${model.name} follows fp32's losses and gradients`, tagsOf(model.name), async () => {
      const train = (draw) => trainBoth(opened.backend, model, { precision: 'mixed', draw });
      const { spec, actual, expected } = await train(0);
      expect(actual.outputs.map(({ overflow }) => overflow[0])).toEqual([0, 0]);
      expectClose(lossesOf(actual), lossesOf(expected), { relative: toleranceOf(opened.backend) }, 'losses');

      const tolerance = gradientToleranceOf(opened.backend, spec.network);
      const isOff = ([, error]) => !(error <= tolerance);
      let off = Object.entries(gradientErrors(actual.gradients, expected.gradients)).filter(isOff);
      for (let draw = 1; draw < DRAWS && off.length > 0; draw++) {
        const again = await train(draw);
        const errors = gradientErrors(again.actual.gradients, again.expected.gradients);
        off = off.map(([name, error]) => [name, Math.min(error, errors[name])]).filter(isOff);
      }
      expect(off, `gradients that are off by more than ${tolerance} in every draw`).toEqual([]);
    });

  test("the response norm has fp32's gradients, on values whose squares are too large for f16", {
    tags: ['f16-webgpu'],
  }, async () => {
    const architecture = (x, head) => classifier(responseNorm(conv(x, 'conv', { channels: 8, kernel: 1 })), 'fc', head);
    const settings = { precision: 'mixed', std: [1e-3, 1e-3, 1e-3] };
    const { actual, expected } = await trainBoth(opened.backend, { name: 'norm', size: 4, architecture }, settings);
    expectSameGradients(actual.gradients, expected.gradients, toleranceOf(opened.backend));
  });
}

onEveryBackend('mixed precision', mixedPrecision, [
  { ...webgpu, needs: ['f16'], only: ['f16-webgpu'] },
  ...['bfloat16', 'float16'].flatMap((half) =>
    [false, true].map((xla) => ({
      name: `tensorflow in ${half}${xla ? ' with XLA' : ''}`,
      needs: xla || half === 'float16' ? ['tensorflow', 'thorough'] : ['tensorflow'],
      open: () => onCpu({ half, xla, cpuKernels: 'tensorflow' }),
    })),
  ),
  { name: "Tandem's kernels", needs: ['tensorflow'], open: () => onCpu({ pairsFactors: true }) },
]);

// The CPU has no gradient for a grouped convolution.
const UNGROUPED = Object.values(NARROW).filter(({ name }) => !name.includes('resnext'));

onEveryBackend(
  'mixed precision',
  (...given) => mixedPrecision(...given, UNGROUPED),
  ['bfloat16', 'float16'].map((half) => ({
    name: `the CPU, in CUDA's graph for ${half}`,
    needs: ['tensorflow'],
    only: ['cuda-graph'],
    open: () => asForCuda({ half }),
  })),
);
