import type { Preprocessing } from '../augment/transform.ts';
import type { Tensors } from '../backends/backend.ts';
import { listSome, UserError } from '../errors.ts';
import { formatShape, type Shape, sameShape } from '../graph/shape.ts';
import type { Model } from '../models/network.ts';
import { fileShape, toDeviceLayout } from './layout.ts';
import type { StoredTensor } from './safetensors.ts';

/** Tensors in PyTorch's layouts, with whatever their source says about them. */
export interface Weights {
  /** The file or hub repository, for messages. */
  readonly source: string;
  readonly tensors: ReadonlyMap<string, StoredTensor>;
  readonly model?: string;
  readonly classes?: readonly string[];
  readonly preprocessing?: Preprocessing;
}

type Wanted = readonly { readonly name: string; readonly shape: Shape }[];

/** PyTorch's count of batches, and a run's optimizer state. */
const NOT_A_WEIGHT = /\.num_batches_tracked$|^optimizer\//;

/** The wanted tensors, but for those in `except`, laid out for the device. A missing, extra or misshapen one is named. */
export function fitWeights(weights: Weights, model: Model, wanted: Wanted, except: Wanted = []): Tensors {
  const { source, tensors } = weights;
  if (weights.model !== undefined && weights.model !== model.name) {
    throw new UserError(`${source} holds a ${weights.model}, not a ${model.name}. Use --model ${weights.model}.`);
  }
  const names = new Set(wanted.map(({ name }) => name));
  const taken = wanted.filter(({ name }) => !except.some((skipped) => skipped.name === name));
  const faults = {
    missing: taken.map(({ name }) => name).filter((name) => !tensors.has(name)),
    extra: [...tensors.keys()].filter((name) => !names.has(name) && !NOT_A_WEIGHT.test(name)),
    misshapen: taken.flatMap(({ name, shape }) => {
      const found = tensors.get(name)?.shape;
      const expected = fileShape(shape);
      return found && !sameShape(found, expected)
        ? [`${name} is ${formatShape(found)}, not ${formatShape(expected)}`]
        : [];
    }),
  };
  const report = Object.entries(faults).flatMap(([kind, items]) =>
    items.length > 0 ? [`${kind}: ${listSome(items, 3)}`] : [],
  );
  if (report.length > 0) {
    throw new UserError(`${source} does not fit ${model.name} (${report.join('; ')}). Name its model with --model.`);
  }
  return Object.fromEntries(taken.map(({ name }) => [name, toDeviceLayout(tensors.get(name)!).values]));
}
