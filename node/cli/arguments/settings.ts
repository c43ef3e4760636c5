// The flag of each setting, with its help.

import { type Command, Option } from 'commander';
import { INTERPOLATIONS } from '../../../src/augment/filters.ts';
import { INITIALISERS } from '../../../src/models/initialise.ts';
import { DEFAULTS, OPTIMIZER_DEFAULTS, RECIPES, SCALING_WARMUP_EPOCHS } from '../../../src/settings/recipes.ts';
import { flagOf, NONE, type Settings } from '../../../src/settings/settings.ts';

/** Each setting's argument (empty for a switch), its help and, where `DEFAULTS` does not tell it all, its default. */
type SettingFlag = readonly [argument: string, help: string, shownDefault?: string];

const FROM_WEIGHTS = "the weights' own";
const orOwn = (name: keyof typeof DEFAULTS): string => `${FROM_WEIGHTS}, or ${DEFAULTS[name]}`;

function byOptimizer(name: keyof typeof DEFAULTS): string {
  const others = Object.entries(OPTIMIZER_DEFAULTS).filter(([, defaults]) => name in defaults);
  return [DEFAULTS[name] ?? NONE, ...others.map(([optimizer, defaults]) => `${optimizer} ${defaults[name]}`)].join(
    '; ',
  );
}

