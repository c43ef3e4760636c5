// Pillow's `ImageOps` and its sharpness, made in place.

import { mapLevels, tableOf } from './colour.ts';
import type { Picture } from './picture.ts';
import { workspace } from './simd.ts';

/** assembly/sharpen.ts */
interface Kernels {
  sharpenRow(from: number, line: number, length: number, factor: number, to: number): void;
}

const LEVELS = 256;

/** `changeFor` gets how many pixels have each level in one channel, and gives null to leave that channel alone. */
function mapChannels(pixels: Uint8Array, changeFor: (counts: Int32Array) => ((level: number) => number) | null): void {
  for (let channel = 0; channel < 3; channel++) {
    const counts = new Int32Array(LEVELS);
    for (let at = channel; at < pixels.length; at += 3) counts[pixels[at]!]!++;
    const change = changeFor(counts);
    if (!change) continue;
    const table = tableOf(change);
    for (let at = channel; at < pixels.length; at += 3) pixels[at] = table[pixels[at]!]!;
  }
}

/** Stretches each channel to reach black and white. */
export function autoContrast(pixels: Uint8Array): void {
  mapChannels(pixels, (counts) => {
    const [darkest, lightest] = [counts.findIndex(Boolean), counts.findLastIndex(Boolean)];
    const scale = 255 / (lightest - darkest);
    return lightest > darkest ? (level) => level * scale - darkest * scale : null;
  });
}

/** Flattens each channel's histogram. */
export function equalize(pixels: Uint8Array): void {
  mapChannels(pixels, (counts) => {
    const perLevel = Math.floor((pixels.length / 3 - counts.findLast(Boolean)!) / 255);
    const darker = new Int32Array(LEVELS);
    for (let level = 1; level < LEVELS; level++) darker[level] = darker[level - 1]! + counts[level - 1]!;
    return perLevel > 0 ? (level) => (darker[level]! + (perLevel >> 1)) / perLevel : null;
  });
}

export function posterize(pixels: Uint8Array, bitsKept: number): void {
  mapLevels(pixels, (level) => level & (0xff00 >> bitsKept));
}

/** Inverts the levels from `threshold` up. */
export function solarize(pixels: Uint8Array, threshold: number): void {
  mapLevels(pixels, (level) => (level < threshold ? level : 255 - level));
}

/** timm's "SolarizeAdd". */
export function liftShadows(pixels: Uint8Array, levels: number): void {
  mapLevels(pixels, (level) => (level < LEVELS / 2 ? level + levels : level));
}

/** `factor` times as far from a smoothed copy, in which a pixel counts 5 and each neighbour 1. The edge stays. */
export function sharpen({ width, height, data }: Picture, factor: number): void {
  const line = width * 3;
  const sizes = { before: data.length, row: line };
  const { kernels, bytes, at } = workspace<Kernels, keyof typeof sizes>(sizes);
  bytes.set(data, at.before);
  for (let start = line + 3; width > 2 && start < (height - 1) * line; start += line) {
    kernels.sharpenRow(at.before + start, line, line - 6, factor, at.row);
    data.set(bytes.subarray(at.row, at.row + line - 6), start);
  }
}
