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

/** Whether a validation split of this name is a test split. */
export function isTestName(name: string): boolean {
  return VAL_NAMES.find((word) => isNamed({ name }, [word]))?.startsWith('test') ?? false;
}

/** The split that a table's cell names: train, val, dev, eval or test. */
export function splitWordOf(cell: string): string | undefined {
  const plain = cell.normalize('NFKC').replace(/[\s._-]/g, '');
  const word = /^(?:public|private)?(train|val|dev|eval|test)(?:ing|id|idation|val)?(?:set)?$/i.exec(plain);
  return word?.[1]?.toLowerCase();
}

const MASK_WORDS = /^(masks?|trimaps?|segmentations?|annotations?|gt|groundtruths?)$/;
const STRUCTURE_WORDS =
  /^(images?|imgs?|jpe?g|jpegimages|png|thumbnails|data|(data)?set|labels|meta(data)?|lists|splits)$/;

const wordsOf = (name: string): string[] => name.toLowerCase().match(/\p{L}+/gu) ?? [];

/** Whether a folder or a column holds what was drawn on images, and not the images. */
export const isMaskName = (name: string): boolean => wordsOf(name).some((word) => MASK_WORDS.test(word));

/** Whether a name says only what part of a data set a folder is, as `train_images` does and `val_b` does not. */
export function isStructureName(name: string): boolean {
  const words = wordsOf(name);
  const isStructure = (word: string): boolean =>
    MASK_WORDS.test(word) || STRUCTURE_WORDS.test(word) || TRAIN_NAMES.includes(word) || VAL_NAMES.includes(word);
  return words.length > 0 && words.every(isStructure);
}

/** Whether folders side by side are a data set's parts, and not its classes. A `train` beside `bus` is a class. */
export function areStructure(names: readonly string[]): boolean {
  const parts = names.filter(isStructureName).map((name) => ({ name }));
  const hasSplits = [TRAIN_NAMES, VAL_NAMES].every((words) => parts.some((part) => isNamed(part, words)));
  // Of data1 and data2 the number is the class. Of images_part_1 and images_part_2 it is not.
  if (areSeries(names)) return names.length > 1 && wordsOf(names[0]!).includes('images');
  return hasSplits || (parts.length === names.length && names.length > 0);
}

/** Whether the names differ only by numbers. */
export const areSeries = (names: readonly string[]): boolean =>
  new Set(names.map((name) => wordsOf(name).join())).size === 1;
