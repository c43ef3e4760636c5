// Zhong et al., "Random Erasing Data Augmentation". The libraries erase after normalising; this writes the levels
// that normalise to their values.

import type { Random } from '../util/random.ts';
import { drawSides } from './crops.ts';
import type { Box, ChannelSpread, Dimensions, Picture } from './picture.ts';

export interface ErasingOptions {
  /** The chance of erasing a box. */
  readonly erasing: number;
  /** After normalisation, `mean` is zero and `noise` is standard normal. */
  readonly erasingFill: 'mean' | 'noise';
}

const AREA = [0.02, 0.33] as const;
const WIDTH_OVER_HEIGHT = [1 / 3.3, 1 / 0.3] as const;
const TRIES = 10;

/** torchvision's rule. Null if no box fitted. */
export function erasedBox(picture: Dimensions, random: Random): Box | null {
  for (let tries = 0; tries < TRIES; tries++) {
    const [height, width] = drawSides(picture, AREA, WIDTH_OVER_HEIGHT, random);
    if (height >= picture.height || width >= picture.width) continue;
    const [top, left] = [random.below(picture.height - height + 1), random.below(picture.width - width + 1)];
    return { top, left, height, width };
  }
  return null;
}

/** In place. */
export function erase(picture: Picture, options: ErasingOptions, { mean, std }: ChannelSpread, random: Random): void {
  const box = random.uniform() < options.erasing && erasedBox(picture, random);
  if (!box) return;
  const line = new Uint8ClampedArray(box.width * 3).map((_, at) => 255 * mean[at % 3]!);
  for (let row = box.top; row < box.top + box.height; row++) {
    if (options.erasingFill === 'noise') {
      const noise = random.normals(line.length, 1);
      for (let at = 0; at < line.length; at++) line[at] = 255 * (mean[at % 3]! + std[at % 3]! * noise[at]!);
    }
    picture.data.set(line, (row * picture.width + box.left) * 3);
  }
}
