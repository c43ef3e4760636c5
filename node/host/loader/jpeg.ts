// Decodes plain JPEGs on the calling thread, to the same bits as libjpeg, and only as far as a crop needs.
// sharp spends longer on setting up a small image than this does on all of it, and works in a pool that threads share.

import { upright, uprightSize } from '../../../src/augment/orientation.ts';
import { type Dimensions, type Needed, type Picture, reducedBy, wholeOf } from '../../../src/augment/picture.ts';
import { inWholeVectors, workspace } from '../../../src/augment/simd.ts';
import { MOST_PIXELS } from '../../../src/util/limits.ts';
import type { Allocate } from './bytes.ts';
import { readJpegHeader } from './jpeg-header.ts';

/** assembly/jpeg/decode.ts */
interface Kernels {
  setFrame(width: number, height: number, components: number, across: number, down: number, reduction: number): void;
  setComponent(component: number, steps: number, dc: number, ac: number): void;
  setPlanes(start: number, bytesEach: number, rowBytes: number): void;
  setBox(left: number, top: number, width: number, height: number): void;
  readScan(scan: number, fileEnd: number, room: number, restartInterval: number): number;
  writeRgb(to: number, lines: number): void;
}

/** Larger images are left to sharp, which holds fewer copies of one. */
const MOST = { pixels: 2 ** 24, bytes: 2 ** 25 };
/** More than six blocks can take, which is how far reading may run past the data before that is noticed. */
const OVERRUN_BYTES = 2048;
/** Rows are worked on 16 pixels at a time, from any even pixel. */
const SPARE_PIXELS = 16;

/**
 * Null unless the file is a plain JPEG, and sound as far as it is read. Only the box that `needed` gives is sure to be
 * filled in the array that `allocate` gives.
 */
export function decodePlainJpeg(
  file: Buffer,
  needed: (size: Dimensions) => Needed,
  allocate: Allocate,
): Picture | null {
  const header = readJpegHeader(file);
  if (!header) return null;
  const { components, orientation } = header;
  // A block takes two bits at the least.
  if (header.width * header.height > Math.min(MOST_PIXELS, 256 * file.length) || file.length > MOST.bytes) return null;

  const { reduction = 1, ...wanted } = needed(uprightSize(header, orientation));
  const { width, height } = reducedBy(header, reduction);
  if (width * height > MOST.pixels || (reduction === 1 && (orientation > 1 || header.hasOthers))) return null;
  const box = orientation > 1 ? wholeOf({ width, height }) : wanted;
  const stride = inWholeVectors(width) + SPARE_PIXELS;
  const planeBytes = stride * inWholeVectors(height);
  const rgbBytes = 3 * width * box.height;
  const sizes = {
    file: file.length,
    bits: OVERRUN_BYTES + file.length,
    planes: components.length * planeBytes,
    lines: 2 * stride,
    rgb: rgbBytes + 3 * SPARE_PIXELS,
  };
  const { kernels, bytes, at } = workspace<Kernels, keyof typeof sizes>(sizes);
  bytes.set(file, at.file);
  kernels.setFrame(width, height, components.length, header.across, header.down, reduction);
  for (const [index, { steps, dc, ac }] of components.entries()) {
    kernels.setComponent(index, at.file + steps, at.file + dc, at.file + ac);
  }
  kernels.setPlanes(at.planes, planeBytes, stride);
  kernels.setBox(box.left, box.top, box.width, box.height);
  const [scan, fileEnd] = [at.file + header.scan, at.file + file.length];
  if (!kernels.readScan(scan, fileEnd, at.bits + sizes.bits, header.restartInterval)) return null;
  kernels.writeRgb(at.rgb, at.lines);

  const data = allocate(3 * width * height);
  data.set(bytes.subarray(at.rgb, at.rgb + rgbBytes), 3 * width * box.top);
  return upright({ width, height, data }, orientation);
}
