// Chooses which part of an image the network sees. Unless they say otherwise, the rules are torchvision's and timm's.

import type { Pair } from '../graph/shape.ts';
import type { Random } from '../util/random.ts';
import type { Resizer } from './filters.ts';
import type { Dimensions } from './picture.ts';
import type { View } from './resample.ts';
import type { Span } from './taps.ts';

export const CROP_MODES = ['center', 'squash'] as const;
export const TRAIN_CROPS = ['resized', 'fitted', 'window', 'padded'] as const;

/** Evaluation resizes an image and cuts a window of `size` from its centre. */
export interface Framing {
  readonly size: Pair;
  /** The share of the resized image that the window keeps. */
  readonly cropFraction: number;
  /** What the image is resized to, in place of `size / cropFraction`. */
  readonly resize?: Pair | null;
  /** `center`, the default, covers that size and keeps the image's shape. `squash` gives exactly that size. */
  readonly cropMode?: (typeof CROP_MODES)[number];
  /** Pillow by default. */
  readonly resizer?: Resizer;
}

export interface CropOptions {
  readonly trainCrop: (typeof TRAIN_CROPS)[number];
  /** How far beyond the resized image a `padded` window may reach. */
  readonly cropPadding: number;
  /** The chance of a crop, rather than the whole image. */
  readonly cropChance: number;
  /** The least and greatest share of the image's area. */
  readonly cropArea: Pair;
  /** The least and greatest width over height. */
  readonly cropAspect: Pair;
  /** The chance of a mirror image. */
  readonly flip: number;
}

type Crop = Omit<View, 'flip'>;

/** Where a crop starts along an axis that it leaves `margin` pixels of. */
type Place = (margin: number) => number;

/** Python's `round`, which decides where a centre crop falls when the margin is odd. */
function roundHalfToEven(x: number): number {
  return x % 1 === 0.5 ? 2 * Math.round(x / 2) : Math.round(x);
}

function anywhere(random: Random): Place {
  return (margin) => random.below(margin + 1);
}

/** What evaluation resizes an image to, or to cover. */
export function resizedSides({ size, cropFraction, resize }: Framing): Pair {
  return resize ?? [Math.floor(size[0] / cropFraction), Math.floor(size[1] / cropFraction)];
}

function windowOf({ width, height }: Dimensions, framing: Framing, place: Place): Crop {
  const { size, cropMode } = framing;
  const [leastHeight, leastWidth] = resizedSides(framing);
  // timm rounds the longer side down for a square input, and to the nearest otherwise.
  const round = size[0] === size[1] ? Math.floor : roundHalfToEven;
  const span = (length: number, least: number, inProportion: number, kept: number): Span => {
    const scaled = cropMode === 'squash' ? least : Math.max(least, round(inProportion));
    return { start: 0, length, scaled, offset: place(scaled - kept), kept };
  };
  return {
    rows: span(height, leastHeight, (leastWidth * height) / width, size[0]),
    columns: span(width, leastWidth, (leastHeight * width) / height, size[1]),
  };
}

/** A box of these sides, resized to `size`. */
function boxOf({ width, height }: Dimensions, sides: Pair, size: Pair, place: Place): Crop {
  const span = (whole: number, axis: 0 | 1): Span => {
    const length = Math.max(1, Math.min(whole, sides[axis]));
    return { start: place(whole - length), length, scaled: size[axis], offset: 0, kept: size[axis] };
  };
  return { rows: span(height, 0), columns: span(width, 1) };
}

/** Of a box with a share of the image's area, and a width over height, in these ranges. It may not fit. */
export function drawSides({ width, height }: Dimensions, shares: Pair, aspects: Pair, random: Random): Pair {
  const area = width * height * random.uniform(...shares);
  const aspect = Math.exp(random.uniform(Math.log(aspects[0]), Math.log(aspects[1])));
  return [Math.round(Math.sqrt(area / aspect)), Math.round(Math.sqrt(area * aspect))];
}

type Cropper = (picture: Dimensions, framing: Framing, options: CropOptions, random: Random) => Crop;

const CROP_TRIES = 10;

const CROPPERS: Record<CropOptions['trainCrop'], Cropper> = {
  resized(picture, { size }, { cropArea, cropAspect }, random) {
    const { width, height } = picture;
    for (let tries = 0; tries < CROP_TRIES; tries++) {
      const [cropHeight, cropWidth] = drawSides(picture, cropArea, cropAspect, random);
      if (cropWidth >= 1 && cropWidth <= width && cropHeight >= 1 && cropHeight <= height) {
        return boxOf(picture, [cropHeight, cropWidth], size, anywhere(random));
      }
    }
    // The largest central crop whose shape is allowed.
    const sides = [Math.round(width / cropAspect[0]), Math.round(height * cropAspect[1])] as const;
    return boxOf(picture, sides, size, (margin) => margin >> 1);
  },

  // Paddle's: the shape comes first, and then an area at which that shape fits.
  fitted(picture, { size }, { cropArea, cropAspect }, random) {
    const { width, height } = picture;
    const aspect = random.uniform(...cropAspect);
    const most = Math.min(width / (height * aspect), (height * aspect) / width);
    const area = width * height * random.uniform(Math.min(cropArea[0], most), Math.min(cropArea[1], most));
    const sides = [Math.floor(Math.sqrt(area / aspect)), Math.floor(Math.sqrt(area * aspect))] as const;
    return boxOf(picture, sides, size, anywhere(random));
  },

  window: (picture, framing, _, random) => windowOf(picture, framing, anywhere(random)),
  padded: (picture, framing, { cropPadding }, random) =>
    windowOf(picture, framing, (margin) => random.below(margin + 2 * cropPadding + 1) - cropPadding),
};

export function centreView(picture: Dimensions, framing: Framing): View {
  // MXNet, which resizes with OpenCV, splits an odd margin otherwise than torchvision.
  const round = framing.resizer === 'opencv' ? Math.floor : roundHalfToEven;
  return { ...windowOf(picture, framing, (margin) => round(margin / 2)), flip: false };
}

export function randomView(picture: Dimensions, framing: Framing, options: CropOptions, random: Random): View {
  const flip = random.uniform() < options.flip;
  const isCropped = options.cropChance === 1 || random.uniform() < options.cropChance;
  const crop = isCropped
    ? CROPPERS[options.trainCrop](picture, framing, options, random)
    : boxOf(picture, [picture.height, picture.width], framing.size, () => 0);
  return { ...crop, flip };
}
