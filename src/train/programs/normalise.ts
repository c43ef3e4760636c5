// From uint8 images to the network's input, on the device.

import type { Preprocessing } from '../../augment/transform.ts';
import type { Tensors } from '../../backends/backend.ts';
import { MEAN_IMAGE, sidesOf } from '../../checkpoint/mean-image.ts';
import type { StoredTensor } from '../../checkpoint/safetensors.ts';
import type { ProgramBuilder } from '../../graph/builder.ts';
import { add, multiply, subtract } from '../../graph/expression.ts';
import type { Value } from '../../graph/program.ts';
import { mapAxes, type Pair, sameShape } from '../../graph/shape.ts';
import type { Settings } from '../../settings/settings.ts';
import { UserError } from '../../util/errors.ts';
import { option, say } from '../../util/wording.ts';

export type Normalisation = Pick<Preprocessing, 'mean' | 'std' | 'resize'> & Pick<Settings, 'meanImage'>;

/** The part of the mean image that each image was cut from. `places` is a batch's. */
function meanWindows(builder: ProgramBuilder, pixels: Value, [meanHeight, meanWidth]: Pair): Value {
  const { batch, height, width } = mapAxes(pixels.shape);
  const places = builder.input('places', [batch, height + width]);
  const rows = builder.reshape(builder.slice(places, 0, height), [batch, height, 1]);
  const columns = builder.reshape(builder.slice(places, height, width), [batch, 1, width]);
  const planes = builder.reshape(builder.state(MEAN_IMAGE, [3, meanHeight, meanWidth]), [3, meanHeight * meanWidth]);
  return builder.lookup(builder.transpose(planes, [1, 0]), builder.map(add(multiply(rows, meanWidth), columns)));
}

export function normalise(builder: ProgramBuilder, pixels: Value, spec: Normalisation): Value {
  const { mean, std, meanImage, resize } = spec;
  const scale = builder.constant(std.map((deviation) => 1 / (255 * deviation)));
  if (meanImage) return builder.map(multiply(subtract(pixels, meanWindows(builder, pixels, resize!)), scale));
  const shift = builder.constant(std.map((deviation, channel) => -mean[channel]! / deviation));
  return builder.map(add(multiply(pixels, scale), shift));
}

/** What `normalise` needs in the state. `image` is the one that the settings name. */
export function normalisationState({ meanImage, resize }: Normalisation, image?: StoredTensor): Tensors {
  if (!meanImage) return {};
  if (!image) throw new UserError('invalid-option', `The mean image ${meanImage} is missing. Give it again.`);
  const sides = sidesOf(image);
  if (resize && sameShape(resize, sides)) return { [MEAN_IMAGE]: image.values };
  throw new UserError('invalid-option', [
    `The mean image of ${meanImage} is ${sides.join('×')}, but images are resized to ${resize?.join('×')}. `,
    say`Give ${option('resize', sides)}, or make a mean image of that size with "tandem mean".`,
  ]);
}
