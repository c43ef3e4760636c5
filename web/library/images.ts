// The kinds of image that a browser has.

import type { Image } from './types.ts';

const DRAWABLE = /^\[object (HTML(Image|Canvas|Video)Element|OffscreenCanvas|VideoFrame|ImageBitmap|ImageData)\]$/;

export const isAddress = (given: unknown): given is string | URL => typeof given === 'string' || given instanceof URL;

/** By its tag, since a worker lacks most of these classes. */
export const isDrawable = (given: unknown): given is Exclude<Image, Blob | string | URL> =>
  DRAWABLE.test(Object.prototype.toString.call(given));

/** As it is now, without a colour profile's changes. An `<img>` is waited for. */
export async function bitmapOf(source: ImageBitmapSource): Promise<ImageBitmap> {
  if ('decode' in source) await source.decode();
  return createImageBitmap(source, { colorSpaceConversion: 'none', premultiplyAlpha: 'none' });
}
