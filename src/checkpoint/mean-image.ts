// A mean image: [3, height, width], RGB from 0 to 255, in a .npy file, a checkpoint and the state alike.

import { formatShape } from '../graph/shape.ts';
import { MAX_SIDE } from '../settings/values.ts';
import { UserError } from '../util/errors.ts';
import type { StoredTensor } from './safetensors.ts';

/** Its name in a checkpoint and in the state. */
export const MEAN_IMAGE = 'mean_image';

export function checkMeanImage(image: StoredTensor, source: string): StoredTensor {
  const { shape, values } = image;
  const refuse = (fault: string): never => {
    throw new UserError(
      'invalid-weights',
      `${source} ${fault}. A mean image is [3, height, width], in RGB from 0 to 255. "tandem mean" computes one.`,
    );
  };
  if (shape.length !== 3 || shape[0] !== 3) refuse(`holds an array of ${formatShape(shape)}`);
  if (shape.some((length) => length < 1 || length > MAX_SIDE)) refuse(`has a side outside 1 to ${MAX_SIDE}`);
  const stray = values.find((value) => !(value >= 0 && value <= 255));
  if (stray !== undefined) refuse(`holds the value ${stray}`);
  if (values.every((value) => value <= 1) && values.some(Boolean)) refuse('holds values from 0 to 1');
  return image;
}

export function sidesOf({ shape }: StoredTensor): [number, number] {
  return [shape[1]!, shape[2]!];
}
