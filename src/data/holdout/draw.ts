// Draws a hold-out. An image's side depends on the image and the seed, not on its name or its place in a list.

import { hash } from '../../util/random.ts';
import { countByClass, type Dataset } from '../dataset.ts';

interface Candidates {
  readonly ids: Float64Array;
  /** From `tiedBy`. */
  readonly ties: Uint32Array;
  isTrained(place: number): boolean;
}

/** The places of about `fraction` of each class. Every class keeps a training image. */
export function drawHoldOut(
  { classes, train }: Dataset,
  { ids, ties, isTrained }: Candidates,
  fraction: number,
  seed: number,
): number[] {
  const units = new Map<number, { places: number[]; id: number }>();
  for (const [place, tie] of ties.entries()) {
    const unit = units.get(tie) ?? { places: [], id: Infinity };
    unit.places.push(place);
    unit.id = Math.min(unit.id, ids[place]!);
    units.set(tie, unit);
  }
  const inOrder = [...units.values()]
    .filter(({ places }) => !places.some(isTrained))
    .map((unit) => ({ ...unit, turn: hash(seed, unit.id % 2 ** 32, Math.floor(unit.id / 2 ** 32)) }))
    .sort((a, b) => a.turn - b.turn || a.id - b.id);

  const sizes = countByClass(train, classes.length);
  const left = [...sizes];
  const wanted = sizes.map((size) => Math.max(1, Math.round(fraction * size)));
  return inOrder.flatMap(({ places }) => {
    const counts = new Map<number, number>();
    for (const place of places) counts.set(train.labels[place]!, (counts.get(train.labels[place]!) ?? 0) + 1);
    const each = [...counts];
    // A class takes its first unit, and then any that brings it nearer to its fraction.
    const isWanted = each.some(([label, count]) => left[label] === sizes[label] || 2 * wanted[label]! > count);
    if (!isWanted || each.some(([label, count]) => count >= left[label]!)) return [];
    for (const [label, count] of each) {
      wanted[label]! -= count;
      left[label]! -= count;
    }
    return places;
  });
}
