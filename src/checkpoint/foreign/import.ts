// Makes Tandem's weights of Gluon's and Chainer's.

import type { Pair } from '../../graph/shape.ts';
import type { Model } from '../../models/model.ts';
import { scriptPreprocessing } from '../../settings/recipes.ts';
import { listSome, UserError } from '../../util/errors.ts';
import type { Text } from '../../util/wording.ts';
import { option, say } from '../../util/wording.ts';
import { assumeClasses } from '../classes.ts';
import { fileShape } from '../layout.ts';
import type { StoredTensor } from '../safetensors.ts';
import type { Weights } from '../weights.ts';
import { NAME_THE_MODEL } from '../weights.ts';
import type { ForeignFile } from './file.ts';
import { type Match, matchModel, modelThatFits } from './match.ts';

/** What a foreign file does not say, beside its model. */
export interface ImportOptions {
  /** By default, the model's usual one. */
  readonly size?: Pair;
  /** The data's, which are taken for the file's if it has as many. */
  readonly classes?: readonly string[];
}

export interface ImportedWeights extends Weights {
  readonly model: string;
  readonly imported: {
    /** A sentence on what the file is, and on what was assumed. */
    readonly account: string;
    /** A warning, where the script subtracted a mean image, for a user who gives none. */
    readonly withoutMeanImage?: string;
  };
}

const GLUON_EPSILON = 1e-5;
const NO_MEAN_IMAGE = "ChainerMN's models are trained with a mean image. Without it, ImageNet's mean colour is used.";

/** The end of a message that asks for the right model. */
export function adviceOn(fitting: Model | undefined): Text {
  return fitting
    ? say`It fits ${fitting.name}: use ${option('model', fitting.name)}.`
    : say`${NAME_THE_MODEL} The built-in models of Gluon, ChainerMN and Food-101 take such files.`;
}

export function requireMatch(file: ForeignFile, model: Model, options: ImportOptions): Match {
  const { size = [model.size, model.size] } = options;
  const { source, tensors } = file;
  const match = matchModel(file, model, size);
  if (match?.faults.length === 0) return match;
  const lookalike = match?.naming.lookalike;
  const telltale = lookalike && [...tensors.keys()].find((key) => lookalike.tensor.test(key));
  if (telltale) throw new UserError('invalid-weights', `${source} has ${telltale}, so it is ${lookalike.description}.`);
  const reason = match?.faults.join('; ') ?? `it has other tensors: ${listSome([...tensors.keys()], 2) || 'none'}`;
  const fitting = modelThatFits(file);
  const fix =
    fitting === model ? say`Use the size that it was made for, ${option('size', model.size)}.` : adviceOn(fitting);
  throw new UserError('invalid-weights', say`${source} does not fit ${model.name} (${reason}). ${fix}`);
}

/** Those that `find` has, given the file's name for a weight, under Tandem's names and with its files' shapes. */
export function renameTensors(
  { network, naming, keyOf }: Match,
  find: (key: string) => StoredTensor | undefined,
): Map<string, StoredTensor> {
  return new Map(
    network.tensors.flatMap(({ name, shape }) => {
      const foreign = naming.tensors.get(name);
      const found = foreign && find(keyOf(foreign.name));
      return found ? [[name, { shape: fileShape(shape), values: found.values }]] : [];
    }),
  );
}

export function weightsOf(file: ForeignFile, model: Model, match: Match, options: ImportOptions): ImportedWeights {
  const { naming, network, keyOf } = match;
  const tensors = renameTensors(match, (key) => file.tensors.get(key));
  // MXNet's symbolic mode trains a shift that Gluon keeps at 0. Moving the mean by as much gives the same outputs.
  for (const [norm, name] of naming.shifts ?? []) {
    const shift = file.tensors.get(keyOf(name))?.values;
    const [mean, variance] = [tensors.get(`${norm}.running_mean`)!, tensors.get(`${norm}.running_var`)!.values];
    const values = mean.values.map((value, i) => value - (shift?.[i] ?? 0) * Math.sqrt(variance[i]! + GLUON_EPSILON));
    tensors.set(`${norm}.running_mean`, { ...mean, values });
  }
  const { writer, script, isBackbone } = naming;
  const { classes, words } = assumeClasses(network.classes, options.classes);
  const kind = `${writer}'s ${isBackbone ? 'backbone' : file.snapshot ? 'trainer snapshot' : 'weights'}`;
  const assumed = `${isBackbone ? '' : `${words}, and `}the ${script} recipe's preprocessing`;
  return {
    source: file.source,
    tensors,
    model: model.name,
    ...(isBackbone ? { isBackbone } : { classes }),
    preprocessing: { ...scriptPreprocessing(script, model.name), size: network.size },
    imported: {
      account: `${file.source} holds ${kind} for ${model.name}. Assuming ${assumed}.`,
      ...(script === 'chainermn' && { withoutMeanImage: NO_MEAN_IMAGE }),
    },
  };
}

/** A missing, extra or misshapen tensor is named as the file names it. */
export function importWeights(file: ForeignFile, model: Model, options: ImportOptions = {}): ImportedWeights {
  return weightsOf(file, model, requireMatch(file, model, options), options);
}
