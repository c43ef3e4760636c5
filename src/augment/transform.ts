// Chooses which part of a picture the network sees. The rules are torchvision's and timm's.

import type { Pair } from '../graph/shape.ts';
import { Random } from '../random.ts';
import type { Picture } from './picture.ts';
import { type Interpolation, resample, type Span, type View } from './resample.ts';

/** How pictures are prepared for a set of weights. It travels with them. */
export interface Preprocessing {
  readonly size: Pair;
  /** The share of the resized picture that the centre crop keeps. */
  readonly cropFraction: number;
  readonly interpolation: Interpolation;
  /** Per channel, for pixels from 0 to 1. */
  readonly mean: readonly number[];
  readonly std: readonly number[];
}

export interface Augmentation {
  /** The least and greatest share of the picture's area. */
  readonly cropArea: Pair;
  /** The least and greatest width over height. */
  readonly cropAspect: Pair;
  /** The chance of a mirror image. */
  readonly flip: number;
}

export interface Transform extends Pick<Preprocessing, 'size' | 'cropFraction' | 'interpolation'> {
  /** Absent in evaluation. */
  readonly augmentation?: Augmentation;
}

type Dimensions = Pick<Picture, 'width' | 'height'>;

/** Python's `round`, which decides where a centre crop falls when the margin is odd. */
function roundHalfToEven(x: number): number {
  return x % 1 === 0.5 ? 2 * Math.round(x / 2) : Math.round(x);
}

/** Resizes the picture to cover `size / cropFraction`, keeping its shape, and takes the centre. */
function centreView({ width, height }: Dimensions, size: Pair, cropFraction: number): View {
  const [leastHeight, leastWidth] = size.map((side) => Math.floor(side / cropFraction)) as [number, number];
  // timm rounds the longer side down for a square input, and to the nearest otherwise.
  const round = size[0] === size[1] ? Math.floor : roundHalfToEven;
  const span = (length: number, scaled: number, kept: number): Span => ({
    start: 0,
    length,
    scaled,
    offset: roundHalfToEven((scaled - kept) / 2),
    kept,
  });
  return {
    rows: span(height, Math.max(leastHeight, round((leastWidth * height) / width)), size[0]),
    columns: span(width, Math.max(leastWidth, round((leastHeight * width) / height)), size[1]),
    flip: false,
  };
}

const CROP_TRIES = 10;

export function randomView({ width, height }: Dimensions, size: Pair, options: Augmentation, random: Random): View {
  const { cropArea, cropAspect } = options;
  const flip = random.uniform() < options.flip;
  const view = (cropHeight: number, cropWidth: number, place: (margin: number) => number): View => ({
    rows: { start: place(height - cropHeight), length: cropHeight, scaled: size[0], offset: 0, kept: size[0] },
    columns: { start: place(width - cropWidth), length: cropWidth, scaled: size[1], offset: 0, kept: size[1] },
    flip,
  });
  for (let tries = 0; tries < CROP_TRIES; tries++) {
    const area = width * height * random.uniform(...cropArea);
    const aspect = Math.exp(random.uniform(Math.log(cropAspect[0]), Math.log(cropAspect[1])));
    const cropWidth = Math.round(Math.sqrt(area * aspect));
    const cropHeight = Math.round(Math.sqrt(area / aspect));
    if (cropWidth >= 1 && cropWidth <= width && cropHeight >= 1 && cropHeight <= height) {
      return view(cropHeight, cropWidth, (margin) => random.below(margin + 1));
    }
  }
  // The largest central crop whose shape is allowed.
  const within = (length: number, most: number): number => Math.max(1, Math.min(length, Math.round(most)));
  return view(within(height, width / cropAspect[0]), within(width, height * cropAspect[1]), (margin) => margin >> 1);
}

/** Writes what the network sees of a picture into `target`. `key` decides every random choice. */
export function applyTransform(picture: Picture, transform: Transform, key: number, target: Uint8Array): void {
  const { size, augmentation } = transform;
  const view = augmentation
    ? randomView(picture, size, augmentation, new Random(key))
    : centreView(picture, size, transform.cropFraction);
  resample(picture, view, transform.interpolation, target);
}
