// Draws a hold-out. An image's side depends on the image and the seed, not on its name or its place in a list.

import { hash } from '../../util/random.ts';
import { countByClass, type Dataset } from '../dataset.ts';

interface Candidates {
  readonly ids: Float64Array;
  /** From `tiedBy`. */
  readonly ties: Uint32Array;
  isTrained(place: number): boolean;
}

/** The places of each set of tied images that has no trained one, in a seeded order. */
function* untrainedUnits({ ids, ties, isTrained }: Candidates, seed: number): Generator<number[], void> {
  // Typed arrays, since there may be ten million units. Each is a chain of places from its tie.
  const least = ids.slice();
  const next = new Int32Array(ids.length).fill(-1);
  ties.forEach((tie, place) => {
    if (tie === place) return;
    least[tie] = Math.min(least[tie]!, ids[place]!);
    [next[place], next[tie]] = [next[tie]!, place];
  });
  const firsts = ties.filter((tie, place) => tie === place);
  const order = new BigInt64Array(firsts.length);
  const halves = new Int32Array(order.buffer);
  firsts.forEach((first, at) => {
    halves[2 * at] = first;
    halves[2 * at + 1] = hash(seed, least[first]! % 2 ** 32, Math.floor(least[first]! / 2 ** 32));
  });
  order.sort();
  for (let at = 0; at < firsts.length; at++) {
    const places: number[] = [];
    for (let place = halves[2 * at]!; place >= 0; place = next[place]!) places.push(place);
    if (!places.some(isTrained)) yield places;
  }
}

/** The places of about `fraction` of each class. Every class keeps a training image. */
export function drawHoldOut(
  { classes, train }: Dataset,
  candidates: Candidates,
  fraction: number,
  seed: number,
): number[] {
  const sizes = countByClass(train, classes.length);
  const left = [...sizes];
  const wanted = sizes.map((size) => Math.max(1, Math.round(fraction * size)));
  const held: number[] = [];
  for (const places of untrainedUnits(candidates, seed)) {
    if (places.every((place) => wanted[train.labels[place]!]! <= 0)) continue;
    const counts = new Map<number, number>();
    for (const place of places) counts.set(train.labels[place]!, (counts.get(train.labels[place]!) ?? 0) + 1);
    const each = [...counts];
    // A class takes its first unit, and then any that brings it nearer to its fraction.
    const isWanted = each.some(([label, count]) => left[label] === sizes[label] || 2 * wanted[label]! > count);
    if (!isWanted || each.some(([label, count]) => count >= left[label]!)) continue;
    for (const [label, count] of each) {
      wanted[label]! -= count;
      left[label]! -= count;
    }
    for (const place of places) held.push(place);
  }
  return held;
}
