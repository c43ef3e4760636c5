// A narrow, shallow model of each family, and how to compare what two back ends make of one.
// They share widths and map sizes where they can, because equal shapes share a shader.

import { expect } from 'vitest';
import { relu } from '../../src/graph/expression.ts';
import { programSet } from '../../src/graph/program.ts';
import { ALEX_STYLES, alexNet, networkInNetwork } from '../../src/models/alexnet.ts';
import { denseNet } from '../../src/models/densenet.ts';
import { EFFICIENT_STYLE } from '../../src/models/efficientnet.ts';
import { GOOGLENET_BN_MODULES, GOOGLENET_MODULES, googLeNet } from '../../src/models/googlenet.ts';
import { INCEPTION_BLOCKS, inceptionV3 } from '../../src/models/inception.ts';
import { isParameter, tensorsOf } from '../../src/models/layer.ts';
import { fused, inverted, plainResidual, separable, universal } from '../../src/models/mobile-blocks.ts';
import { AS_IN_TENSORFLOW, ENDINGS, mobileNetwork } from '../../src/models/mobile-network.ts';
import { mobileNet } from '../../src/models/mobilenet.ts';
import { V3_SMALL } from '../../src/models/mobilenet-v3-v4.ts';
import { findModel } from '../../src/models/registry.ts';
import { basic, grouped, resnet } from '../../src/models/resnet.ts';
import { hiddenLayerHead, RESNET_STYLES } from '../../src/models/resnet-variants.ts';
import { squeezeNet } from '../../src/models/squeezenet.ts';
import { vgg } from '../../src/models/vgg.ts';
import { DEFAULTS } from '../../src/settings/settings.ts';
import { stepInputs, stepProgram } from '../../src/train/programs/programs.ts';
import { trainingSpec } from '../../src/train/run/run.ts';
import { mapValues } from '../../src/util/records.ts';
import { drawnWeights } from './oracle.ts';
import { batchOf } from './small-models.ts';

const [four, eight] = [() => 4, () => 8];
/** One block, which shrinks the map. */
const SHRINKING = { depths: [0, 1], widths: [4, 2] };
const { Mixed_6a, Mixed_7b } = INCEPTION_BLOCKS;
const [{ inc4a }, { inc3c, inc4a: normalisedInc4a }] = [GOOGLENET_MODULES, GOOGLENET_BN_MODULES];

const narrowed = (name, narrow) => (options) => {
  const { own, build } = findModel(name).family;
  return build({ ...own, ...narrow, ...options });
};
const vit = narrowed('vit_tiny_patch16_224', { patch_size: 4, embed_dim: 8, depth: 2, num_heads: 2, mlp_ratio: 1 });
const convnext = narrowed('convnext_tiny', { depths: [1, 1], dims: [8, 8], patch_size: 2 });
const mobile = (design, runs, options) =>
  mobileNetwork(
    {
      ...design,
      stem: 8,
      hidden: 8,
      stages: runs.map(([block, shape]) => [[block, 1, { channels: 8, kernel: 3, ...shape }]]),
    },
    options,
  ).architecture;

/** Each is the side of its images, and its layers. */
export const NARROW = mapValues(
  {
    'resnet v1, thumbnail': [4, resnet({ ...RESNET_STYLES.gluon, ...SHRINKING, stem: 'thumbnail' })],
    'resnet v2': [16, resnet({ block: basic, depths: [1, 1], widths: [4, 8], preActivation: true })],
    'resnet, ceil stem, hidden layer': [
      16,
      resnet({ ...RESNET_STYLES.chainer, ...SHRINKING, head: hiddenLayerHead(4) }),
    ],
    seresnext: [16, resnet({ block: grouped(2), squeeze: 1, ...SHRINKING })],
    'seresnext of Paddle': [
      16,
      resnet({ ...RESNET_STYLES.paddle, block: grouped(2), squeeze: 1, ...SHRINKING, stem: 'deep' }),
    ],
    vgg: [4, vgg([2], false, eight)],
    'vgg with batch norm': [4, vgg([2], true, eight)],
    alexnet: [63, alexNet(ALEX_STYLES.gluon, four)],
    alex: [67, alexNet(ALEX_STYLES.chainer, four)],
    nin: [67, networkInNetwork(four)],
    densenet: [16, denseNet(2, [1, 1])],
    squeezenet: [17, squeezeNet({ channels: 4, kernel: 3 }, [[4]])],
    inception: [59, inceptionV3({ Mixed_6a, Mixed_7b }, four)],
    googlenet: [40, googLeNet({ inc4a: { ...inc4a, after: undefined } }, false, four)],
    googlenetbn: [32, googLeNet({ inc4a: normalisedInc4a, inc3c }, true, four)],
    'mobilenet v1': [8, mobileNet({ stem: 4, stages: [[1, 4, 1, 2]], activation: relu })],
    'mobilenet v2': [
      8,
      mobileNet({ stem: 4, stages: [[1, 4, 1, 1]], features: 4, alwaysExpands: true, headBias: false }),
    ],
    vit: [8, vit()],
    'dinov2 with registers': [
      8,
      vit({ init_values: 1e-5, reg_tokens: 2, no_embed_class: true, global_pool: 'token_avg', depth: 1 }),
    ],
    convnext: [8, convnext()],
    'convnext v2': [8, convnext({ use_grn: true, ls_init_value: null, conv_mlp: true })],
    efficientnet: [
      8,
      mobile(
        { ...EFFICIENT_STYLE, ending: ENDINGS.beforePool },
        [[plainResidual], [fused], [inverted, { kernel: 5, stride: 2 }]],
        AS_IN_TENSORFLOW,
      ),
    ],
    'mobilenet v3': [8, mobile(V3_SMALL, [[separable, { squeeze: V3_SMALL.stages[0][0][2].squeeze }]])],
    'mobilenet v4': [
      8,
      mobile({ activation: relu, ending: ENDINGS.normalisedAfterPool }, [[universal, { firstKernel: 5 }]]),
    ],
  },
  ([size, architecture], name) => ({ name, size, architecture }),
);

