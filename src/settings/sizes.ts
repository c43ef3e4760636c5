// Progressive resizing: which size each epoch trains at.

import type { Pair } from '../graph/shape.ts';
import type { Settings } from './settings.ts';

type SizeSettings = Pick<Settings, 'size' | 'startSize' | 'growth' | 'epochs'>;

const USUAL_RISE = 32;
/** Each size is a program to compile. */
const MOST_RISES = 4;
const SIDE_MULTIPLE = 8;

/** For an epoch counted from 0. The last always has the full size. `patch` is the network's. */
export function sizeInEpoch(settings: SizeSettings, epoch: number, patch = SIDE_MULTIPLE): Pair {
  const {
    size,
    startSize,
    growth: [from, to],
    epochs,
  } = settings;
  const done = epoch / epochs;
  if (!startSize || done >= to || epoch === epochs - 1) return size;
  const rises = Math.min(MOST_RISES, Math.ceil(Math.max(size[0] - startSize[0], size[1] - startSize[1]) / USUAL_RISE));
  const risen = done <= from ? 0 : Math.round((rises * (done - from)) / (to - from));
  if (risen === 0) return startSize;
  const side = (axis: 0 | 1): number =>
    size[axis] - patch * Math.floor(((size[axis] - startSize[axis]) * (1 - risen / rises)) / patch);
  return [side(0), side(1)];
}

/** In the order in which they come, from an epoch on. */
export function trainingSizes(settings: SizeSettings, firstEpoch = 0, patch?: number): Pair[] {
  if (!settings.startSize) return [settings.size];
  const sizes = Array.from({ length: settings.epochs - firstEpoch }, (_, at) =>
    sizeInEpoch(settings, firstEpoch + at, patch),
  );
  return [...new Map([...sizes, settings.size].map((size) => [String(size), size])).values()];
}
