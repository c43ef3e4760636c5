// Which image goes where, and under what name: a pure function of the data set and the options.

import { createHash } from 'node:crypto';
import { stat } from 'node:fs/promises';
import type { Dataset, Sample } from '../../src/data/dataset.ts';
import { holderOf, locate } from '../../src/data/ranges.ts';
import { type PackOptions, SPLITS, type SplitName } from '../../src/data/shards/manifest.ts';
import { hash, Random } from '../../src/util/random.ts';

export interface PlannedShard {
  readonly split: SplitName;
  readonly file: string;
  /** Its images' places in the split. */
  readonly places: Int32Array;
}

export interface Item extends Sample {
  readonly place: number;
  /** WebDataset's name for what a sample's members have in common. */
  readonly key: string;
}

export const SHARD_NAME = /^(train|val)-\d{6,}\.tar(\.partial)?$/;

/** With four bytes to a letter, a name is still one that file systems take. */
const LONGEST_NAME = 56;

/** Training images are shuffled, since a reader that streams the shards can mix only what lies close together. */
export function planShards(dataset: Dataset, { shardSize }: PackOptions): PlannedShard[] {
  return SPLITS.flatMap((split) => {
    const { length } = dataset[split];
    const order =
      split === 'train' ? new Random(hash('pack')).permutation(length) : new Int32Array(length).map((_, at) => at);
    const count = Math.ceil(length / shardSize);
    const start = (shard: number): number => Math.floor((shard * length) / count);
    return Array.from({ length: count }, (_, shard) => ({
      split,
      file: `${split}-${String(shard).padStart(6, '0')}.tar`,
      places: order.subarray(start(shard), start(shard + 1)),
    }));
  });
}

/** A dot would end the key, and a leading `__` would hide the sample. */
function plain(name: string): string {
  const safe = name.normalize().replace(/[^\p{L}\p{M}\p{N}_-]/gu, '_');
  return (safe.length > LONGEST_NAME ? [...safe].slice(0, LONGEST_NAME).join('') : safe).replace(/^_+/, '_');
}

/** The image's folder, if that is named after a class, then its place and its name: `cats/017-tom`. */
function keyOf(file: string, number: string, classes: ReadonlySet<string>): string {
  const [name, folder = ''] = (locate(file)?.inner ?? file).split('/').reverse();
  const prefix = classes.has(folder.normalize()) ? `${plain(folder)}/` : '';
  return `${prefix}${number}-${plain(name!.replace(/\.[^.]*$/, ''))}`;
}

export function itemsOf(dataset: Dataset, { split, places }: PlannedShard): Item[] {
  const [samples, classes] = [dataset[split], new Set(dataset.classes)];
  const digits = String(samples.length - 1).length;
  return Array.from(places, (place) => {
    const sample = samples.at(place);
    return { ...sample, place, key: keyOf(sample.file, String(place).padStart(digits, '0'), classes) };
  });
}

export const digestOf = (value: unknown): string => createHash('sha256').update(JSON.stringify(value)).digest('hex');

/** Changes with the images' names, labels or order, but not when the source is moved. */
export function listingOf(items: readonly Item[]): string {
  return digestOf(items.map(({ key, label }) => [key, label]));
}

/** Changes when a file does, by its size, time or permissions. */
export async function stampOf(items: readonly Item[]): Promise<string> {
  const stamp = (path: string): Promise<unknown> =>
    stat(path).then(
      ({ size, mtimeMs, mode }) => [size, mtimeMs, mode],
      () => null,
    );
  const holders = new Set(items.map(({ file }) => holderOf(file)));
  return digestOf([await Promise.all(Array.from(holders, stamp)), items.map(({ file }) => locate(file)?.range)]);
}
