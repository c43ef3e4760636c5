// Gives what node/loader/decode.ts gives, by the rules in docs/data.md.

import { imageMeta } from 'image-meta';
import { FORMAT_NAMES, MAX_PIXELS, type Picture, sniffFormat } from '../../src/augment/picture.ts';
import { causeOf, reasonOf } from '../data/failures.ts';

/** A large picture passes through the canvas in bands, so that it is not held three times over. */
const BAND_PIXELS = 2 ** 22;

function pixelsOf(bitmap: ImageBitmap): Picture {
  const { width, height } = bitmap;
  const rows = Math.min(height, Math.ceil(BAND_PIXELS / width));
  // This keeps the canvas off the GPU, which is busy training.
  const context = new OffscreenCanvas(width, rows).getContext('2d', { willReadFrequently: true })!;
  context.fillStyle = 'white';
  const data = new Uint8Array(width * height * 3);
  for (let top = 0, to = 0; top < height; top += rows) {
    context.fillRect(0, 0, width, rows);
    context.drawImage(bitmap, 0, -top);
    const rgba = context.getImageData(0, 0, width, Math.min(rows, height - top)).data;
    for (let from = 0; from < rgba.length; from += 4) {
      data[to++] = rgba[from]!;
      data[to++] = rgba[from + 1]!;
      data[to++] = rgba[from + 2]!;
    }
  }
  return { width, height, data };
}

/** Zero if the header is broken, which the decoder will find too. */
function declaredPixels(bytes: Uint8Array): number {
  try {
    const { width = 0, height = 0 } = imageMeta(bytes);
    return width * height;
  } catch {
    return 0;
  }
}

/** An error's message is worded to follow the file's name. */
export async function decodePicture(blob: Blob): Promise<Picture> {
  const buffer = await blob.arrayBuffer().catch((error: unknown) => {
    throw new Error(causeOf(error));
  });
  const bytes = new Uint8Array(buffer);
  const format = sniffFormat(bytes);
  if (!format) throw new Error(bytes.length === 0 ? 'is empty' : `is not a ${FORMAT_NAMES} picture`);
  if (declaredPixels(bytes) > MAX_PIXELS) throw new Error(`has more than ${MAX_PIXELS} pixels`);
  let bitmap: ImageBitmap | undefined;
  try {
    bitmap = await createImageBitmap(blob, { colorSpaceConversion: 'none' });
    return pixelsOf(bitmap);
  } catch (error) {
    throw new Error(`is a damaged ${format.toUpperCase()} (${reasonOf(error)})`);
  } finally {
    bitmap?.close();
  }
}
