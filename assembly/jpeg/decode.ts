// Decodes a box of a baseline JPEG. node/host/loader/jpeg.ts reads the header, lays out the memory and calls these in order.
//
// A unit is the blocks that cover one patch of the picture: `across` × `down` of luma, then one each of Cb and Cr.

import { lastPosition, marker, readStretch, startScan } from './bits';
import { colourRow, greyRow, widenRow } from './colour';
import { buildTable, isIrregular, readBlock, setIrregular, TABLE_BYTES } from './huffman';
import { BLOCK_BYTES, COEFFICIENTS, drawBlock, SLOTS } from './idct';

const FIRST_RESTART = 0xd0;
const END_OF_IMAGE = 0xd9;

/** For each of three components: a DC and an AC table, its quantisation steps, and its last DC coefficient. */
const TABLES = memory.data(3 * 2 * TABLE_BYTES, 16);
const STEPS = memory.data(3 * BLOCK_BYTES, 16);
const LEVELS = memory.data(3 * 4, 4);

/** A block at full size, before it is reduced. */
const FULL_BLOCK = memory.data(64, 16);

/** The side of a block in the planes. All sizes here are those of the reduced image. */
let side: usize = 8;
let width: usize = 0;
let height: usize = 0;
let components: usize = 0;
let across: usize = 0;
let down: usize = 0;
/** The components' levels lie `planeBytes` apart, in rows `stride` apart. */
let planes: usize = 0;
let planeBytes: usize = 0;
let stride: usize = 0;
let left: usize = 0;
let top: usize = 0;
let right: usize = 0;
let bottom: usize = 0;

export function setFrame(
  columns: usize,
  rows: usize,
  count: usize,
  lumaAcross: usize,
  lumaDown: usize,
  reduction: usize,
): void {
  side = 8 / reduction;
  width = columns;
  height = rows;
  components = count;
  across = lumaAcross;
  down = lumaDown;
  setIrregular(false);
}

/** The addresses are those of the tables within the file. */
export function setComponent(component: usize, steps: usize, dc: usize, ac: usize): void {
  for (let index: usize = 0; index < 64; index++) {
    store<u16>(STEPS + component * BLOCK_BYTES + load<u8>(SLOTS + index), load<u8>(steps + index));
  }
  buildTable(TABLES + 2 * component * TABLE_BYTES, dc, true);
  buildTable(TABLES + (2 * component + 1) * TABLE_BYTES, ac, false);
}

export function setPlanes(start: usize, bytesEach: usize, rowBytes: usize): void {
  planes = start;
  planeBytes = bytesEach;
  stride = rowBytes;
}

export function setBox(x: usize, y: usize, columns: usize, rows: usize): void {
  left = x;
  top = y;
  right = x + columns;
  bottom = y + rows;
}

/** Averages squares of `FULL_BLOCK`. */
function reduceBlock(to: usize): void {
  const rowsEach: usize = 8 / side;
  const shift = 2 * u32(ctz(rowsEach));
  for (let from = FULL_BLOCK; from < FULL_BLOCK + 64; to += stride) {
    let columns = i16x8.splat(0);
    for (const end = from + 8 * rowsEach; from < end; from += 8) columns = i16x8.add(columns, v128.load8x8_u(from));
    let sums = i32x4.extadd_pairwise_i16x8_u(columns);
    for (let left = side; left < 4; left *= 2) sums = i32x4.extadd_pairwise_i16x8_u(i16x8.narrow_i32x4_u(sums, sums));
    const means = i32x4.shr_u(i32x4.add(sums, i32x4.splat(1 << (shift - 1))), shift);
    // What goes past the block is overwritten by the next one.
    v128.store32_lane(to, i8x16.shuffle(means, means, 0, 4, 8, 12, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0), 0);
  }
}

/** A block that is not wanted must still be read, since nothing says where the next begins. */
function readUnit(position: u32, column: usize, row: usize, isWanted: bool): u32 {
  for (let component: usize = 0; component < components; component++) {
    const dc = TABLES + 2 * component * TABLE_BYTES;
    const level = LEVELS + 4 * component;
    const columns: usize = component ? 1 : across;
    const rows: usize = component ? 1 : down;
    for (let y = row * rows; y < (row + 1) * rows; y++) {
      for (let x = column * columns; x < (column + 1) * columns; x++) {
        if (!isWanted) {
          position = inline.always(readBlock(position, dc, dc + TABLE_BYTES, level, false));
          continue;
        }
        position = inline.always(readBlock(position, dc, dc + TABLE_BYTES, level, true));
        const to = planes + component * planeBytes + side * (y * stride + x);
        const isFull = side === 8;
        if (!drawBlock(STEPS + component * BLOCK_BYTES, isFull ? to : FULL_BLOCK, isFull ? stride : 8))
          setIrregular(true);
        if (!isFull) reduceBlock(to);
      }
    }
  }
  return position;
}

/**
 * Fills the planes under the box. `interval` is the units between restart markers, or 0. False if the scan is damaged
 * before the box ends, or the file does not end with it.
 */
export function readScan(scan: usize, fileEnd: usize, room: usize, interval: u32): bool {
  if (isIrregular) return false;
  const unitWidth = across * side;
  const unitHeight = down * side;
  memory.fill(COEFFICIENTS, 0, BLOCK_BYTES);
  memory.fill(LEVELS, 0, 3 * 4);
  startScan(scan, fileEnd, room);
  let position = readStretch();
  let restarts: u32 = 0;
  let sinceRestart: u32 = 0;
  // Halved chroma is blended with its neighbours, so a unit is wanted if it comes within a pixel of the box.
  for (let row: usize = 0; row * unitHeight < min(height, bottom + down - 1); row++) {
    const isRowWanted = (row + 1) * unitHeight + down - 1 > top;
    for (let column: usize = 0, x: usize = 0; x < width; column++, x += unitWidth) {
      if (interval && sinceRestart++ === interval) {
        if (marker !== FIRST_RESTART + (restarts++ & 7)) return false;
        position = readStretch();
        memory.fill(LEVELS, 0, 3 * 4);
        sinceRestart = 1;
      }
      const isWanted = isRowWanted && x + unitWidth + across - 1 > left && x < right + across - 1;
      position = inline.always(readUnit(position, column, row, isWanted));
      if (isIrregular || position < lastPosition) return false;
    }
  }
  while ((marker & ~7) === FIRST_RESTART) readStretch();
  return marker === END_OF_IMAGE;
}

/** Writes the box's rows at the picture's full width. `lines` has room for two rows of a plane. */
export function writeRgb(to: usize, lines: usize): void {
  const start = left & ~1;
  const chromaWidth = (width + 1) >> 1;
  for (let y = top; y < bottom; y++, to += 3 * width) {
    const luma = planes + y * stride;
    if (components === 1) greyRow(luma, start, right, to);
    else if (across === 1) colourRow(luma, luma + planeBytes, luma + 2 * planeBytes, start, right, to);
    else {
      const near = y / down;
      const far = down === 1 ? y : y & 1 ? min(y + 1, height - 1) >> 1 : (max<usize>(y, 1) - 1) >> 1;
      for (let chroma: usize = 0; chroma < 2; chroma++) {
        const plane = planes + (chroma + 1) * planeBytes;
        const line = lines + chroma * stride;
        widenRow(plane + near * stride, plane + far * stride, chromaWidth, down === 2, start, right, line);
      }
      colourRow(luma, lines, lines + stride, start, right, to);
    }
  }
}
