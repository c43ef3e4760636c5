// Everything that decides a run's result. Flags, the library's options, the page's fields and the manual's reference
// are made from this table.

import { z } from 'zod';
import { CROP_MODES, TRAIN_CROPS } from '../augment/crops.ts';
import { INTERPOLATIONS, RESIZERS } from '../augment/filters.ts';
import { WHITE } from '../augment/rendering.ts';
import { PRECISIONS } from '../graph/program.ts';
import { DEFAULT_INITIALISERS, INITIALISERS } from '../models/initialise.ts';
import type { Text } from '../util/wording.ts';
import type { Row } from './row.ts';
import { row } from './row.ts';
import {
  anyNumber,
  belowOne,
  between,
  chance,
  choice,
  count,
  fraction,
  list,
  MAX_SIDE,
  nonNegative,
  number,
  orNone,
  positive,
  range,
  rgb,
  size,
  whole,
} from './values.ts';

const HAS_MOMENTUM = { needs: { optimizer: ['sgd', 'lars'] } };
const AUGMENTS = { unless: { cacheFeatures: true } } as const;
const RAND_AUGMENT = { ...AUGMENTS, needs: { autoAugment: ['rand'] } };
const RESIZED_CROP = { unless: { ...AUGMENTS.unless, trainCrop: ['window', 'padded'] } };
const STEP_SCHEDULE = { needs: { schedule: ['step'] } };
const HAS_TEACHER = { needs: { teacher: true } } as const;
const METHOD = { isMethod: true } as const;

const weightsOr = (usual: string): { defaultInWords: string } => ({ defaultInWords: `the weights' own, or ${usual}` });
const toggle = (help: Text, traits?: Parameters<typeof row<boolean>>[4]): Row<boolean> =>
  row(z.boolean(), false, '', help, traits);

const classWeights = z.union(
  [choice(['balanced']), list(z.array(nonNegative).min(2))],
  'expected balanced, or a number for each class, such as 1,2.5,1',
);

const valueRange = range(anyNumber).refine(([low, high]) => low < high, 'expected two different numbers');

/** Over which a learning rate that is scaled to the batch rises, as in Goyal et al., "Accurate, Large Minibatch SGD". */
export const SCALING_WARMUP_EPOCHS = 5;

/** A linear head gains little from more, and their features must fit in a browser's tab. */
export const MOST_PROBED = 20_000;

