import { didYouMean, UserError } from '../errors.ts';
import { MOBILENETS } from './mobilenet.ts';
import type { Model } from './network.ts';
import { RESNETS } from './resnet.ts';

export const MODELS: readonly Model[] = [...RESNETS, ...MOBILENETS];

export function findModel(name: string): Model {
  const model = MODELS.find((candidate) => candidate.name === name.toLowerCase());
  if (model) return model;
  const names = MODELS.map((candidate) => candidate.name);
  throw new UserError(`There is no model "${name}".${didYouMean(name, names)} "tandem models" lists them all.`);
}
