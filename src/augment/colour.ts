// Changes of colour, made in place on RGB pixels.

import type { Random } from '../util/random.ts';

type Change = (pixels: Uint8Array, amount: number) => void;

/** A Uint8Array would wrap around, and a clamped one would round where Pillow and NumPy cut off. */
function clip(level: number): number {
  return Math.max(0, Math.min(255, level));
}

export function tableOf(change: (level: number) => number): Uint8Array {
  return new Uint8Array(256).map((_, level) => clip(change(level)));
}

export function mapLevels(pixels: Uint8Array, change: (level: number) => number): void {
  const table = tableOf(change);
  for (let i = 0; i < pixels.length; i++) pixels[i] = table[pixels[i]!]!;
}

/** Pillow's grey. */
function lumaAt(pixels: Uint8Array, at: number): number {
  return (pixels[at]! * 19595 + pixels[at + 1]! * 38470 + pixels[at + 2]! * 7471 + 0x8000) >> 16;
}

/** `factor` times as far from `base`, in float32 as Pillow has it. */
function stretch(level: number, base: number, factor: number): number {
  return Math.fround(base + Math.fround(Math.fround(factor) * (level - base)));
}

/** Pillow's `ImageEnhance`, which torchvision's and timm's colour jitter use. A factor of 1 changes nothing. */
export const ENHANCEMENTS = {
  brightness: (pixels, factor) => mapLevels(pixels, (level) => stretch(level, 0, factor)),
  contrast(pixels, factor) {
    let sum = 0;
    for (let at = 0; at < pixels.length; at += 3) sum += lumaAt(pixels, at);
    const mean = Math.round(sum / (pixels.length / 3));
    mapLevels(pixels, (level) => stretch(level, mean, factor));
  },
  saturation(pixels, factor) {
    for (let at = 0; at < pixels.length; at += 3) {
      const luma = lumaAt(pixels, at);
      for (let i = at; i < at + 3; i++) pixels[i] = clip(stretch(pixels[i]!, luma, factor));
    }
  },
} satisfies Record<string, Change>;

/** Every enhancement, in random order, each by a factor within `strength` of 1. */
export function jitterColours(pixels: Uint8Array, strength: number, random: Random): void {
  const changes = Object.values(ENHANCEMENTS);
  for (const at of random.permutation(changes.length)) changes[at]!(pixels, random.uniform(1 - strength, 1 + strength));
}

/** How much of red a hue holds. Hues count sixths of a turn from red, and lie between 0 and 12. */
function redShare(hue: number): number {
  return Math.max(0, Math.min(1, Math.abs((hue < 6 ? hue : hue - 6) - 3) - 1));
}

/** The parts of SSD's photometric distortion (Liu et al., 2016). Saturation and hue are HSV's. */
export const DISTORTIONS = {
  brightness: (pixels, levels) => mapLevels(pixels, (level) => level + levels),
  contrast: (pixels, factor) => mapLevels(pixels, (level) => level * factor),
  saturation(pixels, factor) {
    for (let at = 0; at < pixels.length; at += 3) {
      const most = Math.max(pixels[at]!, pixels[at + 1]!, pixels[at + 2]!);
      const range = most - Math.min(pixels[at]!, pixels[at + 1]!, pixels[at + 2]!);
      const possible = range * factor > most ? most / range : factor;
      for (let i = at; i < at + 3; i++) pixels[i] = most - (most - pixels[i]!) * possible + 0.5;
    }
  },
  hue(pixels, degrees) {
    const turn = degrees / 60;
    for (let at = 0; at < pixels.length; at += 3) {
      const red = pixels[at]!;
      const green = pixels[at + 1]!;
      const blue = pixels[at + 2]!;
      const most = Math.max(red, green, blue);
      const least = Math.min(red, green, blue);
      const range = most - least;
      if (range === 0) continue;
      const before =
        most === red ? (green - blue) / range : most === green ? 2 + (blue - red) / range : 4 + (red - green) / range;
      const hue = before + turn - 6 * Math.floor((before + turn) / 6);
      pixels[at] = least + range * redShare(hue) + 0.5;
      pixels[at + 1] = least + range * redShare(hue + 4) + 0.5;
      pixels[at + 2] = least + range * redShare(hue + 2) + 0.5;
    }
  },
} satisfies Record<string, Change>;

type Distortion = keyof typeof DISTORTIONS;

const DISTORTION_RANGES: Record<Distortion, readonly [number, number]> = {
  brightness: [-32, 32],
  contrast: [0.5, 1.5],
  saturation: [0.5, 1.5],
  hue: [-36, 36],
};

const DISTORTION_ORDERS: readonly (readonly Distortion[])[] = [
  ['brightness', 'contrast', 'saturation', 'hue'],
  ['brightness', 'saturation', 'hue', 'contrast'],
];

/** Each distortion with a chance of a half. */
export function distortColours(pixels: Uint8Array, random: Random): void {
  for (const name of DISTORTION_ORDERS[random.below(DISTORTION_ORDERS.length)]!) {
    if (random.uniform() < 0.5) DISTORTIONS[name](pixels, random.uniform(...DISTORTION_RANGES[name]));
  }
}
