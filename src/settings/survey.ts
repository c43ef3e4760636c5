// The settings that a new run takes from a look at its images: the background, and the range of deep values.

import type { Picture, Stored } from '../augment/picture.ts';
import { wholeOf } from '../augment/picture.ts';
import { coloursOf, isDeep, isOpaque, type Rendering, render, type ValueRange, WHITE } from '../augment/rendering.ts';
import type { PictureReader } from '../data/batches/batches.ts';
import { problemOf } from '../data/batches/unreadable.ts';
import type { Samples } from '../data/samples.ts';
import type { Reporter } from '../util/messages.ts';
import { option, say } from '../util/wording.ts';
import type { Recipe, Settings } from './settings.ts';

const MOST = { images: 64, pixels: 2 ** 26, pixelsOfEach: 2 ** 14 };
/** Has no factor in common with the number of images, so that those first looked at are spread over the data too. */
const STRIDE = 39;
/** It has neither transparency nor more than 8 bits. */
const JPEG_NAME = /\.(jpe?g|jfif)$/i;

const BACKGROUNDS = [WHITE, 0, 128];
/** Of an image whose outline matters, as opposed to one with rounded corners. */
const LEAST_TRANSPARENT = 0.1;
/** In levels of 255. */
const LEAST_CONTRAST = 24;
/** The share of an image's values, at either end, that may be dead pixels or mean "no data". */
const OUTLIERS = 0.001;
/** A range suits values that lie within it, give or take this share, and fill so much of it. */
const SUITS = { beyond: 0.05, filled: 0.5 };

/** Some of its pixels, spread by the golden ratio so that they follow no row or column. */
function thinned({ width, height }: Picture, stored: Stored): Stored {
  const [count, { channels }] = [width * height, stored];
  if (count <= MOST.pixelsOfEach) return stored;
  const values = stored.values.slice(0, MOST.pixelsOfEach * channels);
  for (let taken = 0; taken < MOST.pixelsOfEach; taken++) {
    const from = channels * Math.floor(count * (((taken * (Math.sqrt(5) - 1)) / 2) % 1));
    values.set(stored.values.subarray(from, from + channels), taken * channels);
  }
  return { ...stored, values };
}

/** At most `count` images from all over the data, and fewer if they are large. `count` is a power of two. */
export async function* someImages(
  samples: Samples,
  read: PictureReader,
  count: number,
  { skipped, needed = wholeOf }: { skipped?: RegExp; needed?: Parameters<PictureReader>[1] },
): AsyncGenerator<{ label: number; picture: Picture }, void> {
  const places = Array.from({ length: count }, (_, turn) =>
    Math.floor((((turn * STRIDE) % count) * samples.length) / count),
  );
  let pixels = 0;
  for (const { file, label } of samples.select([...new Set(places)])) {
    if (skipped?.test(file)) continue;
    // An unreadable image is named when training comes to it.
    const picture = await read(file, needed).catch((error: unknown) => void problemOf(error));
    if (!picture) continue;
    yield { label, picture };
    pixels += picture.width * picture.height;
    if (pixels >= MOST.pixels) break;
  }
}

async function storedAmong(samples: Samples, read: PictureReader): Promise<Stored[]> {
  const found: Stored[] = [];
  for await (const { picture } of someImages(samples, read, MOST.images, { skipped: JPEG_NAME }))
    if (picture.stored) found.push(thinned(picture, picture.stored));
  return found;
}

function sortedValues(stored: Stored): Float32Array {
  const colours = coloursOf(stored);
  return new Float32Array(stored.values)
    .filter((value, at) => at % stored.channels < colours && Number.isFinite(value))
    .sort();
}

function rangeFor(images: readonly Stored[], given: ValueRange | null): ValueRange | null {
  const deep = images.filter(isDeep);
  const sorted = deep.map(sortedValues).filter(({ length }) => length > 0);
  const without = (share: number): ValueRange => [
    Math.min(...sorted.map((values) => values[Math.floor(share * values.length)]!)),
    Math.max(...sorted.map((values) => values.at(-1 - Math.floor(share * values.length))!)),
  ];
  const [[least, greatest], bulk] = [without(0), without(OUTLIERS)];
  if (!(least < greatest)) return given;
  const [low, high] = bulk[0] < bulk[1] ? bulk : [least, greatest];
  const span = high - low;
  const suits = ([from, to]: ValueRange): boolean =>
    Math.max(from - low, high - to) <= SUITS.beyond * span && span >= SUITS.filled * (to - from);
  if (deep.every(({ full }) => suits(given ?? [0, full]))) return given;
  // A few bright spots still stand out, and yet cannot press the rest into less than a third of the levels.
  return [Math.max(least, low - span), Math.min(greatest, high + span)];
}

/** Whether most of what is drawn cannot be told from this background. */
function vanishes(stored: Stored, rendering: Rendering): boolean {
  const { values, channels, full } = stored;
  const rgb = render(stored, rendering);
  const isFaint = (level: number): boolean => Math.abs(level - rendering.background) < LEAST_CONTRAST;
  const count = values.length / channels;
  let [drawn, faint] = [0, 0];
  for (let pixel = 0; pixel < count; pixel++) {
    const opacity = values[(pixel + 1) * channels - 1]! / full;
    drawn += opacity;
    if (rgb.subarray(3 * pixel, 3 * pixel + 3).every(isFaint)) faint += opacity;
  }
  return drawn <= (1 - LEAST_TRANSPARENT) * count && faint > drawn / 2;
}

function backgroundFor(images: readonly Stored[], { background: given, valueRange }: Rendering): number {
  const transparent = images.filter((stored) => !isOpaque(stored));
  const candidates = [...new Set([given, ...BACKGROUNDS])];
  const losses = candidates.map(
    (background) => transparent.filter((stored) => vanishes(stored, { background, valueRange })).length,
  );
  return candidates[losses.indexOf(Math.min(...losses))]!;
}

/** What to change in `usual`, the defaults or the first weights' own, where it does not suit the images and is not `chosen`. */
export async function surveyImages(
  samples: Samples,
  usual: Settings,
  chosen: Recipe,
  { readPicture, report }: { readonly readPicture: PictureReader; readonly report: Reporter },
): Promise<Pick<Recipe, keyof Rendering>> {
  const images = await storedAmong(samples, readPicture);
  const valueRange = chosen.valueRange === undefined ? rangeFor(images, usual.valueRange) : usual.valueRange;
  const background = chosen.background ?? backgroundFor(images, { ...usual, valueRange });
  const changes: Pick<Recipe, keyof Rendering> = {};
  if (valueRange && valueRange !== usual.valueRange) {
    changes.valueRange = [...valueRange];
    report.note([
      `The images have more than 8 bits. Their values from ${valueRange.join(' to ')} are spread from black to white. `,
      say`To choose others, give ${option('valueRange')}.`,
    ]);
  }
  if (background !== usual.background) {
    changes.background = background;
    report.note([
      `Transparent images are laid over a grey of ${background}, since their marks would vanish on ${usual.background}. `,
      say`To choose another, give ${option('background')}.`,
    ]);
  }
  return changes;
}
