// Resampling with Pillow's arithmetic, since published weights were trained and scored on its pixels:
// rows, then columns, with fixed-point weights and 8-bit values between the two.

import type { Filter } from './filters.ts';
import { type Picture, paste } from './picture.ts';
import { inWholeVectors, workspace } from './simd.ts';
import { type Span, type Taps, tapsFor } from './taps.ts';

export interface View {
  readonly rows: Span;
  readonly columns: Span;
  readonly flip: boolean;
}

/** assembly/resample.ts */
interface Kernels {
  transpose(from: number, fromStep: number, lines: number, length: number, to: number, toStep: number): void;
  filterLines(
    from: number,
    fromStep: number,
    length: number,
    taps: number,
    tapsStep: number,
    lines: number,
    to: number,
    toStep: number,
  ): void;
}

/** Rows are resampled this many at a time, turned on their side so that a vector holds one byte of each. */
const BAND = 16;

const bytesOf = ({ table }: Taps): Uint8Array => new Uint8Array(table.buffer);

/** Writes the view of an image into `target`, as RGB rows. */
export function resample({ width, data }: Picture, view: View, filter: Filter, target: Uint8Array): void {
  const [down, across] = [tapsFor(view.rows, filter), tapsFor(view.columns, filter)];
  const [sourceRow, usedRow, targetRow] = [width * 3, across.length * 3, view.columns.kept * 3];
  const narrowRow = inWholeVectors(targetRow);
  const sizes = {
    down: down.table.byteLength,
    across: across.table.byteLength,
    band: BAND * sourceRow,
    turned: BAND * inWholeVectors(usedRow),
    filtered: BAND * narrowRow,
    narrow: inWholeVectors(down.length) * narrowRow,
    result: view.rows.kept * targetRow,
  };
  const { kernels, bytes, at } = workspace<Kernels, keyof typeof sizes>(sizes);
  bytes.set(bytesOf(down), at.down);
  bytes.set(bytesOf(across), at.across);

  const column = 3 * BAND;
  const [first, next] = view.flip ? [at.filtered + (view.columns.kept - 1) * column, -column] : [at.filtered, column];
  for (let row = 0; row < down.length; row += BAND) {
    const from = (down.start + row) * sourceRow + across.start * 3;
    bytes.set(data.subarray(from, from + (BAND - 1) * sourceRow + usedRow), at.band);
    kernels.transpose(at.band, sourceRow, BAND, usedRow, at.turned, BAND);
    kernels.filterLines(at.turned, column, column, at.across, 4 * across.stride, view.columns.kept, first, next);
    kernels.transpose(at.filtered, BAND, targetRow, BAND, at.narrow + row * narrowRow, narrowRow);
  }
  kernels.filterLines(at.narrow, narrowRow, targetRow, at.down, 4 * down.stride, view.rows.kept, at.result, targetRow);
  target.set(bytes.subarray(at.result, at.result + sizes.result));
}

/** The part of a span that lies on the scaled image. */
function inside(span: Span): Span {
  const offset = Math.max(0, span.offset);
  return { ...span, offset, kept: Math.min(span.scaled, span.offset + span.kept) - offset };
}

/** The same for a view that may reach beyond the scaled image, where it sees `grey`. */
export function resamplePadded(picture: Picture, view: View, filter: Filter, grey: number, target: Uint8Array): void {
  target.fill(grey);
  const [rows, columns] = [inside(view.rows), inside(view.columns)];
  if (rows.kept <= 0 || columns.kept <= 0) return;
  const part = { width: columns.kept, height: rows.kept, data: new Uint8Array(rows.kept * columns.kept * 3) };
  resample(picture, { rows, columns, flip: view.flip }, filter, part.data);
  const whole = { width: view.columns.kept, height: view.rows.kept, data: target };
  const before = columns.offset - view.columns.offset;
  paste(part, whole, view.flip ? whole.width - part.width - before : before, rows.offset - view.rows.offset);
}
