// Masks that lie among a class's images.

import { PICTURE_EXTENSION } from '../cells.ts';
import type { Entry } from '../files.ts';
import { isMaskName, isStructureName } from '../splits.ts';

const MASK_FILE = /^(.+)[ _.-](mask|segmentation)([ _-]?\d+)?\.\w+$/i;

/** A folder of masks beside the images or their folder, and `x_mask.png` beside the image `x`. */
export function masksAmong(entries: readonly Entry[]): Set<Entry> {
  const suspects = entries.filter(({ kind, name }) =>
    kind === 'folder' ? isMaskName(name) && isStructureName(name) : MASK_FILE.test(name),
  );
  if (suspects.length === 0) return new Set();
  const images = entries.filter(({ name }) => PICTURE_EXTENSION.test(name));
  const stems = new Set(images.map(({ name }) => name.replace(PICTURE_EXTENSION, '')));
  const hasImages =
    stems.size > 0 || entries.some(({ kind, name }) => kind === 'folder' && isStructureName(name) && !isMaskName(name));
  return new Set(
    suspects.filter(({ kind, name }) => (kind === 'folder' ? hasImages : stems.has(MASK_FILE.exec(name)![1]!))),
  );
}
