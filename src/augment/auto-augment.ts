// timm's RandAugment (Cubuk et al., 2019) and torchvision's TrivialAugment Wide (Müller and Hutter, 2021).
// They share their operations, and differ in how they draw them and their amounts.

import type { Random } from '../util/random.ts';
import { ENHANCEMENTS } from './colour.ts';
import type { Dimensions, Picture } from './picture.ts';
import { autoContrast, equalize, liftShadows, posterize, sharpen, solarize } from './tones.ts';
import { turnOf, type WarpStyle, warp } from './warp.ts';

export interface AutoAugmentOptions {
  readonly autoAugment: 'rand' | 'trivial' | null;
  /** How many operations RandAugment draws. */
  readonly randOperations: number;
  /** The mean of their magnitudes, from 0 to 10. */
  readonly randMagnitude: number;
  readonly randDeviation: number;
}

/** Each works in place. */
export const OPERATIONS = {
  identity: () => {},
  autoContrast: ({ data }) => autoContrast(data),
  equalize: ({ data }) => equalize(data),
  invert: ({ data }) => solarize(data, 0),
  posterize: ({ data }, bitsKept) => posterize(data, bitsKept),
  solarize: ({ data }, threshold) => solarize(data, threshold),
  liftShadows: ({ data }, levels) => liftShadows(data, levels),
  saturation: ({ data }, factor) => ENHANCEMENTS.saturation(data, factor),
  contrast: ({ data }, factor) => ENHANCEMENTS.contrast(data, factor),
  brightness: ({ data }, factor) => ENHANCEMENTS.brightness(data, factor),
  sharpness: sharpen,
  rotate: (picture, degrees, style) => warp(picture, turnOf(picture, degrees), style),
  shearX: (picture, slope, style) => warp(picture, [1, slope, 0, 0, 1, 0], style),
  shearY: (picture, slope, style) => warp(picture, [1, 0, 0, slope, 1, 0], style),
  moveLeft: (picture, pixels, style) => warp(picture, [1, 0, pixels, 0, 1, 0], style),
  moveUp: (picture, pixels, style) => warp(picture, [1, 0, 0, 0, 1, pixels], style),
} satisfies Record<string, (picture: Picture, amount: number, style: WarpStyle) => void>;

type Name = keyof typeof OPERATIONS;

type Choice = readonly [name: Name, amount: number];

/** A policy's operations, each with its amount at a strength from -1 to 1. One that has no direction ignores the sign. */
type Amounts = Partial<Record<Name, (strength: number, size: Dimensions) => number>>;

const noAmount = (): number => 0;
const wholeUpTo = (most: number, strength: number): number => Math.floor(Math.abs(strength) * most);

function factorsWithin(most: number): Amounts {
  const factor = (strength: number): number => 1 + strength * most;
  return { saturation: factor, contrast: factor, brightness: factor, sharpness: factor };
}

/** timm's "increasing" set, in which a greater magnitude is always a greater change. */
export const RAND_AMOUNTS: Amounts = {
  autoContrast: noAmount,
  equalize: noAmount,
  invert: noAmount,
  posterize: (strength) => 4 - wholeUpTo(4, strength),
  solarize: (strength) => 256 - wholeUpTo(256, strength),
  liftShadows: (strength) => wholeUpTo(110, strength),
  ...factorsWithin(0.9),
  rotate: (strength) => strength * 30,
  shearX: (strength) => strength * 0.3,
  shearY: (strength) => strength * 0.3,
  moveLeft: (strength, { width }) => strength * 0.45 * width,
  moveUp: (strength, { height }) => strength * 0.45 * height,
};

export const TRIVIAL_AMOUNTS: Amounts = {
  identity: noAmount,
  autoContrast: noAmount,
  equalize: noAmount,
  posterize: (strength) => 8 - Math.round(Math.abs(strength) * 6),
  // Its steps are halves, and a rounding error would move a whole one past a level.
  solarize: (strength) => 255 - Math.round(Math.abs(strength) * 510) / 2,
  ...factorsWithin(0.99),
  rotate: (strength) => strength * 135,
  shearX: (strength) => strength * 0.99,
  shearY: (strength) => strength * 0.99,
  moveLeft: (strength) => Math.trunc(strength * 32),
  moveUp: (strength) => Math.trunc(strength * 32),
};

const RAND_CHANCE = 0.5;
const MOST_MAGNITUDE = 10;
const TRIVIAL_STEPS = 30;

function drawChoice(amounts: Amounts, strength: number, size: Dimensions, random: Random): Choice {
  const names = Object.keys(amounts) as Name[];
  const name = names[random.below(names.length)]!;
  return [name, amounts[name]!(random.uniform() < 0.5 ? -strength : strength, size)];
}

/** The operations for one image, in their order. */
export function drawChoices(size: Dimensions, options: AutoAugmentOptions, random: Random): Choice[] {
  if (options.autoAugment === 'trivial')
    return [drawChoice(TRIVIAL_AMOUNTS, random.below(TRIVIAL_STEPS + 1) / TRIVIAL_STEPS, size, random)];
  const choices: Choice[] = [];
  for (const deviation of random.normals(options.randOperations, options.randDeviation)) {
    const strength = Math.max(0, Math.min(1, (options.randMagnitude + deviation) / MOST_MAGNITUDE));
    if (random.uniform() < RAND_CHANCE) choices.push(drawChoice(RAND_AMOUNTS, strength, size, random));
  }
  return choices;
}
