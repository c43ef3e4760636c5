// The recipes of the four scripts that Tandem replaces.

import type { Recipe, WholeRecipe } from './settings.ts';

/** It states all that `scratch`, `finetune` or the starting weights would otherwise decide, but for normalisation. */
const PLAIN_SGD: Recipe = {
  pretrained: false,
  optimizer: 'sgd',
  momentum: 0.9,
  headLrFactor: 1,
  warmupEpochs: 0,
  resize: null,
  cropArea: [0.08, 1],
};

const IMAGENET_STEPS: Recipe = {
  ...PLAIN_SGD,
  epochs: 120,
  batchSize: 256,
  keepShortBatch: true,
  lr: 0.1,
  weightDecay: 1e-4,
  decayNormsAndBiases: true,
  schedule: 'step',
  milestones: [30, 60, 90],
  milestoneFactor: 0.1,
  cropMode: 'center',
};

const CHAINER: Recipe = {
  ...PLAIN_SGD,
  // Chainer's batches are always full.
  keepShortBatch: false,
  convInit: 'lecun-normal',
  linearInit: 'lecun-normal',
  lr: 0.01,
  rateInVelocity: true,
  weightDecay: 0,
  schedule: 'constant',
  cropMode: 'squash',
  cropFraction: 1,
  interpolation: 'bilinear',
};

/** The channel means of the script's mean image. Other models keep their own, which their weights may depend on. */
const CHAINERMN_INPUT: Recipe = { mean: [123.57 / 255, 116.69 / 255, 103.77 / 255], std: [1, 1, 1] };

export const SCRIPT_RECIPES = {
  gluon: {
    ...IMAGENET_STEPS,
    chooseOnTest: true,
    model: 'resnet50_v1',
    seed: 123,
    convInit: 'gluon',
    linearInit: 'gluon',
    rateInVelocity: true,
    cropFraction: 0.875,
    interpolation: 'bicubic',
    resizer: 'opencv',
    forModels: { 'vgg*': { convInit: 'he-normal-out', linearInit: 'small-normal' } },
  },

  chainermn: {
    ...CHAINER,
    chooseOnTest: true,
    model: 'nin',
    epochs: 10,
    batchSize: 32,
    resize: [256, 256],
    resizer: 'pillow',
    trainCrop: 'window',
    forModels: {
      // Its last layer is a convolution too.
      nin: { ...CHAINERMN_INPUT, convInit: 'he-normal-in', linearInit: 'he-normal-in' },
      resnet50_chainer: { ...CHAINERMN_INPUT, convInit: 'he-normal-in' },
      alex: CHAINERMN_INPUT,
      'googlenet*': CHAINERMN_INPUT,
    },
  },

  paddle: {
    ...IMAGENET_STEPS,
    chooseOnTest: true,
    model: 'se_resnext50_paddle',
    convInit: 'he-normal-in',
    linearInit: 'glorot-uniform',
    cropFraction: 1,
    interpolation: 'lanczos',
    resizer: 'pillow',
    trainCrop: 'fitted',
    rotation: 10,
    colorJitter: 0.5,
    forModels: { 'mobilenet*': { convInit: 'he-uniform', linearInit: 'he-uniform' } },
  },

  food101: {
    ...CHAINER,
    chooseOnTest: true,
    model: 'resnet50_food101',
    epochs: 100,
    batchSize: 64,
    seed: 12345,
    resizer: 'opencv',
    cropChance: 0.5,
    cropArea: [0.3, 0.8],
    cropAspect: [0.8, 1.25],
    trainInterpolation: ['nearest', 'bilinear', 'box', 'bicubic', 'lanczos'],
    rotation: 90,
    rotationExpands: true,
    zoomOut: 1.5,
    fill: [0, 255],
    colorDistortion: 0.5,
    forModels: { 'resnet50_food101*': { pretrained: true, freeze: 'layer3' } },
  },
} satisfies Record<string, WholeRecipe>;
