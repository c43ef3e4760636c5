// Which classes a run has that starts from trained weights, and whether it keeps their head.

import type { Tensors } from '../../backends/backend.ts';
import { classCountOf } from '../../checkpoint/classes.ts';
import { toDeviceLayout, toFileLayout } from '../../checkpoint/layout.ts';
import type { OpenedWeights } from '../../checkpoint/open.ts';
import type { Weights } from '../../checkpoint/weights.ts';
import type { Dataset } from '../../data/dataset.ts';
import { IMAGENET_CLASSES } from '../../data/labels/imagenet.ts';
import { areNumbers, numberedClasses } from '../../data/labels/labels.ts';
import { beginsWith, withClasses } from '../../data/matching.ts';
import { type Pair, sameShape } from '../../graph/shape.ts';
import type { Model } from '../../models/model.ts';
import { buildNetwork, headTensors, type Network } from '../../models/network.ts';
import type { Settings } from '../../settings/settings.ts';

/** How many classes the weights' head has, going by its shape. Undefined if they have no head. */
export function headSize(weights: Weights, model: Model, size: Pair): number | undefined {
  const [head] = headTensors(buildNetwork(model, size, { classes: 1, dropout: 0 }));
  return classCountOf(weights, head!.name);
}

/** Whether the weights have each of the model's tensors but for its head's. */
export function lacksHeadAlone({ tensors }: Weights, model: Model, size: Pair): boolean {
  const network = buildNetwork(model, size, { classes: 1, dropout: 0 });
  const head = new Set(headTensors(network).map(({ name }) => name));
  return network.tensors.every(({ name }) => tensors.has(name) !== head.has(name));
}

/** The scripts' heads have 1000 classes whatever the data. Going on keeps them all, and the data's are the first. */
export function withSpareClasses(weights: OpenedWeights, { classes }: Dataset): Weights {
  const count = weights.classes?.length ?? 0;
  if (!weights.imported || areNumbers(classes) || count <= classes.length) return weights;
  return { ...weights, classes: [...classes, ...numberedClasses(count).slice(classes.length)] };
}

/**
 * Merely numbered data is taken to have the classes of the weights: with `init`, which goes on training a model, if they
 * are enough for its labels, and with `pretrained` if they are just as many.
 */
export function withClassesOf(
  weights: Weights | undefined,
  dataset: Dataset,
  settings: Settings,
  model: Model,
): Dataset {
  if (!weights || weights.isBackbone || !(dataset.hasNumbers || (settings.init && dataset.hasList))) return dataset;
  const count = headSize(weights, model, settings.size) ?? 0;
  const assumed =
    areNumbers(dataset.classes) || !dataset.hasNumbers ? numberedClasses(count) : IMAGENET_CLASSES.slice(0, count);
  return settings.init || count === dataset.classes.length ? withClasses(dataset, weights.classes ?? assumed) : dataset;
}

/** Whether the weights' head was trained for these very classes. A file without names can only be judged by its shape. */
export function headFits(weights: Weights, network: Network, { classes, hasNumbers }: Dataset): boolean {
  const goesByNumber = hasNumbers && areNumbers(weights.classes ?? []);
  if (weights.classes && !goesByNumber)
    return weights.classes.length === classes.length && beginsWith(weights.classes, classes);
  return headTensors(network).every(({ name }) => weights.tensors.get(name)?.shape[0] === classes.length);
}

/** For each of `classes`, its row in the weights' head. A name that the weights lack, or have twice, has none. */
export function rowsByName({ classes: known = [] }: Weights, classes: readonly string[]): (number | undefined)[] {
  const rows = new Map<string, number | undefined>();
  for (const [row, name] of known.entries()) rows.set(name.normalize(), rows.has(name.normalize()) ? undefined : row);
  return classes.map((name) => rows.get(name.normalize()));
}

/** The tensors of a new head in `state`, with the rows of the classes that the weights were trained for. */
export function withKeptRows(state: Tensors, network: Network, weights: Weights, classes: readonly string[]): Tensors {
  const rows = rowsByName(weights, classes);
  const kept = headTensors(network).flatMap(({ name, shape }) => {
    const trained = weights.tensors.get(name);
    const head = toFileLayout({ shape, values: state[name]!.slice() });
    if (!trained || !sameShape(trained.shape, head.shape.with(0, weights.classes?.length ?? 0))) return [];
    const width = head.values.length / classes.length;
    for (const [label, row] of rows.entries())
      if (row !== undefined) head.values.set(trained.values.subarray(row * width, (row + 1) * width), label * width);
    return [[name, toDeviceLayout(head).values] as const];
  });
  return Object.fromEntries(kept);
}
