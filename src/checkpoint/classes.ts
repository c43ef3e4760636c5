import { IMAGENET_CLASSES } from '../data/labels/imagenet.ts';
import { numberedClasses } from '../data/labels/labels.ts';
import { UserError } from '../util/errors.ts';
import { grouped } from '../util/format.ts';
import { MOST_CLASSES } from '../util/limits.ts';
import type { Weights } from './weights.ts';

/** How many classes the head has, where `head` names one of its tensors. An empty tensor may claim any number. */
export function classCountOf(
  { source, tensors }: Pick<Weights, 'source' | 'tensors'>,
  head: string,
): number | undefined {
  const tensor = tensors.get(head);
  const count = tensor?.values.length ? tensor.shape[0] : undefined;
  if (count === undefined || count <= MOST_CLASSES) return count;
  throw new UserError(
    'invalid-weights',
    `${source} has more than ${grouped(MOST_CLASSES)} classes. Check that it is the right file.`,
  );
}

/** For weights that do not name their classes: ImageNet's if there are that many, else the data's if so, else numbers. */
export function assumeClasses(
  count: number,
  ofData?: readonly string[],
): { classes: readonly string[]; words: string } {
  if (count === IMAGENET_CLASSES.length) return { classes: IMAGENET_CLASSES, words: "ImageNet's classes" };
  if (count === ofData?.length) return { classes: ofData, words: `the data's ${count} classes in their order` };
  return { classes: numberedClasses(count), words: `${count} numbered classes` };
}
