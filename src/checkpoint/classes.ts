import { IMAGENET_CLASSES } from '../data/imagenet.ts';
import { numberedClasses } from '../data/labels.ts';

/** For weights that do not name their classes: ImageNet's if there are that many, else the data's if so, else numbers. */
export function assumeClasses(
  count: number,
  ofData?: readonly string[],
): { classes: readonly string[]; words: string } {
  if (count === IMAGENET_CLASSES.length) return { classes: IMAGENET_CLASSES, words: "ImageNet's classes" };
  if (count === ofData?.length) return { classes: ofData, words: `the data's ${count} classes in their order` };
  return { classes: numberedClasses(count), words: `${count} numbered classes` };
}
