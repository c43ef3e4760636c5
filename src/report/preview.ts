// What training sees of a few images, for the page and for `tandem data --preview`.

import type { Picture } from '../augment/picture.ts';
import { squashedTo, transformed } from '../augment/transform.ts';
import { problemOf } from '../data/batches/unreadable.ts';
import type { Problem, Sample } from '../data/dataset.ts';
import type { Samples } from '../data/samples.ts';
import { preprocessingOf, trainingTransform } from '../settings/recipes.ts';
import type { Settings } from '../settings/settings.ts';
import { drawMix, isMixing, type Mix } from '../train/programs/mixing.ts';
import { hash, Random } from '../util/random.ts';

export interface PreviewOptions {
  readonly rows: number;
  /** Of each image. */
  readonly draws: number;
  /** Larger views are made at their own size and then shrunk, all in one proportion. */
  readonly mostSide: number;
}

export interface Draw extends Picture {
  /** The class of the image that mixup or CutMix brought in, and its share of the target. */
  readonly partner?: { readonly label: number; readonly share: number };
}

export interface PreviewRow extends Sample {
  readonly evaluated: Picture;
  readonly draws: readonly Draw[];
}

interface Preview {
  /** Fewer than were asked for, if there are not enough readable images. */
  readonly rows: readonly PreviewRow[];
  readonly unreadable: readonly Problem[];
}

const MOST_TRIED = 64;

/** In random order, but the classes take turns. */
function candidatesOf(samples: Samples, seed: number): Samples {
  const turns: number[][] = Array.from({ length: MOST_TRIED }, () => []);
  const taken = new Map<number, number>();
  for (const index of new Random(hash('preview', seed)).permutation(samples.length)) {
    const turn = taken.get(samples.labels[index]!) ?? 0;
    taken.set(samples.labels[index]!, turn + 1);
    turns[turn]?.push(index);
    if (turns[0]!.length === MOST_TRIED) break;
  }
  return samples.select(turns.flat().slice(0, MOST_TRIED));
}

function rowOf(sample: Sample, picture: Picture, settings: Settings, options: PreviewOptions, row: number): PreviewRow {
  const evaluation = preprocessingOf(settings);
  const training = settings.cacheFeatures ? evaluation : trainingTransform(settings);
  const scale = options.mostSide / Math.max(...evaluation.size, ...training.size);
  const shrunk = (view: Picture): Picture =>
    scale < 1 ? transformed(view, squashedTo([Math.ceil(view.height * scale), Math.ceil(view.width * scale)])) : view;
  const draws = Array.from({ length: options.draws }, (_, draw) =>
    shrunk(transformed(picture, training, hash('preview', settings.seed, row, draw))),
  );
  return { ...sample, evaluated: shrunk(transformed(picture, evaluation)), draws };
}

/** What `mixPictures` does on the device, in whole levels. */
function mixed(own: Picture, other: Picture, label: number, { top, bottom, left, right, amount }: Mix): Draw {
  const { width, height } = own;
  const data = own.data.slice();
  for (let row = top; row < bottom; row++) {
    for (let at = (row * width + left) * 3; at < (row * width + right) * 3; at++)
      data[at] = Math.round(data[at]! + amount * (other.data[at]! - data[at]!));
  }
  const share = (amount * (bottom - top) * (right - left)) / (width * height);
  return share > 0 ? { width, height, data, partner: { label, share } } : own;
}

/** Each row is mixed with the next, and each draw as if it were in a batch of its own. */
function withPartners(rows: readonly PreviewRow[], settings: Settings): PreviewRow[] {
  return rows.map((row, at) => {
    const partner = rows[(at + 1) % rows.length]!;
    const draws = row.draws.map((own, draw) => {
      const mix = drawMix(settings, [own.height, own.width], at * row.draws.length + draw);
      return mixed(own, partner.draws[draw]!, partner.label, mix);
    });
    return { ...row, draws };
  });
}

/** Reads only the images that it needs. The seed decides which, and every draw. A bad file is an `UnreadablePicture`. */
export async function previewOf(
  samples: Samples,
  settings: Settings,
  options: PreviewOptions,
  read: (file: string) => Promise<Picture>,
): Promise<Preview> {
  const wanted = Math.max(options.rows, isMixing(settings) ? 2 : 1);
  const rows: PreviewRow[] = [];
  const unreadable: Problem[] = [];
  for (const sample of candidatesOf(samples, settings.seed)) {
    const picture = await read(sample.file).catch((error: unknown) => {
      unreadable.push({ file: sample.file, problem: problemOf(error) });
    });
    if (picture) rows.push(rowOf(sample, picture, settings, options, rows.length));
    if (rows.length === wanted) break;
  }
  return { rows: (isMixing(settings) ? withPartners(rows, settings) : rows).slice(0, options.rows), unreadable };
}
