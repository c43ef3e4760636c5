import type { Preprocessing } from '../augment/transform.ts';
import type { Tensors } from '../backends/backend.ts';
import { type Pair, type Shape, sameShape, sizeOf } from '../graph/shape.ts';
import type { Model } from '../models/model.ts';
import { buildNetwork, headTensors } from '../models/network.ts';
import { resampledPositions } from '../models/positions.ts';
import { findModel, hasSameLayers, heldModel } from '../models/registry.ts';
import { UserError } from '../util/errors.ts';
import type { Text } from '../util/wording.ts';
import { option, say } from '../util/wording.ts';
import { tensorFaults } from './faults.ts';
import { fileShape, toDeviceLayout } from './layout.ts';
import type { StoredTensor } from './safetensors.ts';

/** Tensors in PyTorch's layouts, with whatever their source says about them. */
export interface Weights {
  /** The file or hub repository, for messages. */
  readonly source: string;
  readonly tensors: ReadonlyMap<string, StoredTensor>;
  readonly model?: string;
  readonly isOwnModel?: boolean;
  readonly classes?: readonly string[];
  readonly preprocessing?: Preprocessing;
  /** What they were trained to have subtracted, in place of the preprocessing's `mean`. */
  readonly meanImage?: StoredTensor;
  /** They have no head. It starts fresh, with any other layer after the global pool that they lack. */
  readonly isBackbone?: boolean;
}

export const NAME_THE_MODEL: Text = {
  usually: say`Name its model with ${option('model')}.`,
  page: 'Choose its model under Set up.',
};

type Wanted = readonly { readonly name: string; readonly shape: Shape; readonly grid?: Pair }[];

/** PyTorch's count of batches, torchvision's auxiliary head for Inception v3, and a run's optimizer state and features. */
const NOT_A_WEIGHT = /\.num_batches_tracked$|^AuxLogits\.|^(optimizer|probe)\//;

/** Weights of the model that `model` begins with, without their head. Any others are left as they are. */
export function asBackbone(weights: Weights, model: Model): Weights {
  if (!model.variant || weights.model !== model.variant.backbone) return weights;
  const donor = findModel(weights.model);
  const head = headTensors(buildNetwork(donor, [donor.size, donor.size], { classes: 1, dropout: 0 }));
  const tensors = new Map([...weights.tensors].filter(([name]) => !head.some((tensor) => tensor.name === name)));
  return { ...weights, tensors, model: model.name, isBackbone: true };
}

/** The grid that has so many places, for images of the weights' own size if they tell it, and else a square one. */
function gridOf(places: number, sizes: readonly Pair[]): Pair | undefined {
  const grids = [...sizes, [1, 1] as const].map(([height, width]): Pair => {
    const rows = Math.round(Math.sqrt((places * height) / width));
    return [rows, Math.round((rows * width) / height)];
  });
  return grids.find((grid) => places > 0 && sizeOf(grid) === places);
}

/** With each position embedding resampled to its wanted grid. One that cannot be is left for its shape to be named. */
function withWantedGrids({ tensors, preprocessing }: Weights, wanted: Wanted): Weights['tensors'] {
  const fitted = new Map(tensors);
  for (const { name, shape, grid } of wanted) {
    const stored = tensors.get(name);
    if (!grid || !stored || !sameShape(stored.shape.toSpliced(1, 1), shape.toSpliced(1, 1))) continue;
    const places = stored.shape[1]! - shape[1]! + sizeOf(grid);
    const from = gridOf(places, preprocessing ? [preprocessing.size] : places === sizeOf(grid) ? [grid] : []);
    if (from) fitted.set(name, { shape, values: resampledPositions(stored.values, shape[2]!, from, grid) });
  }
  return fitted;
}

/** The wanted tensors, but for those in `except`, laid out for the device. A missing, extra or misshapen one is named. */
export function fitWeights(weights: Weights, model: Model, wanted: Wanted, except: Wanted = []): Tensors {
  const { source } = weights;
  if (weights.isOwnModel && model.origin !== 'own') heldModel(weights.model!, weights);
  if (weights.model !== undefined && !hasSameLayers(weights.model, model)) {
    throw new UserError(
      'invalid-weights',
      say`${source} holds a ${weights.model}, not a ${model.name}. Use ${option('model', weights.model)}.`,
    );
  }
  const tensors = withWantedGrids(weights, wanted);
  const skipped = new Set(except.map(({ name }) => name));
  const taken = wanted.filter(({ name }) => !skipped.has(name));
  const inFile = taken.map(({ name, shape }) => ({ name, shape: fileShape(shape) }));
  const report = tensorFaults(tensors, inFile, (name) => skipped.has(name) || NOT_A_WEIGHT.test(name));
  if (report.length > 0) {
    // A fully connected layer over a whole map is as large as the image makes it.
    const isResized = weights.model !== undefined && report[0]!.startsWith('misshapen');
    const size = weights.preprocessing?.size ?? model.size;
    const fix = isResized ? say`Use the size that it was made for, such as ${option('size', size)}.` : NAME_THE_MODEL;
    throw new UserError('invalid-weights', say`${source} does not fit ${model.name} (${report.join('; ')}). ${fix}`);
  }
  return Object.fromEntries(taken.map(({ name }) => [name, toDeviceLayout(tensors.get(name)!).values]));
}
