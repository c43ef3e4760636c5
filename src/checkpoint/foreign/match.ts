// Lays a foreign file's tensors against a model's.

import type { Pair } from '../../graph/shape.ts';
import type { Model } from '../../models/model.ts';
import { buildNetwork, headTensors, type Network } from '../../models/network.ts';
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

const NAMINGS: Partial<Record<Model['origin'], (model: Model, network: Network) => Naming[]>> = {
  Gluon: gluonNamings,
  ChainerMN: chainerNamings,
  'Food-101': chainerNamings,
};

/** How a symbolic checkpoint marks learned tensors and running statistics. */
const MARK = /^(arg|aux):/;
const MOST_PREFIXES = 64;

/** What may stand before every name, such as `resnetv10_` or `predictor/`: whatever does before the first or the last. */
function prefixesOf(naming: Naming, keys: readonly string[]): string[] {
  const names = [...naming.tensors.values()].map(({ name }) => name);
  const found = [names.at(-1)!, names[0]!].flatMap((name) =>
    keys.filter((key) => key.endsWith(name)).map((key) => key.slice(0, -name.length)),
  );
  return [...new Set(['', ...found])].sort((a, b) => a.length - b.length).slice(0, MOST_PREFIXES);
}

/** With the naming and the prefix that find the most tensors. Undefined if none finds any. */
export function matchModel({ tensors }: ForeignFile, model: Model, size: Pair): Match | undefined {
  const namingsOf = NAMINGS[model.origin];
  if (!namingsOf) return undefined;
  const keys = new Map([...tensors.keys()].map((key) => [key.replace(MARK, ''), key]));
  const build = (classes: number): Network => buildNetwork(model, size, { classes, dropout: 0 });

  const draft = build(1);
  const [best] = namingsOf(model, draft)
    .flatMap((naming, index) =>
      prefixesOf(naming, [...keys.keys()]).map((prefix) => {
        const found = [...naming.tensors.values()].filter(({ name }) => keys.has(prefix + name)).length;
        return { naming, index, prefix, found };
      }),
    )
    .sort((a, b) => b.found - a.found);
  if (!best?.found) return undefined;

  const { prefix } = best;
  const keyOf = (name: string): string => keys.get(prefix + name) ?? prefix + name;
  const [classes] = headTensors(draft).flatMap(({ name }) => {
    const foreign = best.naming.tensors.get(name);
    return (foreign && tensors.get(keyOf(foreign.name))?.shape[0]) || [];
  });
  const network = build(classes ?? 1);
  const naming = namingsOf(model, network)[best.index]!;
  const wanted = [...naming.tensors.values()].map(({ name, shape }) => ({ name: keyOf(name), shape }));
  const isSpare = (key: string): boolean => {
    const name = key.replace(MARK, '');
    return name.startsWith(prefix) && naming.isSpare(name.slice(prefix.length));
  };
  return { network, naming, keyOf, faults: tensorFaults(tensors, wanted, isSpare) };
}
