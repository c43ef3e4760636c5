// Several labels for one image, which would pass for classes of their own.

import { UserError } from '../../util/errors.ts';
import { option, say } from '../../util/wording.ts';
import { excerpt } from '../cells.ts';

export function severalLabels(place: string, labels: string): UserError {
  return new UserError(
    'invalid-data',
    say`${place} gives an image several labels, ${excerpt(labels)}, and Tandem learns one class for each image. Keep one label, or name a column with ${option('labelColumn')}: each of its values is then one class.`,
  );
}

/** A label that is made of others, if that is the rule among `labels`. One "apple pie" beside "apple" and "pie" is not. */
export function compoundAmong(labels: readonly string[]): string | undefined {
  const listed = labels.find((label) => /^(\[|\{"\w+": ?\[).+,.+\]\}?$/.test(label));
  if (listed) return listed;
  const parts = new Map(labels.map((label) => [label, label.split(/[|;,]/.test(label) ? / *[|;,] */ : / +/)]));
  const compounds = labels.filter((label) => parts.get(label)!.length > 1);
  const ofOthers = compounds.filter((label) => parts.get(label)!.every((part) => parts.has(part)));
  const isRule = 4 * ofOthers.length >= labels.length && ofOthers.length > 1;
  // Tags that never stand alone show by how few words make how many labels, of any length.
  const words = new Set([...parts.values()].flat());
  const lengths = new Set([...parts.values()].map(({ length }) => length));
  const areTags = 2 * words.size < labels.length && lengths.size > 2;
  return ofOthers.find((label) => isRule || /[|;,]/.test(label)) ?? (areTags ? compounds[0] : undefined);
}
