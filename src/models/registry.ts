import { didYouMean, UserError } from '../util/errors.ts';
import type { Text } from '../util/wording.ts';
import { option, say } from '../util/wording.ts';
import { ALEXNETS } from './alexnet.ts';
import { splitName, withArguments } from './arguments.ts';
import { CONVNEXTS } from './convnext.ts';
import { DENSENETS } from './densenet.ts';
import { EFFICIENTNETS } from './efficientnet.ts';
import { GOOGLENETS } from './googlenet.ts';
import { INCEPTION } from './inception.ts';
import { MOBILENETS } from './mobilenet.ts';
import { LATER_MOBILENETS } from './mobilenet-v3-v4.ts';
import type { Model } from './model.ts';
import { RESNETS } from './resnet-variants.ts';
import { SQUEEZENETS } from './squeezenet.ts';
import { VGGS } from './vgg.ts';
import { VITS } from './vit.ts';

const ORIGINS: readonly Model['origin'][] = ['timm', 'Gluon', 'ChainerMN', 'Paddle', 'Food-101'];

export const MODELS: readonly Model[] = [
  RESNETS,
  VGGS,
  ALEXNETS,
  DENSENETS,
  SQUEEZENETS,
  INCEPTION,
  GOOGLENETS,
  MOBILENETS,
  LATER_MOBILENETS,
  EFFICIENTNETS,
  CONVNEXTS,
  VITS,
]
  .flat()
  .sort((a, b) => ORIGINS.indexOf(a.origin) - ORIGINS.indexOf(b.origin));

export function builtIn(name: string): Model | undefined {
  const { base, args } = splitName(name);
  const row = MODELS.find((model) => model.name === base) ?? MODELS.find(({ timmName }) => timmName === base);
  return row && withArguments(row, args);
}

/** `own` is the user's model, if they gave one. It comes before a built-in one of its name. */
function lookUp(name: string, own?: Model): Model | undefined {
  return own?.name === name.toLowerCase() ? own : builtIn(name.toLowerCase());
}

const GIVE_OWN_MODEL: Text = {
  usually: say`give its module, as in ${option('model', './my-model.js')}`,
  library: say`give its definition as ${option('model')}`,
  page: 'use the command or the library',
};

export function findModel(name: string, own?: Model): Model {
  const model = lookUp(name, own);
  if (model) return model;
  const names = MODELS.map((candidate) => candidate.name);
  const hint = didYouMean(splitName(name).base, names);
  throw new UserError('invalid-option', [
    `There is no model "${name}".${hint} `,
    { usually: '"tandem models" lists them all.', page: 'Choose one from the list.' },
    hint ? '' : say` For one of your own, ${GIVE_OWN_MODEL}.`,
  ]);
}

interface Holder {
  readonly source?: string;
  readonly isOwnModel?: boolean;
}

/** The model that a file says it holds. A file never names code to run, so a user's own must be given again. */
export function heldModel(name: string, { source = 'The checkpoint', isOwnModel }: Holder = {}, own?: Model): Model {
  const model = lookUp(name, own);
  if (model && (!isOwnModel || model.origin === 'own')) return model;
  const fault = model
    ? `a model of your own named "${name}", not the built-in one. To open it,`
    : `the model "${name}", which is not a built-in one. If it is your own,`;
  throw new UserError('invalid-model', say`${source} holds ${fault} ${GIVE_OWN_MODEL}.`);
}

/** Whether weights made for the model named compute the same in `model`. Equal shapes are not enough: strides differ. */
export function hasSameLayers(name: string, model: Model): boolean {
  return (lookUp(name, model)?.timmName ?? name) === (model.timmName ?? model.name);
}

/** The model named or, if it has one that suits weights made for `held`, that variant. */
export function modelFor(name: string, held?: string, own?: Model): Model {
  const model = name === held ? heldModel(name, {}, own) : findModel(name, own);
  if (model.origin === 'own') return model;
  if (held !== undefined && splitName(held).base === model.name) return heldModel(held);
  const suits = (row: Model): boolean =>
    row.variant?.of === model.name && [row.name, row.variant.backbone].includes(held!);
  return MODELS.find(suits) ?? model;
}

const OWN_WEIGHTS: Partial<Record<Model['origin'], string>> = {
  Gluon: "a .params file, such as the zoo's",
  ChainerMN: "Chainer's .npz",
  'Food-101': "Chainer's .npz",
};

/** The hub repository of a model's default weights. */
export function defaultWeights(name: string, own?: Model): string {
  const model = findModel(name, own);
  if (model.pretrained) return model.pretrained;
  if (model.origin === 'own') {
    throw new UserError(
      'invalid-option',
      say`${model.name} has no pretrained weights. Leave out ${option('pretrained')}, or give ${option('init')} a checkpoint.`,
    );
  }
  throw new UserError('invalid-option', [
    `${model.name} has no pretrained weights. The nearest model that has some is ${model.nearest}. Choose that, or `,
    { usually: say`give ${option('init')}`, page: 'other first weights: random ones, or' },
    ` ${OWN_WEIGHTS[model.origin] ?? 'a checkpoint'}.`,
  ]);
}
