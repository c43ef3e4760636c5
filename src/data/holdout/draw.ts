// Draws hold-outs and folds. An image's side depends on the image and the seed, not on its name or its place in a list.

import { hash, Random } from '../../util/random.ts';
import type { Dataset } from '../dataset.ts';
import { NO_LABEL, type Samples } from '../samples.ts';

interface Candidates {
  readonly ids: Float64Array;
  /** From `tiedBy`. */
  readonly ties: Uint32Array;
  isTrained(place: number): boolean;
}

/** What is spread evenly: the classes, and after them the images that have none. */
function strataOf({ classes, train }: Dataset): { strata: Int32Array; sizes: number[] } {
  const strata = train.labels.slice();
  const sizes = new Array<number>(classes.length + 1).fill(0);
  for (let place = 0; place < strata.length; place++) {
    if (strata[place] === NO_LABEL) strata[place] = classes.length;
    sizes[strata[place]!]!++;
  }
  return { strata, sizes };
}

/** The places that are their own tie, by their keys. They are sorted a quarter at a time, since a hold-out needs few. */
function* inOrderOf(keys: Int32Array, ties: Uint32Array): Generator<number, void> {
  const order = new BigInt64Array(keys.length);
  const halves = new Int32Array(order.buffer);
  for (let quarter = -2; quarter < 2; quarter++) {
    let count = 0;
    for (let place = 0; place < keys.length; place++) {
      if (keys[place]! >> 30 !== quarter || ties[place] !== place) continue;
      halves[2 * count] = place;
      halves[2 * count++ + 1] = keys[place]!;
    }
    order.subarray(0, count).sort();
    for (let at = 0; at < count; at++) yield halves[2 * at]!;
  }
}

/** The places of each set of tied images that has no trained one, in a seeded order. */
function* untrainedUnits({ ids, ties, isTrained }: Candidates, seed: number): Generator<number[], void> {
  // Typed arrays, since there may be ten million units. Each is a chain of places from its tie.
  const least = ids.slice();
  const next = new Int32Array(ids.length).fill(-1);
  for (let place = 0; place < ties.length; place++) {
    const tie = ties[place]!;
    if (tie === place) continue;
    least[tie] = Math.min(least[tie]!, ids[place]!);
    [next[place], next[tie]] = [next[tie]!, place];
  }
  const keys = new Int32Array(ties.length);
  for (let place = 0; place < ties.length; place++)
    keys[place] = hash(seed, least[place]! | 0, (least[place]! / 2 ** 32) | 0);
  for (const first of inOrderOf(keys, ties)) {
    const places: number[] = [];
    for (let place = first; place >= 0; place = next[place]!) places.push(place);
    if (!places.some(isTrained)) yield places;
  }
}

/** Each stratum among the places, with how many of them it has. Nearly every unit is one image. */
function countsOf(places: readonly number[], strata: Int32Array): [stratum: number, count: number][] {
  if (places.length === 1) return [[strata[places[0]!]!, 1]];
  const counts = new Map<number, number>();
  for (const place of places) counts.set(strata[place]!, (counts.get(strata[place]!) ?? 0) + 1);
  return [...counts];
}

/** The places of about `fraction` of each class. Every class keeps a training image. */
export function drawHoldOut(dataset: Dataset, candidates: Candidates, fraction: number, seed: number): number[] {
  const { strata, sizes } = strataOf(dataset);
  const left = [...sizes];
  const wanted = sizes.map((size) => Math.max(1, Math.round(fraction * size)));
  const held: number[] = [];
  let wanting = sizes.filter((size) => size > 1).length;
  for (const places of untrainedUnits(candidates, seed)) {
    if (wanting === 0) break;
    if (places.every((place) => wanted[strata[place]!]! <= 0)) continue;
    const each = countsOf(places, strata);
    // A class takes its first unit, and then any that brings it nearer to its fraction.
    const isWanted = each.some(([label, count]) => left[label] === sizes[label] || 2 * wanted[label]! > count);
    if (!isWanted || each.some(([label, count]) => count >= left[label]!)) continue;
    for (const [label, count] of each) {
      if (wanted[label]! > 0 && wanted[label]! <= count) wanting--;
      wanted[label]! -= count;
      left[label]! -= count;
    }
    for (const place of places) held.push(place);
  }
  return held;
}

/** Each image's fold, with every class spread evenly. It is -1 for a trained image, or if its class would be left untaught. */
export function drawFolds(dataset: Dataset, candidates: Candidates, count: number, seed: number): Int8Array {
  const { strata, sizes } = strataOf(dataset);
  const folds = new Int8Array(strata.length).fill(-1);
  const tallies = Array.from({ length: count }, (_, fold) => ({
    fold,
    all: 0,
    byClass: new Uint32Array(sizes.length),
  }));
  const units = [...untrainedUnits(candidates, seed)].sort((a, b) => b.length - a.length);
  for (const places of units) {
    const labels = places.map((place) => strata[place]!);
    const crowding = ({ byClass }: (typeof tallies)[0]): number =>
      labels.reduce((sum, label) => sum + byClass[label]!, 0);
    const least = tallies.toSorted((a, b) => crowding(a) - crowding(b) || a.all - b.all)[0]!;
    for (const label of labels) least.byClass[label]!++;
    const takesAClass = labels.some((label) => least.byClass[label] === sizes[label]);
    if (takesAClass) for (const label of labels) least.byClass[label]!--;
    else least.all += labels.length;
    for (const place of places) folds[place] = takesAClass ? -1 : least.fold;
  }
  return folds;
}

/** The places of at most `most` samples, in order. Each class has one, and then its proportion. */
export function drawSubset({ labels, length }: Samples, most: number, seed: number): Uint32Array {
  if (length <= most) return new Uint32Array(length).map((_, place) => place);
  const [sizes, seen] = [new Map<number, number>(), new Map<number, number>()];
  for (const label of labels) sizes.set(label, (sizes.get(label) ?? 0) + 1);
  const order = Uint32Array.from(new Random(hash('subset', seed)).permutation(length));
  const turns = new Float32Array(length);
  for (const place of order) {
    const label = labels[place]!;
    seen.set(label, (seen.get(label) ?? -1) + 1);
    turns[place] = seen.get(label)! / sizes.get(label)!;
  }
  return order
    .sort((a, b) => turns[a]! - turns[b]!)
    .slice(0, most)
    .sort();
}
