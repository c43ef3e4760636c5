// Gives what node/host/loader/decode.ts gives, by the rules in docs/data.md.

import { imageMeta } from 'image-meta';
import { withEndMarker } from '../../../src/augment/jpeg-end.ts';
import { decodeNetpbm } from '../../../src/augment/netpbm.ts';
import { TURNS, uprightSize } from '../../../src/augment/orientation.ts';
import { type Dimensions, isDeepPng, type Picture } from '../../../src/augment/picture.ts';
import { pictureOfBytes } from '../../../src/augment/rendering.ts';
import {
  damagedPicture,
  refuseOversized,
  requireFormat,
  UnreadablePicture,
} from '../../../src/data/batches/unreadable.ts';
import { isCanvasReadable } from '../canvas.ts';
import { causeOf, reasonOf } from '../data/failures.ts';
import { mayBeCut } from './endings.ts';
import { takeOrientation } from './orientation.ts';

/** A large image passes through the canvas in bands, so that it is not held three times over. */
const BAND_PIXELS = 2 ** 22;

let hasCanvas: boolean | undefined;

export function pixelsOf(bitmap: ImageBitmap, orientation: number, channels: 3 | 4): Picture {
  const turn = TURNS[orientation - 1]!;
  const { width, height } = uprightSize(bitmap, orientation);
  const rows = Math.min(height, Math.ceil(BAND_PIXELS / width));
  // This keeps the canvas off the GPU, which is busy training.
  const context = new OffscreenCanvas(width, rows).getContext('2d', { willReadFrequently: true })!;
  const data = new Uint8Array(width * height * channels);
  for (let top = 0, to = 0; top < height; top += rows) {
    context.resetTransform();
    context.clearRect(0, 0, width, rows);
    context.setTransform(...turn, width / 2, height / 2 - top);
    context.drawImage(bitmap, -bitmap.width / 2, -bitmap.height / 2);
    const rgba = context.getImageData(0, 0, width, Math.min(rows, height - top)).data;
    for (let from = 0; from < rgba.length; from += 4) {
      data[to++] = rgba[from]!;
      data[to++] = rgba[from + 1]!;
      data[to++] = rgba[from + 2]!;
      if (channels === 4) data[to++] = rgba[from + 3]!;
    }
  }
  return pictureOfBytes({ width, height }, data, channels);
}

/** Zero if the header is broken, which the decoder will find too. */
function declaredSize(bytes: Uint8Array): Dimensions {
  try {
    const { width = 0, height = 0 } = imageMeta(bytes);
    return { width, height };
  } catch {
    return { width: 0, height: 0 };
  }
}

function readNetpbm(bytes: Uint8Array, format: 'ppm' | 'pgm'): Picture {
  try {
    return decodeNetpbm(bytes, refuseOversized);
  } catch (error) {
    throw error instanceof UnreadablePicture ? error : damagedPicture(format, reasonOf(error));
  }
}

export async function decodePicture(blob: Blob): Promise<Picture> {
  const content = await blob.arrayBuffer().catch((error: unknown) => {
    throw new UnreadablePicture(causeOf(error));
  });
  return decodeContent(content);
}

/** `decodePicture` for a file that has been read. It may change `content`. */
export async function decodeContent(content: ArrayBuffer): Promise<Picture> {
  const bytes = new Uint8Array(content);
  const format = requireFormat(bytes);
  if (format === 'tiff' || format === 'heic') {
    throw new UnreadablePicture(
      `is a ${format.toUpperCase()}, which Tandem reads in Node but not in a browser. Convert it to PNG or JPEG`,
    );
  }
  if (format === 'ppm' || format === 'pgm') return readNetpbm(bytes, format);
  refuseOversized(declaredSize(bytes));
  hasCanvas ??= isCanvasReadable();
  const isDoubted = navigator.userAgent.includes('Firefox/') && mayBeCut(bytes, format);
  const ended = format === 'jpeg' ? withEndMarker(bytes) : undefined;
  // A canvas holds 8 bits.
  if (!hasCanvas || isDoubted || ended || isDeepPng(bytes))
    return (await import('./own-decoders.ts')).decodeWithoutCanvas(ended ?? bytes, format, ended !== undefined);
  // Chromium ignores a WebP's orientation, which it applies to JPEG and PNG.
  const orientation = format === 'webp' ? takeOrientation(bytes, format) : 1;
  const bitmap = await createImageBitmap(new Blob([bytes]), { colorSpaceConversion: 'none' }).catch(
    (error: unknown) => {
      throw damagedPicture(format, reasonOf(error));
    },
  );
  try {
    return pixelsOf(bitmap, orientation, format === 'jpeg' ? 3 : 4);
  } finally {
    bitmap.close();
  }
}
