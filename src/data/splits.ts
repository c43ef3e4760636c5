// Which folder or file is which split, by its name.

export const TRAIN_NAMES = ['train', 'training'];
/** In order of preference. */
export const VAL_NAMES = ['val', 'valid', 'validation', 'dev', 'eval', 'test', 'testing'];

interface Named {
  readonly name: string;
}

/** Whether a name has one of these words in it, as `seg_train` has. */
export function isNamed({ name }: Named, words: readonly string[]): boolean {
  return name
    .toLowerCase()
    .split(/[^a-z]/)
    .some((word) => words.includes(word));
}

/** Those named after the first of `words` that any is named after. */
export function bestNamed<Item extends Named>(items: readonly Item[], words: readonly string[]): Item[] {
  const word = words.find((each) => items.some((item) => isNamed(item, [each])));
  return word === undefined ? [] : items.filter((item) => isNamed(item, [word]));
}
