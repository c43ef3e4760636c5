// What a new run takes from a glance at its images: not to crop away most of each, and not to mirror where that swaps classes.

import type { Dimensions, Needed } from '../augment/picture.ts';
import { neededBox, squashedTo, transformed } from '../augment/transform.ts';
import type { PictureReader } from '../data/batches/batches.ts';
import type { Samples } from '../data/samples.ts';
import type { Reporter } from '../util/messages.ts';
import { secondsSince } from '../util/timing.ts';
import { dot } from '../util/vectors.ts';
import { option, say } from '../util/wording.ts';
import type { Recipe, Settings } from './settings.ts';
import { someImages } from './survey.ts';

const MOST_IMAGES = 128;
const SIDE = 16;
/** From here, a centre crop misses more than half of an image. */
const LEAST_ELONGATION = 2;
/** Of McNemar's statistic. Chance passes it once in 4,000 data sets. */
const LEAST_EVIDENCE = 3.5;

interface Thumbnail extends Dimensions {
  readonly label: number;
  /** Grey, of mean 0 and length 1. */
  readonly pattern: Float32Array;
}

export interface Glance {
  readonly thumbnails: readonly Thumbnail[];
  /** To read and shrink one image, on one thread. */
  readonly secondsEach: number;
}

function patternOf(rgb: Uint8Array): Float32Array {
  const grey = new Float32Array(SIDE * SIDE).map((_, at) => rgb[3 * at]! + rgb[3 * at + 1]! + rgb[3 * at + 2]!);
  const mean = grey.reduce((sum, value) => sum + value) / grey.length;
  const centred = grey.map((value) => value - mean);
  const length = Math.hypot(...centred) || 1;
  return centred.map((value) => value / length);
}

export async function glanceAt(samples: Samples, read: PictureReader): Promise<Glance> {
  const thumbnails: Thumbnail[] = [];
  const needed = (size: Dimensions): Needed => neededBox(size, { ...squashedTo([224, 224]), reducedDecode: true }, 0);
  let start = performance.now();
  for await (const { label, picture } of someImages(samples, read, MOST_IMAGES, { needed })) {
    const { data } = transformed(picture, squashedTo([SIDE, SIDE]));
    thumbnails.push({ label, width: picture.width, height: picture.height, pattern: patternOf(data) });
    // The first also loads the decoder.
    if (thumbnails.length === 1) start = performance.now();
  }
  return { thumbnails, secondsEach: secondsSince(start) / Math.max(1, thumbnails.length - 1) };
}

function namesSides(classes: readonly string[]): boolean {
  const words = classes.map((name) =>
    name
      .replace(/([a-z])([A-Z])/g, '$1 $2')
      .toLowerCase()
      .split(/[^a-z0-9]+/),
  );
  const names = new Set(words.map(String));
  return words.some(
    (own) => own.includes('left') && names.has(String(own.map((word) => (word === 'left' ? 'right' : word)))),
  );
}

/** Whether an image's nearest neighbour is of its own class far more often than its mirror image's is. */
function mirroringMisleads(thumbnails: readonly Thumbnail[]): boolean {
  const findsItsClass = (own: Thumbnail, pattern: Float32Array): number => {
    let [nearest, most] = [own, -Infinity];
    for (const other of thumbnails) {
      const likeness = dot(pattern, other.pattern);
      // Its own copy would say nothing of its class.
      if (likeness > most && other.pattern.some((value, at) => value !== own.pattern[at]))
        [nearest, most] = [other, likeness];
    }
    return Number(nearest.label === own.label);
  };
  const losses = thumbnails.map((own) => {
    const mirrored = own.pattern.map((_, at) => own.pattern[at + SIDE - 1 - 2 * (at % SIDE)]!);
    return findsItsClass(own, own.pattern) - findsItsClass(own, mirrored);
  });
  return losses.reduce((sum, loss) => sum + loss, 0) > LEAST_EVIDENCE * Math.sqrt(losses.filter(Boolean).length);
}

function areElongated(thumbnails: readonly Thumbnail[], [rows, columns]: Settings['size']): boolean {
  const stretches = thumbnails.map(({ width, height }) => (width * rows) / (height * columns));
  return 2 * stretches.filter((each) => Math.max(each, 1 / each) >= LEAST_ELONGATION).length > stretches.length;
}

const WHOLE_IMAGE = { cropMode: 'squash', cropFraction: 1, cropChance: 0 } as const;
const CROPPING = [
  'cropMode',
  'cropFraction',
  'resize',
  'meanImage',
  'cropChance',
  'cropArea',
  'cropAspect',
  'trainCrop',
] as const;
/** Those that a glance may decide. */
export const FRAMING_NAMES = ['flip', 'cropMode', 'cropFraction', 'cropChance'] as const;

/** What to change in `usual` where it does not suit the images, and is not `stated`. */
export async function suitableFraming(
  glance: () => Promise<Glance>,
  classes: readonly string[],
  usual: Settings,
  stated: Recipe,
  { note }: Reporter,
): Promise<Recipe> {
  const changes: Recipe = {};
  const augments = usual.epochs > 0 && !usual.cacheFeatures;
  const crops = !usual.resize && (augments || usual.cropMode === 'center');
  if (
    crops &&
    CROPPING.every((name) => stated[name] === undefined) &&
    areElongated((await glance()).thumbnails, usual.size)
  ) {
    Object.assign(changes, WHOLE_IMAGE);
    note(
      say`A crop would miss most of these long images, so the model sees them whole. To crop, give ${option('cropMode', 'center')}.`,
    );
  }
  if (
    augments &&
    stated.flip === undefined &&
    (namesSides(classes) || mirroringMisleads((await glance()).thumbnails))
  ) {
    changes.flip = 0;
    note(
      say`A mirror image may be of another class here, so none is trained on. To mirror images, give ${option('flip', 0.5)}.`,
    );
  }
  return changes;
}
