// Which images some weights were trained on, and so may not be scored.

import type { Checkpoint } from '../checkpoint/checkpoint.ts';
import { expandLogits } from '../checkpoint/out-of-fold.ts';
import type { Dataset, Sample } from '../data/dataset.ts';
import { decodeText, joinPath, splitPath } from '../data/files.ts';
import { groupsOf, tiedBy } from '../data/holdout/groups.ts';
import type { ImageReader } from '../data/holdout/identity.ts';
import { contentIds, MOST_COMPARED } from '../data/holdout/identity.ts';
import { HOLD_OUT_FILE, placesListed } from '../data/holdout/name-list.ts';
import { isInRecord, pathIds } from '../data/holdout/trained-on.ts';
import { labelledAs } from '../data/matching.ts';
import type { Samples } from '../data/samples.ts';
import type { HeldOut } from '../train/task/calibration.ts';
import type { Host } from './host.ts';

export type ImageHost = ImageReader & Pick<Host, 'exists' | 'read' | 'lasting'>;
export type Learner = Pick<Checkpoint, 'source' | 'trainedOn'>;

export function idsOfPaths(samples: Samples, { classes }: Dataset, host: ImageHost): Float64Array {
  return pathIds(samples, classes, (data) => host.lasting({ data }).data!);
}

export async function listedIn(file: string, samples: Samples, host: Pick<Host, 'read'>): Promise<Set<number>> {
  return placesListed(decodeText(await host.read(file), file), samples);
}

/** Weights that Tandem saved without a record may have their run's hold-out beside them. */
async function besideWeights(
  source: string,
  samples: Samples,
  dataset: Dataset,
  host: ImageHost,
): Promise<Set<number> | undefined> {
  const file = joinPath(splitPath(source).folder, HOLD_OUT_FILE);
  const listed = dataset.val.length === 0 && host.exists(file) ? await listedIn(file, samples, host) : undefined;
  if (listed?.size) return listed;
  host.report.warn(`${source} has no record of what it was trained on, so the score may include trained images.`);
  return undefined;
}

/** `contents` are the samples' ids, if they have been read. */
export async function trainedAmong(
  samples: Samples,
  dataset: Dataset,
  weights: Learner | undefined,
  host: ImageHost,
  contents?: Float64Array,
): Promise<(place: number) => boolean> {
  const record = weights?.trainedOn;
  if (record === undefined) return () => false;
  const read = async (): Promise<Float64Array> => contents ?? contentIds(samples, host);
  if (record) {
    return isInRecord(record, {
      contents: record.contents ? await read() : undefined,
      paths: record.paths ? idsOfPaths(samples, dataset, host) : undefined,
    });
  }
  const held = await besideWeights(weights!.source, samples, dataset, host);
  if (!held) return () => false;
  if (samples.length > MOST_COMPARED) return (place) => !held.has(place);
  const ids = await read();
  const trained = new Set(ids.filter((_, place) => !held.has(place)));
  return (place) => trained.has(ids[place]!);
}

/** The validation split, or all of data that has none, labelled as `weights` would; and those of them that are new to it. */
export async function imagesToScore(
  dataset: Dataset,
  weights: Learner & { readonly classes: readonly string[] },
  host: ImageHost,
  all = labelledAs(dataset, weights.classes, weights.source),
): Promise<Samples> {
  const isTrained = await trainedAmong(all, { ...dataset, classes: weights.classes }, weights, host);
  const groups = groupsOf(all, dataset);
  if (!groups) return all.where((_, place) => !isTrained(place));
  const ties = tiedBy(Float64Array.from(groups.keys()), groups);
  const trained = new Set(ties.filter((_, place) => isTrained(place)));
  return all.where((_, place) => !trained.has(ties[place]!));
}

export interface CrossValidated extends HeldOut, Sample {}

/**
 * For data without a validation split: what the weights' run said of each of these images while it was held out. A copy has
 * its original's, and a label that has been corrected since counts as it is now.
 */
export async function outOfFoldAmong(
  samples: Samples,
  { val }: Dataset,
  { outOfFold, classes }: Pick<Checkpoint, 'outOfFold'> & { readonly classes: readonly string[] },
  host: ImageReader,
): Promise<CrossValidated[]> {
  if (!outOfFold || val.length > 0) return [];
  const byId = new Map(outOfFold.map((stored) => [stored[0], stored]));
  return [...(await contentIds(samples, host))].flatMap((id, place) => {
    const stored = byId.get(id);
    return stored ? { ...samples.at(place), logits: expandLogits(stored, classes.length) } : [];
  });
}

/** Each of `samples` that can be scored fairly, once: by a stored prediction, or else as one that is new to the weights. */
export async function fairlyScored(
  dataset: Dataset,
  weights: Learner & Parameters<typeof outOfFoldAmong>[2],
  host: ImageHost,
  samples: Samples,
): Promise<{ fresh: Samples; stored: CrossValidated[] }> {
  const stored = await outOfFoldAmong(samples, dataset, weights, host);
  const [all, known] = [await imagesToScore(dataset, weights, host, samples), new Set(stored.map(({ file }) => file))];
  return { fresh: known.size > 0 ? all.where((_, place) => !known.has(all.at(place).file)) : all, stored };
}
