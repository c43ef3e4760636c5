// MXNet's RecordIO: finding a file's records, and taking the image out of one.

import { Column } from '../column.ts';
import { type Labels, summariseLabels } from '../labels/labels.ts';

const MAGIC = 0xced7230a;
/** The magic, then a word that holds the part's kind and length. */
const PART_HEADER = 8;
const KIND = { whole: 0, first: 1, middle: 2, last: 3 };
/** The number of packed labels, a single label, and two ids. */
const IMAGE_HEADER = 24;

/** So much of a record is looked at for its labels. */
const HEAD = 256;
/** Small records are read many at a time. Of large ones, only the heads are read. */
const READ_AHEAD = { bytes: 2 ** 18, recordsBelow: 2 ** 14 };
/** A large file is scanned in several places at once, which hides a disk's or a network's latency. */
const LANES = { most: 16, leastBytes: 2 ** 22 };
/**
 * An image is cut into parts once in 2³² words. Each false start may cost a search, so after so many the rest of a lane
 * counts as damaged.
 */
const MOST = { parts: 64, falseStarts: 1000 };

export interface RandomAccess {
  readonly size: number;
  read(offset: number, length: number): Promise<Uint8Array>;
}

/** A record, or a stretch of bytes that holds none, whose `count` of labels is 0. */
export interface RecordRow extends Labels {
  readonly start: number;
  readonly end: number;
  readonly id: number;
}

const COLUMNS = 6;

/** A file's rows in order, flat, so that they are quick to store and to send. */
export type RecordTable = Float64Array;

export const rowCount = (table: RecordTable): number => Math.floor(table.length / COLUMNS);

export function rowAt(table: RecordTable, row: number): RecordRow {
  const at = row * COLUMNS;
  return {
    start: table[at]!,
    end: table[at + 1]!,
    id: table[at + 2]!,
    count: table[at + 3]!,
    first: table[at + 4]!,
    ofBox: table[at + 5]!,
  };
}

function addRow(cells: Column<Float64Array>, { start, end, id, count, first, ofBox }: RecordRow): void {
  for (const cell of [start, end, id, count, first, ofBox]) cells.push(cell);
}

const viewOf = (bytes: Uint8Array): DataView => new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
const padded = (length: number): number => 4 * Math.ceil(length / 4);

function partAt(view: DataView, at: number): { kind: number; length: number } | null {
  if (at + PART_HEADER > view.byteLength || view.getUint32(at, true) !== MAGIC) return null;
  const word = view.getUint32(at + 4, true);
  return { kind: word >>> 29, length: word % 2 ** 29 };
}

const startsRecord = (view: DataView, at: number): boolean => (partAt(view, at)?.kind ?? KIND.last) <= KIND.first;

export function isRecordIO(start: Uint8Array): boolean {
  return startsRecord(viewOf(start), 0);
}

/** As much of a record's content as `bytes` hold. The writer cut it at each magic in it, and left the magic out. */
function joinParts(bytes: Uint8Array): Uint8Array {
  const view = viewOf(bytes);
  const first = partAt(view, 0);
  if (first?.kind === KIND.whole) return bytes.subarray(PART_HEADER, PART_HEADER + first.length);
  const joined = new Uint8Array(bytes.length);
  let filled = 0;
  for (let at = 0, part = first; part; part = part.kind === KIND.last ? null : partAt(view, at)) {
    const magic = bytes.subarray(at, at === 0 ? 0 : at + 4);
    for (const piece of [magic, bytes.subarray(at + PART_HEADER, at + PART_HEADER + part.length)]) {
      joined.set(piece, filled);
      filled += piece.length;
    }
    at += PART_HEADER + padded(part.length);
  }
  return joined.subarray(0, filled);
}

interface Header {
  readonly id: number;
  readonly labels: Labels;
  readonly pictureAt: number;
}

/** Null unless a content of `length` bytes has room for the header that it begins with. `view` has `seen` of them. */
function readHeader(view: DataView, from: number, seen: number, length: number): Header | null {
  if (seen < IMAGE_HEADER) return null;
  const packed = view.getUint32(from, true);
  const pictureAt = IMAGE_HEADER + 4 * packed;
  if (pictureAt > length) return null;
  const labelAt = (index: number): number => {
    const at = packed === 0 ? 4 : IMAGE_HEADER + 4 * index;
    return at + 4 <= seen ? view.getFloat32(from + at, true) : Number.NaN;
  };
  const id = view.getUint32(from + 8, true) + 2 ** 32 * view.getUint32(from + 12, true);
  return { id, pictureAt, labels: summariseLabels(Math.max(1, packed), labelAt) };
}

function rowOf(start: number, end: number, { id, labels: { count, first, ofBox } }: Header): RecordRow {
  return { start, end, id, count, first, ofBox };
}

/** Walks the records that lie before `limit`. */
class Lane {
  private held: Uint8Array = new Uint8Array();
  private heldView = viewOf(this.held);
  private heldFrom = 0;
  private ahead = HEAD;

  constructor(
    private readonly file: RandomAccess,
    private readonly limit: number,
  ) {}