export const CLASSES = 7;

/**
 * With batch norms centred on ReLU's corner, a deep random network amplifies rounding until even PyTorch's float32
 * gradients are a tenth off its float64 ones. Shifted by 1, a sixth of the values are still cut off.
 */
export function calmWeights(network) {
  const weights = drawnWeights(network);
  for (const { name, role } of network.tensors) if (role === 'shift') weights[name] = weights[name].map((x) => x + 1);
  return weights;
}

/** With these, the velocity after a first step is the gradient. */
const PLAIN_SGD = { optimizer: 'sgd', weightDecay: 0 };

export function specFor(model, settings) {
  return trainingSpec({ ...DEFAULTS, ...PLAIN_SGD, size: [model.size, model.size], ...settings }, CLASSES, model);
}

/** Steps on one batch. Gives each one's outputs, the first one's gradients, and the tensors at the end. */
export async function trainSteps(backend, spec, weights, { batch, rates }) {
  const { tensors } = spec.network;
  const compiled = await backend.compile(programSet({ step: stepProgram(spec, batch) }, spec.precision, tensors));
  try {
    await compiled.writeState(weights);
    const [outputs, gradients] = [[], {}];
    for (const [step, rate] of rates.entries()) {
      const inputs = stepInputs(spec, batchOf(spec, 0, batch), { seed: 0, step, rate });
      outputs.push(await compiled.run('step', inputs));
      if (step === 0) Object.assign(gradients, await readPerParameter(compiled, spec, 'optimizer/velocity'));
    }
    return { outputs, gradients, last: await compiled.readState(tensors.map(({ name }) => name)) };
  } finally {
    compiled.dispose();
  }
}

/** The state under `prefix`, by the name of its parameter. */
export async function readPerParameter(compiled, { layers }, prefix) {
  const names = tensorsOf(layers)
    .filter(isParameter)
    .map(({ name }) => name);
  const state = await compiled.readState(names.map((name) => `${prefix}/${name}`));
  return Object.fromEntries(names.map((name) => [name, state[`${prefix}/${name}`]]));
}

function rootMeanSquare(length, valueAt) {
  let sum = 0;
  for (let i = 0; i < length; i++) sum += valueAt(i) ** 2;
  return Math.sqrt(sum / length);
}

/**
 * Each tensor's error as a share of its own size. A bias before a batch norm has no gradient but for
 * rounding, so none counts as smaller than a tenth of the mean size.
 */
export function gradientErrors(actual, expected) {
  expect(Object.keys(actual).sort()).toEqual(Object.keys(expected).sort());
  const sizes = mapValues(expected, (values) => rootMeanSquare(values.length, (i) => values[i]));
  const least = Object.values(sizes).reduce((a, b) => a + b) / Object.keys(sizes).length / 10;
  return mapValues(
    expected,
    (values, name) => rootMeanSquare(values.length, (i) => actual[name][i] - values[i]) / Math.max(sizes[name], least),
  );
}

export function expectSameGradients(actual, expected, relative) {
  for (const [name, error] of Object.entries(gradientErrors(actual, expected)))
    expect(error, `gradient of ${name}`).toBeLessThanOrEqual(relative);
}

/**
 * Among a full model's millions of values, rounding takes a few across ReLU's corner. That puts PyTorch's own float32
 * gradients up to 1.3% off; a wrong layer puts them off by about their whole size.
 */
export const DEEP_TOLERANCE = 0.05;

/** An auxiliary head's loss is one of its own. */
export function lossesOf({ outputs }) {
  return outputs.flatMap((each) =>
    Object.keys(each)
      .filter((name) => name.startsWith('loss'))
      .sort()
      .map((name) => each[name][0]),
  );
}
