// Decodes without the browser, for one whose canvas cannot be read or that overlooks damage.

import startJpeg, { type MozJPEGModule } from '@jsquash/jpeg/codec/dec/mozjpeg_dec.js';
import decodeWebp from '@jsquash/webp/decode.js';
import { decode as decodePng } from 'fast-png';
import { GifReader } from 'omggif';
import { upright } from '../../../src/augment/orientation.ts';
import type { Dimensions, Picture } from '../../../src/augment/picture.ts';
import { pictureOf, pictureOfBytes } from '../../../src/augment/rendering.ts';
import { damagedPicture, UnreadablePicture } from '../../../src/data/batches/unreadable.ts';
import { HOW_TO_ALLOW_CANVAS, isCanvasReadable } from '../canvas.ts';
import { reasonOf } from '../data/failures.ts';
import { takeOrientation } from './orientation.ts';

type Bytes = Uint8Array<ArrayBuffer>;

interface Rgba extends Dimensions {
  readonly data: Uint8Array | Uint8ClampedArray | Uint16Array;
}

function needsCanvas(kind: string): UnreadablePicture {
  return new UnreadablePicture(`is ${kind}, which needs the canvas that this browser hides. ${HOW_TO_ALLOW_CANVAS}`);
}

let libjpeg: Promise<MozJPEGModule> | undefined;
let complaints: string[] = [];

async function readJpeg(bytes: Bytes, isStrict: boolean): Promise<Rgba> {
  const options = { noInitialRun: true, printErr: (line: string) => complaints.push(line) };
  const starting: Promise<MozJPEGModule> = libjpeg ?? startJpeg(options);
  libjpeg = starting;
  const decoder = await starting;
  complaints = [];
  let picture: Rgba | null = null;
  try {
    picture = decoder.decode(bytes, false);
  } catch {
    // libjpeg has called exit, and has not freed its memory.
    libjpeg = undefined;
  }
  if (complaints.some((line) => line.includes('color conversion')) && !isCanvasReadable())
    throw needsCanvas('a CMYK JPEG');
  // Of a cut file it only warns, and makes the rest grey.
  if (picture && !complaints.some((line) => isStrict || /premature end/i.test(line))) return picture;
  throw new Error(complaints[0] ?? 'it cannot be decoded');
}

function readPng(bytes: Bytes): Rgba {
  const { width, height, data, depth, channels, palette, transparency } = decodePng(bytes);
  const rowLength = depth < 8 ? Math.ceil((width * depth) / 8) : width * channels;
  const most = 2 ** depth - 1;
  const sampleAt = (row: number, place: number): number =>
    depth < 8
      ? (data[row * rowLength + ((place * depth) >> 3)]! >> (8 - depth - ((place * depth) & 7))) & most
      : data[row * rowLength + place]!;
  const level = (sample: number): number => (depth === 16 ? sample : (sample * 255) / most);
  const isIndexed = palette !== undefined && channels === 1;
  const [colours, hasAlpha] = [channels < 3 ? 1 : 3, channels % 2 === 0];

  const rgba =
    depth === 16 ? new Uint16Array(4 * width * height).fill(most) : new Uint8Array(4 * width * height).fill(255);
  for (let row = 0, to = 0; row < height; row++) {
    for (let place = 0; place < width * channels; place += channels, to += 4) {
      if (isIndexed) {
        rgba.set(palette[sampleAt(row, place)] ?? [0, 0, 0], to);
        continue;
      }
      let isKeyColour = transparency !== undefined;
      for (let channel = 0; channel < 3; channel++) {
        const sample = sampleAt(row, place + (channel % colours));
        rgba[to + channel] = level(sample);
        isKeyColour &&= sample === transparency![channel % colours];
      }
      if (hasAlpha) rgba[to + 3] = level(sampleAt(row, place + colours));
      else if (isKeyColour) rgba[to + 3] = 0;
    }
  }
  return { width, height, data: rgba };
}

function readGif(bytes: Bytes): Rgba {
  const reader = new GifReader(bytes);
  const data = new Uint8Array(4 * reader.width * reader.height);
  reader.decodeAndBlitFrameRGBA(0, data);
  return { width: reader.width, height: reader.height, data };
}

const READERS = {
  jpeg: readJpeg,
  png: readPng,
  webp: (bytes: Bytes): Promise<Rgba> => decodeWebp(bytes.buffer),
  gif: readGif,
};

/** `bytes` fill their buffer, and may be changed. With `isStrict`, any of libjpeg's warnings means damage. */
export async function decodeWithoutCanvas(
  bytes: Bytes,
  format: keyof typeof READERS | 'bmp' | 'avif',
  isStrict = false,
): Promise<Picture> {
  if (format === 'bmp') throw needsCanvas('a BMP');
  if (format === 'avif') throw needsCanvas('an AVIF');
  const orientation = format === 'gif' ? 1 : takeOrientation(bytes, format);
  let rgba: Rgba;
  try {
    rgba = await READERS[format](bytes, isStrict);
  } catch (error) {
    throw error instanceof UnreadablePicture ? error : damagedPicture(format, reasonOf(error));
  }
  const turned = upright(rgba, orientation);
  const { data } = turned;
  if (data instanceof Uint16Array) return pictureOf(turned, { values: data, channels: 4, full: 0xffff });
  return pictureOfBytes(turned, data, 4);
}
