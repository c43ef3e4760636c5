// Lays a foreign file's tensors against a model's.

import type { Pair } from '../../graph/shape.ts';
import type { Model } from '../../models/model.ts';
import { buildNetwork, headTensors, type Network } from '../../models/network.ts';
import { MODELS } from '../../models/registry.ts';
import { classCountOf } from '../classes.ts';
import { tensorFaults } from '../faults.ts';
import { chainerNamings } from './chainer.ts';
import type { ForeignFile } from './file.ts';
import { gluonNamings } from './gluon.ts';
import type { Naming } from './naming.ts';

export interface Match {
  readonly network: Network;
  readonly naming: Naming;
  /** From a name in `naming`, to the file's own. */
  keyOf(name: string): string;
  /** Empty if the file fits. */
  readonly faults: readonly string[];
}

interface Guess {
  readonly index: number;
  readonly prefix: string;
  readonly headNames: readonly string[];
  readonly found: number;
  readonly isWhole: boolean;
}

const NAMINGS: Partial<Record<Model['origin'], (model: Model, network: Network) => Naming[]>> = {
  Gluon: gluonNamings,
  ChainerMN: chainerNamings,
  'Food-101': chainerNamings,
};

/** How a symbolic checkpoint marks learned tensors and running statistics. */
const MARK = /^(arg|aux):/;
const MOST_PREFIXES = 64;

/** What may stand before every name, such as `resnetv10_` or `predictor/`: whatever does before the first or the last. */
function prefixesOf(names: readonly string[], keys: readonly string[]): string[] {
  const found = [names.at(-1)!, names[0]!].flatMap((name) =>
    keys.filter((key) => key.endsWith(name)).map((key) => key.slice(0, -name.length)),
  );
  return [...new Set(['', ...found])].sort((a, b) => a.length - b.length).slice(0, MOST_PREFIXES);
}

function unmarkedKeys({ tensors }: ForeignFile): Map<string, string> {
  return new Map([...tensors.keys()].map((key) => [key.replace(MARK, ''), key]));
}

/** By names alone: the naming, with its place among the model's, and the prefix that find the most tensors. */
function bestGuess(keys: ReadonlyMap<string, string>, model: Model, size: Pair): Guess | undefined {
  const namingsOf = NAMINGS[model.origin];
  if (!namingsOf) return undefined;
  const draft = buildNetwork(model, size, { classes: 1, dropout: 0 });
  const guesses = namingsOf(model, draft).flatMap((naming, index) => {
    const names = [...naming.tensors.values()].map(({ name }) => name);
    const headNames = headTensors(draft).flatMap(({ name }) => naming.tensors.get(name)?.name ?? []);
    return prefixesOf(names, [...keys.keys()]).map((prefix) => {
      const found = names.filter((name) => keys.has(prefix + name)).length;
      return { index, prefix, headNames, found, isWhole: found === names.length };
    });
  });
  return guesses.filter(({ found }) => found > 0).sort((a, b) => b.found - a.found)[0];
}

/** Undefined if the file has none of the model's names. The class count is that of the file's head. */
export function matchModel(file: ForeignFile, model: Model, size: Pair): Match | undefined {
  const keys = unmarkedKeys(file);
  const guess = bestGuess(keys, model, size);
  if (!guess) return undefined;
  const { index, prefix, headNames } = guess;
  const keyOf = (name: string): string => keys.get(prefix + name) ?? prefix + name;
  const classes = headNames.map((name) => classCountOf(file, keyOf(name))).find(Boolean) ?? 1;
  const network = buildNetwork(model, size, { classes, dropout: 0 });
  const naming = NAMINGS[model.origin]!(model, network)[index]!;
  const wanted = [...naming.tensors.values()].map(({ name, shape }) => ({ name: keyOf(name), shape }));
  const isSpare = (key: string): boolean => {
    const name = key.replace(MARK, '');
    return name.startsWith(prefix) && naming.isSpare(name.slice(prefix.length));
  };
  return { network, naming, keyOf, faults: tensorFaults(file.tensors, wanted, isSpare) };
}

/** At its usual size. No two models have the same names and shapes. */
export function modelThatFits(file: ForeignFile): Model | undefined {
  const keys = unmarkedKeys(file);
  return MODELS.find((model) => {
    const size: Pair = [model.size, model.size];
    return bestGuess(keys, model, size)?.isWhole && matchModel(file, model, size)?.faults.length === 0;
  });
}
