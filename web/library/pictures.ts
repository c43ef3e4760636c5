import type { Picture } from '../../src/augment/picture.ts';
import { UnreadablePicture } from '../../src/data/batches/unreadable.ts';
import type { Pictures } from '../../src/library/classifier.ts';
import { messageOf } from '../../src/util/errors.ts';
import { decodePicture, pixelsOf } from '../host/loader/decode.ts';
import { bitmapOf, isAddress, isDrawable } from './images.ts';
import type { Image } from './types.ts';

async function read(given: Image): Promise<Picture> {
  if (given instanceof Blob) return decodePicture(given);
  try {
    if (isAddress(given)) {
      const response = await fetch(given);
      if (!response.ok) throw new Error(`status ${response.status}`);
      return await decodePicture(await response.blob());
    }
    const bitmap = await bitmapOf(given);
    const picture = pixelsOf(bitmap, 1, 4);
    bitmap.close();
    return picture;
  } catch (error) {
    throw error instanceof UnreadablePicture ? error : new UnreadablePicture(`cannot be read (${messageOf(error)})`);
  }
}

export const PICTURES: Pictures<Image> = {
  kinds: 'files or blobs, addresses, images, canvases, videos or their frames',
  isOne: (given) => given instanceof Blob || isAddress(given) || isDrawable(given),
  nameOf: (given) => (given instanceof File ? given.name : isAddress(given) ? String(given) : undefined),
  read,
};
