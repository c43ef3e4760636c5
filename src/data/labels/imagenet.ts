// ImageNet-1k's WordNet synsets in label order, each with its first name (Princeton University, "About WordNet").

import names from './imagenet-classes.json' with { type: 'json' };

const NAMES = new Map(Object.entries(names));

export const IMAGENET_CLASSES: readonly string[] = [...NAMES.keys()];

/** How a class is shown: a synset by its name, any other as it is. */
export function classLabel(name: string): string {
  return NAMES.get(name) ?? name;
}
