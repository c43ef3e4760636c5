import { didYouMean, UserError } from '../util/errors.ts';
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

const ownModels = new Map<string, Model>();

export function builtIn(name: string): Model | undefined {
  const { base, args } = splitName(name);
  const row = MODELS.find((model) => model.name === base) ?? MODELS.find(({ timmName }) => timmName === base);
  return row && withArguments(row, args);
}

function lookUp(name: string): Model | undefined {
  return ownModels.get(name.toLowerCase()) ?? builtIn(name.toLowerCase());
}

/** Lets a user's own model be found by its name, before any built-in one of that name, until the function that it gives is called. */
export function registerModel(model: Model): () => void {
  ownModels.set(model.name, model);
  return () => void ownModels.delete(model.name);
}

export function findModel(name: string): Model {
  const model = lookUp(name);
  if (model) return model;
  const names = MODELS.map((candidate) => candidate.name);
  const hint = didYouMean(splitName(name).base, names);
  const own = hint ? '' : ' For one of your own, give its module, as in --model ./my-model.js.';
  throw new UserError(`There is no model "${name}".${hint} "tandem models" lists them all.${own}`);
}

/** The model that a file says it holds. A file never names code to run, so a user's own must be given again. */
export function heldModel(name: string, source = 'The checkpoint', isOwn = false): Model {
  const model = lookUp(name);
  if (model && (!isOwn || model.origin === 'own')) return model;
  const fault = model
    ? `a model of your own named "${name}", not the built-in one. Give`
    : `the model "${name}", which is not among those of "tandem models". If it is your own, give`;
  throw new UserError(
    `${source} holds ${fault} its module, as in --model ./my-model.js, or pass its definition to the library as "model".`,
  );
}

/** Whether weights made for the model named compute the same in `model`. Equal shapes are not enough: strides differ. */
export function hasSameLayers(name: string, model: Model): boolean {
  return (lookUp(name)?.timmName ?? name) === (model.timmName ?? model.name);
}

/** The model named or, if it has one that suits weights made for `held`, that variant. */
export function modelFor(name: string, held?: string): Model {
  const model = name === held ? heldModel(name) : findModel(name);
  if (held !== undefined && model.origin !== 'own' && splitName(held).base === model.name) return heldModel(held);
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
export function defaultWeights(name: string): string {
  const model = findModel(name);
  if (model.pretrained) return model.pretrained;
  if (model.origin === 'own') {
    throw new UserError(
      `${model.name} has no pretrained weights. Leave out --pretrained, or give --init a checkpoint.`,
    );
  }
  throw new UserError(
    `${model.name} has no pretrained weights. The nearest model that has some is ${model.nearest}. ` +
      `Choose that, or give --init ${OWN_WEIGHTS[model.origin] ?? 'a checkpoint'}.`,
  );
}