// biome-ignore format: a row to a line
export const TABLE = {
  model: {
    model: row(z.string().toLowerCase(), 'resnet18', '<name>', { usually: 'see "tandem models", or give a module of your own such as ./my-model.js', page: 'the architecture' }, { ...weightsOr('resnet18'), isCommon: true }),
    pretrained: row(z.union([z.boolean(), z.string()]), false, '[id]', "start from the model's weights on the Hugging Face hub, or from others such as timm/resnet50.tv_in1k", { isCommon: true }),
    init: row(orNone(z.string()), null, '<file>', "start from a checkpoint, a safetensors file, Gluon's .params or Chainer's .npz", { isCommon: true }),
    freeze: row(orNone(z.string()), null, '<layer>', 'freeze all up to and including this layer, such as layer3; global_pool trains the head alone'),
    cacheFeatures: toggle("where the head alone trains, compute each image's features once, without augmentation"),
    probe: toggle("first fit the last layer alone, as a cross-validated logistic regression on features computed once, and calibrate"),
    probeImages: row(whole(2, MOST_PROBED), MOST_PROBED, '<N>', 'the most images that it is fitted on', { needs: { probe: true } }),
    dropout: row(belowOne, 0, '<chance>', "before the last layer, and in a model's other dropout layers", { defaultInWords: "the model's own, or 0" }),
    dropPath: row(belowOne, 0, '<chance>', 'stochastic depth: of skipping the last residual branch; earlier ones rise to it from 0', METHOD),
    zeroInitResidual: toggle("start each residual branch's last batch norm at zero", { unless: { pretrained: true, init: true } }),
    normWarmup: toggle("let the first steps replace batch norm's running statistics, rather than move them slowly", { defaultInWords: 'on from trained weights' }),
    convInit: row(choice(INITIALISERS), DEFAULT_INITIALISERS.convInit, '<rule>', `for convolutions' random weights: ${INITIALISERS.join(', ')}`),
    linearInit: row(choice(INITIALISERS), DEFAULT_INITIALISERS.linearInit, '<rule>', "the rule for fully connected layers' random weights"),
  },
  training: {
    epochs: row(whole(0), 30, '<N>', 'passes over the data; with a probe, 0 leaves it at that', { fromWeights: 10, mayChange: true, isCommon: true }),
    batchSize: row(whole(1, 2 ** 17), undefined, '<N>', 'images per step, over all devices and ranks', { defaultInWords: '32, or fewer for under 256 images', isCommon: true }),
    accumulate: row(count, 1, '<N>', 'gradient accumulation: compute each batch in this many micro-batches, to save memory', { mayChange: true }),
    keepShortBatch: toggle("train on an epoch's short last batch too"),
    precision: row(choice(PRECISIONS), 'fp32', '<name>', 'fp32, or mixed precision: activations in 16 bits', { mayChange: true }),
    holdOut: row(belowOne, 0.2, '<fraction>', 'of each class, for validation where the data has no split'),
    valImages: row(orNone(count), null, '<N>', 'score at most this many of the validation images'),
    chooseOnTest: toggle('let a test split choose the best epoch, as a validation split does'),
    seed: row(whole(0, 2 ** 32 - 1), 0, '<N>', 'decides initial weights, order, crops and the hold-out'),
    sampling: row(choice(['shuffled', 'balanced']), 'shuffled', '<name>', 'shuffled takes each image once an epoch; balanced takes each class equally often', METHOD),
    ema: row(orNone(number('a number between 0 and 1', (value) => value > 0 && value < 1)), null, '<decay>', 'also score an exponential moving average of the weights, such as 0.999, and keep the better', METHOD),
    patience: row(orNone(count), null, '<epochs>', 'early stopping: end after this many epochs without a better validation score', { ...METHOD, mayChange: true }),
  },
  loss: {
    loss: row(choice(['cross-entropy', 'binary']), 'cross-entropy', '<name>', 'cross-entropy, or binary cross-entropy with a sigmoid for each class', { ...METHOD, defaultInWords: 'cross-entropy, or binary for multi-label data' }),
    labelSmoothing: row(belowOne, 0, '<fraction>', 'of each target that is spread over all classes', METHOD),
    targetThreshold: row(orNone(belowOne), null, '<fraction>', 'a smoothed or mixed target above this is 1, and any other 0', { needs: { loss: ['binary'] } }),
    classWeights: row(orNone(classWeights), null, '<a,b,...>', 'one for each class, in their order; or balanced, for rare classes to count as much', METHOD),
  },
  distillation: {
    teacher: row(orNone(z.string().min(1)), null, '<checkpoint>', "also learn from this trained model's probabilities for each augmented image"),
    unlabelled: row(orNone(z.string().min(1)), null, '<folder>', 'further images to train on, which the teacher labels'),
    teacherWeight: row(fraction, 0.9, '<fraction>', "of the loss that is the teacher's; the rest is the labels'", HAS_TEACHER),
    teacherTemperature: row(positive, 10, '<value>', "divides both models' logits in that part", HAS_TEACHER),
  },
  optimizer: {
    optimizer: row(choice(['sgd', 'adamw', 'lamb', 'lars']), 'adamw', '<name>', 'adamw, sgd, lamb or lars'),
    lr: row(positive, 1e-3, '<value>', 'peak learning rate; trained weights may have a lower default', { byOptimizer: { sgd: 0.02, lamb: 0.005, lars: 1 }, isCommon: true }),
    baseBatchSize: row(orNone(count), null, '<N>', `the batch size that the learning rate is meant for: scale it in proportion, and warm up for ${SCALING_WARMUP_EPOCHS} epochs`),
    headLrFactor: row(positive, 1, '<factor>', "multiplies the last layer's learning rate", { fromWeights: 10 }),
    momentum: row(belowOne, 0.9, '<fraction>', 'of the velocity that each step keeps', HAS_MOMENTUM),
    nesterov: toggle("use Nesterov's momentum", HAS_MOMENTUM),
    rateInVelocity: toggle('a new learning rate leaves the velocity as it is, as in MXNet and Chainer', HAS_MOMENTUM),
    betas: row(list(z.tuple([belowOne, belowOne], 'expected two numbers, such as 0.9,0.999')), [0.9, 0.999], '<a,b>', "the decays of Adam's two moments", { needs: { optimizer: ['adamw', 'lamb'] } }),
    epsilon: row(positive, 1e-8, '<value>', "added to the update's denominator", { byOptimizer: { lamb: 1e-6 }, unless: { optimizer: ['sgd'] } }),
    weightDecay: row(nonNegative, 0.05, '<value>', 'weight decay: decoupled for adamw and lamb, added to the gradient for sgd and lars', { byOptimizer: { sgd: 1e-4, lamb: 0.01, lars: 1e-4 } }),
    decayNormsAndBiases: toggle('apply weight decay to norms and biases too'),
    trustCoefficient: row(positive, 0.001, '<fraction>', "of a layer's norm, by which a step at a learning rate of 1 moves it", { needs: { optimizer: ['lars'] } }),
    clipNorm: row(orNone(positive), null, '<norm>', 'gradient clipping: the greatest norm of all gradients together', { ...METHOD, byOptimizer: { lamb: 1 } }),
    layerDecay: row(fraction, 1, '<factor>', "layer-wise decay: each block's learning rate, as a fraction of the next one's", METHOD),
  },
  schedule: {
    schedule: row(choice(['constant', 'step', 'cosine', 'linear', 'one-cycle']), 'cosine', '<name>', 'of the learning rate: cosine, linear, step, one-cycle or constant'),
    warmupEpochs: row(nonNegative, 1, '<N>', 'of linear warm-up; at most half the run', { fromWeights: 2, unless: { schedule: ['one-cycle'] } }),
    minLr: row(nonNegative, 0, '<value>', 'the learning rate at the end', { needs: { schedule: ['cosine', 'linear'] } }),
    milestones: row(list(z.array(positive)), [30, 60, 90], '<a,b,...>', 'the epochs after which the learning rate drops', STEP_SCHEDULE),
    milestoneFactor: row(positive, 0.1, '<factor>', 'multiplies the learning rate at each milestone', STEP_SCHEDULE),
  },
  images: {
    size: row(size, undefined, '<N|HxW>', 'of the input, in pixels', { ...weightsOr("the model's"), isCommon: true }),
    startSize: row(orNone(size), null, '<N|HxW>', 'progressive resizing: train at this size first, and grow to the full one', AUGMENTS),
    growth: row(range(chance), [0.25, 0.75], '<from,to>', 'the fractions of the run between which the size grows', { needs: { startSize: true } }),
    evalSize: row(orNone(size), null, '<N|HxW>', 'validate at this size instead; the checkpoints keep it'),
    flipAverage: toggle("average each image's logits with its mirror image's in validation; the checkpoints keep it"),
    cropFraction: row(fraction, 0.875, '<fraction>', "kept by evaluation's centre crop", { ...weightsOr('0.875'), unless: { resize: true } }),
    resize: row(orNone(size), null, '<N|HxW>', 'the size that the centre crop is cut from, in place of a crop fraction'),
    cropMode: row(choice(CROP_MODES), 'center', '<name>', "center keeps an image's aspect ratio in evaluation; squash does not", weightsOr('center')),
    interpolation: row(choice(INTERPOLATIONS), 'bilinear', '<name>', INTERPOLATIONS.join(', '), weightsOr('bilinear')),
    resizer: row(choice(RESIZERS), 'pillow', '<name>', 'whose filters to follow: pillow, or opencv, which does not antialias', weightsOr('pillow')),
    reducedDecode: toggle('decode a large JPEG at a half, a quarter or an eighth of its size, where that leaves twice the pixels needed along each side', { defaultInWords: "on in a new run with a default recipe, or the weights' own" }),
    background: row(whole(0, 255), WHITE, '<0-255>', 'the grey behind transparent pixels', { defaultInWords: "the weights' own or 255, unless the images' marks would vanish on it" }),
    valueRange: row(orNone(valueRange), null, '<low,high>', 'the values that become black and white in images of more than 8 bits; none is all that the format holds', { defaultInWords: "the weights' own or none, unless the images use another range" }),
    mean: row(rgb(anyNumber), [0.485, 0.456, 0.406], '<r,g,b>', 'subtracted from pixels of 0 to 1', { ...weightsOr("ImageNet's"), unless: { meanImage: true } }),
    meanImage: row(orNone(z.string().min(1)), null, '<file>', 'a .npy image to subtract in place of the mean, as "tandem mean" writes'),
    std: row(rgb(positive), [0.229, 0.224, 0.225], '<r,g,b>', 'divides the pixels after that', weightsOr("ImageNet's")),
  },
  augmentation: {
    trainCrop: row(choice(TRAIN_CROPS), 'resized', '<name>', "resized, fitted (its area shrinks until it fits), window (evaluation's, anywhere) or padded (the same, within a border)", AUGMENTS),
    cropPadding: row(whole(0, MAX_SIDE), 4, '<pixels>', "a padded crop's border, on each side", { ...AUGMENTS, needs: { trainCrop: ['padded'] } }),
    cropChance: row(chance, 1, '<chance>', 'of a random crop, rather than the whole image', AUGMENTS),
    cropArea: row(range(fraction), [0.08, 1], '<min,max>', 'the fraction of an image in a random crop', { ...RESIZED_CROP, fromWeights: [0.35, 1] }),
    cropAspect: row(range(positive), [3 / 4, 4 / 3], '<min,max>', "a random crop's width over its height", { ...RESIZED_CROP, defaultInWords: '0.75,1.33' }),
    flip: row(chance, 0.5, '<chance>', 'of a horizontal flip', AUGMENTS),
    trainInterpolation: row(orNone(list(z.array(choice(INTERPOLATIONS)).min(1))), null, '<a,b,...>', "one is drawn for each image, in place of evaluation's interpolation", AUGMENTS),
    rotation: row(whole(0, 180), 0, '<degrees>', 'the greatest rotation, either way', AUGMENTS),
    rotationExpands: toggle('enlarge a rotated image to keep its corners', { ...AUGMENTS, needs: { rotation: true } }),
    zoomOut: row(between(1, 4), 1, '<factor>', 'put half of the images on a canvas up to this many times as large', AUGMENTS),
    fill: row(range(whole(0, 255)), [0, 0], '<min,max>', 'the grey around a rotated, zoomed-out or padded image, from 0 to 255', { ...AUGMENTS, needs: { rotation: true, zoomOut: true, trainCrop: ['padded'] } }),
    colorJitter: row(between(0, 1), 0, '<fraction>', 'the most by which brightness, contrast and saturation change', AUGMENTS),
    colorDistortion: row(chance, 0, '<chance>', "of SSD's changes to brightness, contrast, saturation and hue", AUGMENTS),
    autoAugment: row(orNone(choice(['rand', 'trivial'])), null, '<name>', "rand (timm's RandAugment), trivial (torchvision's TrivialAugment Wide) or none", { ...AUGMENTS, ...METHOD }),
    randOperations: row(whole(1, 10), 2, '<N>', "RandAugment's operations for each image", RAND_AUGMENT),
    randMagnitude: row(between(0, 10), 9, '<0-10>', "RandAugment's magnitude", RAND_AUGMENT),
    randDeviation: row(between(0, 10), 0.5, '<value>', 'the standard deviation of that magnitude', RAND_AUGMENT),
    erasing: row(chance, 0, '<chance>', 'of random erasing', { ...AUGMENTS, ...METHOD }),
    erasingFill: row(choice(['mean', 'noise']), 'mean', '<name>', 'what fills an erased box: the mean colour, or noise', { ...AUGMENTS, needs: { erasing: true } }),
  },
  mixing: {
    mixup: row(between(0, 100), 0, '<alpha>', 'blend pairs of images and their labels, by a fraction drawn from Beta(alpha, alpha)', { ...AUGMENTS, ...METHOD }),
    cutmix: row(between(0, 100), 0, '<alpha>', 'swap a box between pairs of images; with mixup, each takes half of the batches', { ...AUGMENTS, ...METHOD }),
    mixChance: row(chance, 1, '<chance>', 'that a batch is mixed at all', { needs: { mixup: true, cutmix: true } }),
    repeats: row(count, 1, '<N>', 'repeated augmentation: put each image in its batch this many times; an epoch is as long as before', { ...AUGMENTS, ...METHOD }),
  },
};
