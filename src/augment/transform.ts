// From a decoded image to what the network sees of it.

import type { Pair } from '../graph/shape.ts';
import { hash, Random } from '../util/random.ts';
import { type AutoAugmentOptions, drawChoices, OPERATIONS } from './auto-augment.ts';
import { type CanvasOptions, drawCanvas, drawGrey, randomCanvas } from './canvas.ts';
import { distortColours, jitterColours } from './colour.ts';
import { type CropOptions, centreView, type Framing, randomView } from './crops.ts';
import { type ErasingOptions, erase } from './erasing.ts';
import { FILTERS, type Filter, type Interpolation } from './filters.ts';
import {
  type Box,
  type ChannelSpread,
  type Dimensions,
  type Needed,
  type Picture,
  REDUCTIONS,
  reducedBy,
  wholeOf,
} from './picture.ts';
import { type Rendering, rendered } from './rendering.ts';
import { resample, resamplePadded, type View } from './resample.ts';
import type { Span } from './taps.ts';

interface Augmentation extends CropOptions, CanvasOptions, AutoAugmentOptions, ErasingOptions {
  /** One is drawn for each image. Null means evaluation's. */
  readonly trainInterpolation: readonly Interpolation[] | null;
  /** The most by which brightness, contrast and saturation change, as a share. */
  readonly colorJitter: number;
  /** The chance of SSD's distortion. */
  readonly colorDistortion: number;
}

interface Resizing extends Framing, Partial<Rendering> {
  readonly interpolation: Interpolation;
  readonly reducedDecode?: boolean;
}

/** How images are prepared for a set of weights. It travels with them. */
export interface Preprocessing extends Required<Resizing>, ChannelSpread {}

interface TrainingTransform extends Resizing, ChannelSpread {
  readonly augmentation: Augmentation;
}

export type Transform = TrainingTransform | (Resizing & { readonly augmentation?: undefined });

/** A view, and the size of the image or canvas that it was cut from. */
interface Cut extends View, Dimensions {}

/** The whole image at this size. */
export function squashedTo(size: Pair): Transform {
  return { size, cropFraction: 1, cropMode: 'squash', interpolation: 'bilinear' };
}

function filterOf({ resizer = 'pillow', interpolation }: Transform, chosen = interpolation): Filter {
  return FILTERS[resizer][chosen];
}

const MOST_SIDE_ON_CANVAS = 2048;

/** A canvas grows with the square of an image's longer side, and the network would see none of that detail. */
function shrunkForCanvas(picture: Picture, size: Pair): Picture {
  const scale = Math.max(MOST_SIDE_ON_CANVAS, 2 * Math.max(...size)) / Math.max(picture.width, picture.height);
  if (scale >= 1) return picture;
  return transformed(picture, squashedTo([Math.ceil(picture.height * scale), Math.ceil(picture.width * scale)]));
}

function usesCanvas({ rotation, zoomOut }: Augmentation): boolean {
  return rotation > 0 || zoomOut > 1;
}

function boxOf({ rows, columns }: View): Box {
  return { top: rows.start, left: columns.start, height: rows.length, width: columns.length };
}

function drawInterpolation({ augmentation, interpolation }: TrainingTransform, random: Random): Interpolation {
  const choices = augmentation.trainInterpolation;
  return choices?.[random.below(choices.length)] ?? interpolation;
}

function autoAugment(picture: Picture, transform: TrainingTransform, random: Random): void {
  const options = transform.augmentation;
  // timm fills with the mean colour, and torchvision with black.
  const fill = Uint8ClampedArray.from(transform.mean, (mean) => (options.autoAugment === 'rand' ? 255 * mean : 0));
  for (const [name, amount] of drawChoices(picture, options, random)) {
    OPERATIONS[name](picture, amount, { interpolation: drawInterpolation(transform, random), fill });
  }
}

