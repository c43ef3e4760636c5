// ImageNet-1k's WordNet synsets in label order, each with its first name (Princeton University, "About WordNet").

import names from './imagenet-classes.json' with { type: 'json' };

const NAMES = new Map(Object.entries(names));

export const IMAGENET_CLASSES: readonly string[] = [...NAMES.keys()];

/** How a class is shown: a synset by its name, any other as it is. */
export function classLabel(name: string): string {
  return NAMES.get(name) ?? name;
}

/** Of the first validation images. Files of their labels exist in several numberings, and these tell which. */
export const FIRST_LABELS = [65, 970, 230, 809];

/** Only of the first few validation images. */
export function knownValidationSynset(path: string): string | undefined {
  const number = /ILSVRC2012_val_0000000([1-4])\b/i.exec(path)?.[1];
  return number && IMAGENET_CLASSES[FIRST_LABELS[Number(number) - 1]!];
}