const SETTING_FLAGS = {
  'Model:': {
    model: ['<name>', 'see "tandem models", or give a module of your own such as ./my-model.js', orOwn('model')],
    pretrained: [
      '[id]',
      "start from weights on the Hugging Face hub, such as timm/resnet50.tv_in1k; --no-pretrained undoes a recipe's",
    ],
    init: ['<file>', "start from a safetensors file or, with --model, Gluon's .params or Chainer's .npz"],
    freeze: [
      '<layer>',
      'freeze all up to and including this layer, such as layer3, or none; global_pool trains the head alone',
    ],
    cacheFeatures: ['', "where the head alone trains, compute each picture's features once, without augmentation"],
    convInit: ['<rule>', `for convolutions' random weights: ${INITIALISERS.join(', ')}`],
    linearInit: ['<rule>', 'the same for fully connected layers'],
    dropout: ['<rate>', "before the last layer, and in a model's other dropout layers", "the model's own, or 0"],
    dropPath: ['<rate>', 'stochastic depth: the chance that the last residual branch skips a picture; it rises from 0'],
    zeroInitResidual: ['', "start each residual branch's last batch norm at zero, for random weights"],
  },
  'Training:': {
    epochs: ['<N>', 'passes over the data', `${DEFAULTS.epochs}, or ${RECIPES.get('finetune')!.epochs} from weights`],
    batchSize: ['<N>', 'pictures per step, over all devices and ranks', '32, or fewer for under 256 pictures'],
    accumulate: ['<N>', 'compute each batch in this many parts, one after another, to save memory'],
    lr: ['<rate>', 'peak learning rate', byOptimizer('lr')],
    baseBatchSize: [
      '<N>',
      `the batch size that --lr is meant for: scale the rate in proportion, warming up for ${SCALING_WARMUP_EPOCHS} epochs`,
    ],
    headLrFactor: [
      '<factor>',
      'how much faster the last layer learns',
      `1, or ${RECIPES.get('finetune')!.headLrFactor} from weights`,
    ],
    seed: ['<N>', 'decides first weights, order, crops and the hold-out'],
    holdOut: ['<share>', 'of each class, for validation where the data has no split'],
    keepShortBatch: ['', "train on an epoch's short last batch too"],
    sampling: ['<name>', 'shuffled takes each picture once an epoch; balanced takes each class equally often'],
    ema: ['<decay>', 'also keep and score a running average of the weights, such as 0.999; the better is kept'],
    patience: ['<epochs>', 'stop early, after this many epochs without a better validation score'],
  },
  'Loss:': {
    loss: ['<name>', 'cross-entropy, or binary: a sigmoid for each class'],
    labelSmoothing: ['<share>', 'of each target that is spread over all classes'],
    targetThreshold: ['<share>', 'for binary: a smoothed or mixed target above this is 1, and any other 0'],
    classWeights: [
      '<a,b,...>',
      'one for each class, in the order of "tandem data"; or balanced, for rare classes to count as much',
    ],
  },
  'Optimizer:': {
    optimizer: ['<name>', 'adamw, sgd, lamb or lars'],
    weightDecay: [
      '<rate>',
      'decoupled for adamw and lamb, added to the gradient for sgd and lars',
      byOptimizer('weightDecay'),
    ],
    decayNormsAndBiases: ['', 'decay batch norms and biases too'],
    momentum: ['<rate>', 'for sgd and lars'],
    nesterov: ['', "use Nesterov's momentum, for sgd and lars"],
    rateInVelocity: ['', 'for sgd: a new rate leaves the velocity as it is, as in MXNet and Chainer'],
    betas: ['<a,b>', 'for adamw and lamb'],
    epsilon: ['<value>', 'for all but sgd', byOptimizer('epsilon')],
    trustCoefficient: ['<share>', "for lars: of a layer's length, by which a step at a rate of 1 moves it"],
    clipNorm: ['<length>', 'shorten all gradients together to at most this', byOptimizer('clipNorm')],
    layerDecay: ['<factor>', "each block's rate, as a share of the next one's"],
  },
  'Schedule:': {
    schedule: ['<name>', 'cosine, linear, step, one-cycle or constant'],
    warmupEpochs: [
      '<N>',
      'of linear warm-up; at most half the run',
      `1, or ${RECIPES.get('finetune')!.warmupEpochs} from weights`,
    ],
    minLr: ['<rate>', 'where cosine and linear end'],
    milestones: ['<a,b,...>', 'the epochs after which step lowers the rate'],
    milestoneFactor: ['<factor>', 'by which it does so'],
  },
  'Pictures:': {
    size: ['<N|HxW>', 'of the input, in pixels', `${FROM_WEIGHTS}, or the model's`],
    startSize: ['<N|HxW>', 'train on smaller pictures at first, and grow to --size'],
    growth: ['<from,to>', 'the shares of the run between which they grow'],
    evalSize: ['<N|HxW>', 'validate at this size instead; the checkpoints keep it'],
    flipAverage: ['', "in validation, average each picture's logits with its mirror image's"],
    cropFraction: ['<share>', "kept by evaluation's centre crop", orOwn('cropFraction')],
    resize: ['<N|HxW>', 'the size that this crop is cut from, in place of --crop-fraction; or none'],
    cropMode: ['<name>', "center keeps a picture's shape on the way there; squash does not", orOwn('cropMode')],
    interpolation: ['<name>', INTERPOLATIONS.join(', '), orOwn('interpolation')],
    resizer: ['<name>', 'whose filters to follow: pillow, or opencv, which does not antialias', orOwn('resizer')],
    mean: ['<r,g,b>', 'subtracted from pixels of 0 to 1', `${FROM_WEIGHTS}, or ImageNet's`],
    meanImage: ['<file>', 'a .npy picture to subtract in place of --mean; see "tandem mean"'],
    std: ['<r,g,b>', 'which they are then divided by', `${FROM_WEIGHTS}, or ImageNet's`],
  },
  'Augmentation:': {
    trainCrop: [
      '<name>',
      "resized, fitted (its area shrinks until it fits), window (evaluation's, anywhere) or padded (the same, within a border)",
    ],
    cropPadding: ['<pixels>', 'that border, on each side'],
    cropChance: ['<chance>', 'of that crop, rather than the whole picture'],
    cropArea: [
      '<min,max>',
      'share of a picture in a random crop',
      `${DEFAULTS.cropArea}, or ${RECIPES.get('finetune')!.cropArea} from weights`,
    ],
    cropAspect: ['<min,max>', 'its width over height', '0.75,1.33'],
    flip: ['<chance>', 'of a mirror image'],
    trainInterpolation: ['<a,b,...>', 'one is drawn for each picture, in place of --interpolation'],
    rotation: ['<degrees>', 'the most by which a picture is turned, either way'],
    rotationExpands: ['', 'enlarge a turned picture to keep its corners'],
    zoomOut: ['<factor>', 'put half of the pictures on a canvas up to this many times as large'],
    fill: ['<min,max>', 'the grey around a turned, zoomed-out or padded picture, from 0 to 255'],
    colorJitter: ['<share>', 'the most by which brightness, contrast and saturation change'],
    colorDistortion: ['<chance>', "of SSD's changes to brightness, contrast, saturation and hue"],
    autoAugment: ['<name>', "rand (timm's RandAugment), trivial (torchvision's TrivialAugment Wide) or none"],
    randOperations: ['<N>', "RandAugment's operations for each picture"],
    randMagnitude: ['<0-10>', 'their strength'],
    randDeviation: ['<value>', 'the standard deviation of that strength'],
    erasing: ['<chance>', 'of erasing a random box'],
    erasingFill: ['<name>', 'what takes its place: the mean colour, or noise'],
    mixup: ['<alpha>', 'blend pairs of pictures and their labels, in a share drawn from Beta(alpha, alpha)'],
    cutmix: ['<alpha>', 'the same by swapping a box; with --mixup, each takes half of the batches'],
    mixChance: ['<chance>', 'that a batch is mixed at all'],
    repeats: ['<N>', 'put each picture in its batch this many times, augmented anew; an epoch is as long as before'],
  },
} satisfies Record<string, Partial<Record<keyof Settings, SettingFlag>>>;

/** No flag has a default of commander's, which would override the recipe. */
export function addSettingFlags(command: Command, takes = (_name: string, _heading: string): boolean => true): Command {
  for (const [heading, flags] of Object.entries(SETTING_FLAGS)) {
    command.optionsGroup(heading);
    for (const [name, [argument, help, shownDefault]] of Object.entries<SettingFlag>(flags)) {
      if (!takes(name, heading)) continue;
      const value = shownDefault ?? (DEFAULTS as Record<string, unknown>)[name];
      command.option(
        `${flagOf(name)} ${argument}`.trim(),
        value === false || value === null ? help : `${help} (default: ${value})`,
      );
      if (value === false) command.addOption(new Option(flagOf(name).replace('--', '--no-')).hideHelp());
    }
  }
  return command;
}
