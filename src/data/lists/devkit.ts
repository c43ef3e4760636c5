// ImageNet's validation labels as its development kit has them: one to a line, in the order of the images' names.

import { UserError } from '../../util/errors.ts';
import { excerpt, unquoted } from '../cells.ts';
import type { Line } from '../files.ts';
import { FIRST_LABELS, IMAGENET_CLASSES, knownValidationSynset } from '../labels/imagenet.ts';
// The usual class number of each of the kit's ids, from 1 on, by the synsets in its meta.mat.
import LABELS from './devkit-labels.json' with { type: 'json' };
import { ListEntries } from './list-entries.ts';
import type { Listed } from './list-lines.ts';

export const VALIDATION_PICTURE = /^ILSVRC2012_val_\d{8}\./i;

const PICTURES = 50_000;

type Numbering = (cell: string) => string | undefined;

const synsetOfId: Numbering = (id) => IMAGENET_CLASSES[LABELS[Number(id) - 1] ?? -1];

const NUMBERINGS: readonly Numbering[] = [
  synsetOfId,
  (label) => IMAGENET_CLASSES[Number(label)],
  (synset) => (/^n\d{8}$/.test(synset) ? synset : undefined),
];

const isBareLabel = ({ text }: Line): boolean => /^"?(n\d{8}|\d+(\.0*)?)"?$/i.test(text);

function synsetIn(list: string, line: number, cell: string, synsetOf: Numbering): string {
  const synset = synsetOf(cell);
  if (synset) return synset;
  throw new UserError(
    'invalid-data',
    `${list}, line ${line}: ${excerpt(cell)} is no class of ImageNet. Copy the file again.`,
  );
}

/** Undefined for a file of any other form. */
export function devkitEntries(path: string, allRows: Iterable<Line>): ListEntries | undefined {
  const rows: Line[] = [];
  for (const row of allRows) if (rows.push(row) > 2 * PICTURES) break;
  if (rows.filter(isBareLabel).length <= rows.length / 2) return undefined;
  const lines = rows.slice(rows.findIndex(isBareLabel));
  const cells = lines.map(({ text }) => unquoted(text).toLowerCase());
  const synsetOf = NUMBERINGS.find((numbering) =>
    FIRST_LABELS.slice(0, cells.length).every((label, at) => numbering(cells[at]!) === IMAGENET_CLASSES[label]),
  );
  if (!synsetOf || lines.length > PICTURES) {
    throw new UserError(
      'invalid-data',
      `${path} has labels without paths, and they are not those of ILSVRC2012's validation images, which begin ` +
        "490, 361, 171, 822. Give a list with an image's path and its label on each line.",
    );
  }
  const entries = new ListEntries();
  for (const [at, { number }] of lines.entries()) {
    const picture = `ILSVRC2012_val_${String(at + 1).padStart(8, '0')}.JPEG`;
    entries.push({ path: picture, className: synsetIn(path, number, cells[at]!, synsetOf) }, number);
  }
  return entries;
}

/**
 * A list made by pairing the kit's lines with the images' names has its ids, which would pass for class numbers.
 * `known` are the entries that have a `knownValidationSynset`.
 */
export function withoutDevkitIds(path: string, entries: ListEntries, known: readonly Listed[]): ListEntries {
  const hasKitId = (entry: Listed): boolean =>
    'labels' in entry && synsetOfId(String(entry.labels.first)) === knownValidationSynset(entry.path);
  if (known.length < 2 || !known.every(hasKitId)) return entries;
  const named = new ListEntries();
  for (const entry of entries) {
    const className =
      'labels' in entry ? synsetIn(path, entry.line, String(entry.labels.first), synsetOfId) : entry.className;
    named.push({ path: entry.path, className }, entry.line);
  }
  return named;
}
