// The header of a plain JPEG: one baseline scan of grey or YCbCr. Most photographs are that.

import type { Dimensions } from '../../../src/augment/picture.ts';
import { shortTag } from './tiff-tag.ts';

/** Where a component's quantisation steps and Huffman tables lie in the file. */
interface Tables {
  readonly steps: number;
  readonly dc: number;
  readonly ac: number;
}

interface JpegHeader extends Dimensions {
  /** How many samples of luma there are to one of chroma. */
  readonly across: number;
  readonly down: number;
  readonly components: readonly Tables[];
  readonly restartInterval: number;
  /** EXIF's. */
  readonly orientation: number;
  /** Whether other images follow, such as a phone's gain map. */
  readonly hasOthers: boolean;
  /** Where the coded data starts. */
  readonly scan: number;
}

const MARKER = {
  baseline: 0xffc0,
  huffman: 0xffc4,
  start: 0xffd8,
  scan: 0xffda,
  quantisation: 0xffdb,
  restartInterval: 0xffdd,
  firstApplication: 0xffe0,
  exif: 0xffe1,
  pictures: 0xffe2,
  adobe: 0xffee,
  lastApplication: 0xffef,
  comment: 0xfffe,
} as const;

/** Luma's sampling factors in 4:4:4, 4:2:2 and 4:2:0. */
const SAMPLINGS = [0x11, 0x21, 0x22];
const ORIENTATION_TAG = 0x0112;
const ADOBE_YCBCR = 1;
/** libjpeg refuses longer sides, and does not blend the chroma of narrower images. */
const SIDE = { least: 5, most: 65500 };

const startsWith = (body: Buffer, text: string): boolean => body.toString('latin1', 0, text.length) === text;

function orientationIn(exif: Buffer): number {
  return shortTag(exif.subarray('Exif\0\0'.length), ORIENTATION_TAG) || 1;
}

/** Whether a segment that holds no table leaves the pixels as they are coded. */
function isHarmless(marker: number, body: Buffer): boolean {
  if (marker === MARKER.adobe && startsWith(body, 'Adobe')) return body[11] === ADOBE_YCBCR;
  return marker === MARKER.comment || (marker >= MARKER.firstApplication && marker <= MARKER.lastApplication);
}

/** Notes where each table of a segment starts, under its first byte. False unless they fill it and are 8-bit. */
function findTables(marker: number, body: Buffer, offset: number, found: Map<number, number>): boolean {
  const isHuffman = marker === MARKER.huffman;
  let at = 0;
  while (at < body.length) {
    const name = body[at++]!;
    found.set(name, offset + at);
    const length = isHuffman ? body.subarray(at, at + 16).reduce((sum, count) => sum + count, 16) : 64;
    if ((isHuffman ? name & ~0x10 : name) > 3 || length > 16 + 256) return false;
    at += length;
  }
  return at === body.length;
}

function describe(
  frame: Buffer,
  scan: Buffer,
  steps: ReadonlyMap<number, number>,
  codes: ReadonlyMap<number, number>,
): Omit<JpegHeader, 'restartInterval' | 'orientation' | 'hasOthers' | 'scan'> | null {
  const [height, width, count] = [frame.readUInt16BE(1), frame.readUInt16BE(3), frame[5]];
  if (frame[0] !== 8 || (count !== 1 && count !== 3) || frame.length !== 6 + 3 * count) return null;
  if (Math.min(width, height) < SIDE.least || Math.max(width, height) > SIDE.most) return null;
  // All the components, and all of each block's coefficients.
  if (scan[0] !== count || scan.length !== 4 + 2 * count || scan.readUIntBE(1 + 2 * count, 3) !== 0x003f00) return null;
  const sampling = frame[7]!;
  if (!SAMPLINGS.includes(sampling)) return null;

  const components: Tables[] = [];
  for (let index = 0; index < count; index++) {
    const [id, factors, stepsName] = frame.subarray(6 + 3 * index);
    const [scannedId, codeNames] = scan.subarray(1 + 2 * index);
    // Other ids, such as the letters RGB, may mean other colours.
    if (id !== scannedId || id !== frame[6]! + index || (index > 0 && factors !== 0x11)) return null;
    const tables = [steps.get(stepsName!), codes.get(codeNames! >> 4), codes.get(0x10 | (codeNames! & 15))] as const;
    if (tables.includes(undefined)) return null;
    components.push({ steps: tables[0]!, dc: tables[1]!, ac: tables[2]! });
  }
  const [across, down] = count === 1 ? [1, 1] : [sampling >> 4, sampling & 15];
  return { width, height, across, down, components };
}

function walk(file: Buffer): JpegHeader | null {
  if (file.readUInt16BE(0) !== MARKER.start) return null;
  const [steps, codes] = [new Map<number, number>(), new Map<number, number>()];
  let frame: Buffer | undefined;
  let [restartInterval, orientation, hasOthers] = [0, 1, false];
  for (let at = 2; ; ) {
    const [marker, start, end] = [file.readUInt16BE(at), at + 4, at + 2 + file.readUInt16BE(at + 2)];
    if (end < start || end > file.length) return null;
    const body = file.subarray(start, end);
    if (marker === MARKER.scan) {
      const described = frame && describe(frame, body, steps, codes);
      return described && orientation <= 8
        ? { ...described, restartInterval, orientation, hasOthers, scan: end }
        : null;
    }
    if (marker === MARKER.baseline && !frame) frame = body;
    else if (marker === MARKER.restartInterval && body.length === 2) restartInterval = body.readUInt16BE(0);
    else if (marker === MARKER.exif && startsWith(body, 'Exif'))
      orientation = Math.max(orientation, orientationIn(body));
    else if (marker === MARKER.pictures && startsWith(body, 'MPF')) hasOthers = true;
    else if (marker === MARKER.huffman || marker === MARKER.quantisation) {
      if (!findTables(marker, body, start, marker === MARKER.huffman ? codes : steps)) return null;
    } else if (!isHarmless(marker, body)) return null;
    at = end;
  }
}

/** Null for any other file, sound or not. */
export function readJpegHeader(file: Buffer): JpegHeader | null {
  try {
    return walk(file);
  } catch (error) {
    // A read beyond the file or a segment.
    if (error instanceof RangeError) return null;
    throw error;
  }
}