function augment(original: Picture, transform: TrainingTransform, key: number, target: Uint8Array): Cut {
  const options = transform.augmentation;
  // Each stage has its own stream, so that turning one on leaves the others' choices as they were.
  const streamOf = (stage: string): Random => new Random(hash(stage, key));

  let picture = usesCanvas(options) ? shrunkForCanvas(original, transform.size) : original;
  const distortion = streamOf('distortion');
  if (distortion.uniform() < options.colorDistortion) {
    picture = { ...picture, data: new Uint8Array(picture.data) };
    distortColours(picture.data, distortion);
  }

  const canvas = randomCanvas(picture, options, streamOf('canvas'));
  const { width, height } = canvas ?? picture;
  const view = randomView({ width, height }, transform, options, new Random(key));
  const filter = filterOf(transform, drawInterpolation(transform, streamOf('interpolation')));
  const { rows, columns, flip } = view;
  const [source, part] = canvas
    ? [
        drawCanvas(picture, canvas, boxOf(view)),
        { rows: { ...rows, start: 0 }, columns: { ...columns, start: 0 }, flip },
      ]
    : [picture, view];
  if (options.trainCrop === 'padded')
    resamplePadded(source, part, filter, canvas?.grey ?? drawGrey(options, streamOf('border')), target);
  else resample(source, part, filter, target);

  const result = { width: columns.kept, height: rows.kept, data: target };
  if (options.autoAugment) autoAugment(result, transform, streamOf('auto'));
  if (options.colorJitter > 0) jitterColours(target, options.colorJitter, streamOf('jitter'));
  if (options.erasing > 0) erase(result, options, transform, streamOf('erasing'));
  return { ...view, width, height };
}

/** Writes what the network sees of an image into `target`. `key` decides every random choice. */
export function applyTransform(decoded: Picture, transform: Transform, key: number, target: Uint8Array): Cut {
  const picture = rendered(decoded, transform);
  if (transform.augmentation) return augment(picture, transform, key, target);
  const view = centreView(picture, transform);
  resample(picture, view, filterOf(transform), target);
  return { ...view, width: picture.width, height: picture.height };
}

/** The same, as a new image. */
export function transformed(picture: Picture, transform: Transform, key = 0): Picture {
  const [height, width] = transform.size;
  const data = new Uint8Array(height * width * 3);
  applyTransform(picture, transform, key, data);
  return { width, height, data };
}

/** With so many decoded pixels to each of the result's, its filter hides how they were averaged. */
const LEAST_OVERSAMPLING = 2;

function viewOf(picture: Dimensions, transform: Transform, key: number): View {
  const options = transform.augmentation;
  return options ? randomView(picture, transform, options, new Random(key)) : centreView(picture, transform);
}

function reductionFor(picture: Dimensions, transform: Transform, key: number): Needed['reduction'] {
  // These filters do not antialias, and a model has learnt their aliasing.
  if (!transform.reducedDecode || transform.resizer === 'opencv' || transform.interpolation === 'nearest') return 1;
  const { rows, columns } = viewOf(picture, transform, key);
  const step = Math.min(rows.length / rows.scaled, columns.length / columns.scaled);
  return REDUCTIONS.findLast((reduction) => reduction * LEAST_OVERSAMPLING <= step) ?? 1;
}

/** `applyTransform`'s result depends on no pixel outside this box, so a decoder may skip the rest. */
export function neededBox(picture: Dimensions, transform: Transform, key: number): Needed {
  const reduction = reductionFor(picture, transform, key);
  const [options, reduced] = [transform.augmentation, reducedBy(picture, reduction)];
  return {
    ...(!options || usesCanvas(options) ? wholeOf(reduced) : boxOf(viewOf(reduced, transform, key))),
    reduction,
  };
}

/**
 * For each row of a cut and then each column, the one that it lies on in the whole image squashed to `resize`.
 * A border takes the nearest.
 */
export function placesOf({ rows, columns, flip, width, height }: Cut, resize: Pair): Float32Array {
  const along = ({ start, length, scaled, offset, kept }: Span, scale: number): number[] =>
    Array.from({ length: kept }, (_, at) => {
      const inside = Math.max(0, Math.min(scaled - 1, offset + at));
      return Math.floor((start + ((inside + 0.5) * length) / scaled) * scale);
    });
  const across = along(columns, resize[1] / width);
  return Float32Array.from([...along(rows, resize[0] / height), ...(flip ? across.reverse() : across)]);
}
