import { didYouMean, UserError } from '../errors.ts';
import { ALEXNETS } from './alexnet.ts';
import { DENSENETS } from './densenet.ts';
import { GOOGLENETS } from './googlenet.ts';
import { INCEPTION } from './inception.ts';
import { MOBILENETS } from './mobilenet.ts';
import type { Model } from './model.ts';
import { RESNETS } from './resnet-variants.ts';
import { SQUEEZENETS } from './squeezenet.ts';
import { VGGS } from './vgg.ts';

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
]
  .flat()
  .sort((a, b) => ORIGINS.indexOf(a.origin) - ORIGINS.indexOf(b.origin));

function lookUp(name: string): Model | undefined {
  const wanted = name.toLowerCase();
  return MODELS.find((model) => model.name === wanted) ?? MODELS.find(({ timmName }) => timmName === wanted);
}

export function findModel(name: string): Model {
  const model = lookUp(name);
  if (model) return model;
  const names = MODELS.map((candidate) => candidate.name);
  throw new UserError(`There is no model "${name}".${didYouMean(name, names)} "tandem models" lists them all.`);
}

/** Whether weights made for the model named compute the same in `model`. Equal shapes are not enough: strides differ. */
export function hasSameLayers(name: string, model: Model): boolean {
  return (lookUp(name)?.timmName ?? name) === (model.timmName ?? model.name);
}

/** The model named or, if it has one that suits weights made for `held`, that variant. */
export function modelFor(name: string, held?: string): Model {
  const model = findModel(name);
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
  throw new UserError(
    `${model.name} has no pretrained weights. The nearest model that has some is ${model.nearest}. ` +
      `Choose that, or give --init ${OWN_WEIGHTS[model.origin] ?? 'a checkpoint'}.`,
  );
}