  /** At least `length` bytes from `offset` on, where the lane has them. */
  private async bytesAt(offset: number, length: number): Promise<Uint8Array> {
    if (offset < this.heldFrom || Math.min(this.limit, offset + length) > this.heldFrom + this.held.length) {
      this.held = await this.file.read(offset, Math.min(this.limit - offset, Math.max(length, this.ahead)));
      this.heldView = viewOf(this.held);
      this.heldFrom = offset;
    }
    return this.held.subarray(offset - this.heldFrom);
  }

  /** Where the first record at or after `from` starts, or the limit. No content holds the magic at a multiple of 4. */
  async findStart(from: number): Promise<number> {
    this.ahead = READ_AHEAD.bytes;
    for (let offset = from; offset + PART_HEADER <= this.limit; ) {
      const view = viewOf(await this.bytesAt(offset, PART_HEADER));
      if (view.byteLength < PART_HEADER) break;
      for (let at = 0; at + PART_HEADER <= view.byteLength; at += 4, offset += 4) {
        if (view.getUint32(at, true) === MAGIC && startsRecord(view, at)) return offset;
      }
    }
    return this.limit;
  }

  /** A record of one part that is held, with the start of another after it. Most are, and these need no waiting. */
  private plainRecordAt(start: number): RecordRow | null {
    const [at, view] = [start - this.heldFrom, this.heldView];
    const part = at >= 0 ? partAt(view, at) : null;
    if (part?.kind !== KIND.whole) return null;
    const size = PART_HEADER + padded(part.length);
    if (!startsRecord(view, at + size)) return null;
    const header = readHeader(view, at + PART_HEADER, Math.min(part.length, HEAD - PART_HEADER), part.length);
    return header && rowOf(start, start + size, header);
  }

  private async recordAt(start: number): Promise<RecordRow | null> {
    const head = joinParts((await this.bytesAt(start, HEAD)).subarray(0, HEAD));
    for (let at = start, length = 0, parts = 0; at < this.limit && parts < MOST.parts; length += 4, parts++) {
      const part = partAt(viewOf(await this.bytesAt(at, PART_HEADER)), 0);
      const [goesOn, ends] = at === start ? [KIND.first, KIND.whole] : [KIND.middle, KIND.last];
      if (!part || (part.kind !== goesOn && part.kind !== ends) || at + PART_HEADER + part.length > this.limit) break;
      length += part.length;
      at += PART_HEADER + padded(part.length);
      if (part.kind === goesOn) continue;
      const header = readHeader(viewOf(head), 0, head.length, length);
      this.ahead = length < READ_AHEAD.recordsBelow ? READ_AHEAD.bytes : HEAD;
      return header && rowOf(start, Math.min(at, this.limit), header);
    }
    return null;
  }

  private async isBoundary(offset: number): Promise<boolean> {
    return offset === this.limit || isRecordIO(await this.bytesAt(offset, PART_HEADER));
  }

  async scan(from: number, onBytes: (count: number) => void): Promise<Column<Float64Array>> {
    const cells = new Column(Float64Array);
    let soundTo = from;
    const addDamageUpTo = (end: number): void => {
      if (soundTo < end) addRow(cells, { start: soundTo, end, id: 0, count: 0, first: 0, ofBox: 0 });
    };
    for (let at = from, falseStarts = 0; at < this.limit && falseStarts < MOST.falseStarts; ) {
      const plain = this.plainRecordAt(at);
      const record = plain ?? (await this.recordAt(at));
      // A length is believed only if it leads to a record: an altered one would hide the good records that it spans.
      const isSound = record && (plain || (await this.isBoundary(record.end)));
      if (!isSound) falseStarts++;
      const next = isSound ? record.end : await this.findStart(at + 4);
      if (record && record.end <= next) {
        addDamageUpTo(at);
        addRow(cells, record);
        soundTo = record.end;
      }
      onBytes(next - at);
      at = next;
    }
    addDamageUpTo(this.limit);
    return cells;
  }
}

/** Reads the head of every record. `onShare` is called a few hundred times at most. */
export async function scanRecords(file: RandomAccess, onShare: (share: number) => void): Promise<RecordTable> {
  const count = Math.min(LANES.most, Math.ceil(file.size / LANES.leastBytes));
  const starts = [0];
  for (let lane = 1; lane < count; lane++) {
    const from = padded(Math.floor((file.size * lane) / count));
    const limit = from + LANES.leastBytes / 4;
    const start = await new Lane(file, limit).findStart(from);
    if (start < limit) starts.push(start);
  }
  let [done, told] = [0, 0];
  const onBytes = (bytes: number): void => {
    done += bytes;
    if (done - told < file.size / 500) return;
    told = done;
    onShare(done / file.size);
  };
  const lanes = starts.map((start, lane) => new Lane(file, starts[lane + 1] ?? file.size).scan(start, onBytes));
  const parts = await Promise.all(lanes);
  const table = new Float64Array(parts.reduce((sum, { length }) => sum + length, 0));
  for (let filled = 0; parts.length > 0; ) {
    const part = parts.shift()!;
    table.set(part.view(), filled);
    filled += part.length;
  }
  return table;
}

/** The encoded image in a record's bytes. Nothing, if they are no record. */
export function pictureInRecord(record: Uint8Array): Uint8Array {
  const content = joinParts(record);
  return content.subarray(readHeader(viewOf(content), 0, content.length, content.length)?.pictureAt ?? content.length);
}
