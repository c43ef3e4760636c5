// Finds a tar's members by reading its headers alone. Tar libraries either stream every byte or need Node.

import { UserError } from '../../util/errors.ts';
import { isOverlong, OVERLONG_PATH } from '../../util/limits.ts';
import type { ByteRange } from '../files.ts';

export const BLOCK = 512;
export const TAR_FILE = /\.tar$/i;
export const COMPRESSED_TAR = /\.(tar\.(gz|bz2|xz|zst|zstd|lz4)|tgz|tbz2?|txz|tzst)$/i;

const FIELD = {
  name: [0, 100],
  size: [124, 136],
  checksum: [148, 156],
  magic: [257, 263],
  prefix: [345, 500],
} as const;
const TYPE_AT = 156;
/** Of a long name or a pax header, and of the zeros after a tar's end. */
const MOST_BYTES = 2 ** 20;
/** Reads grow while little is skipped between them, so that small images are read many at a time. */
const READ_AHEAD = { least: 2 ** 12, most: 2 ** 18, skipsBelow: 2 ** 13 };

const DECOMPRESSORS = Object.entries({
  '\x1f\x8b': 'gunzip',
  BZh: 'bunzip2',
  '\xfd7zXZ': 'unxz',
  '\x28\xb5\x2f\xfd': 'unzstd',
  '\x04\x22\x4d\x18': 'unlz4',
});

/** As much of a range as the file has. */
export type ReadRange = (offset: number, length: number) => Promise<Uint8Array>;

export interface TarMember extends ByteRange {
  /** Without a leading `./` or `/`. */
  readonly name: string;
  /** False for a link, a device or a sparse file. */
  readonly isPlain: boolean;
}

const decoder = new TextDecoder('utf-8', { ignoreBOM: true });

function textOf(bytes: Uint8Array): string {
  const end = bytes.indexOf(0);
  return end === 0 ? '' : decoder.decode(end < 0 ? bytes : bytes.subarray(0, end));
}

/** Octal text or, as GNU tar writes 8 GiB and more, base 256. NaN for anything else. */
function numberIn(header: Uint8Array, [start, end]: readonly [number, number]): number {
  if (header[start] === 0x80) return header.subarray(start + 1, end).reduce((sum, byte) => 256 * sum + byte, 0);
  let value = 0;
  for (let at = start; at < end && header[at] !== 0; at++) {
    const digit = header[at]! - 0x30;
    if (digit >= 0 && digit < 8) value = 8 * value + digit;
    else if (header[at] !== 0x20) return Number.NaN;
  }
  return value;
}

export function isTarHeader(bytes: Uint8Array): boolean {
  if (bytes.length < BLOCK) return false;
  const [start, end] = FIELD.checksum;
  let sum = 0;
  for (let at = 0; at < BLOCK; at++) sum += at >= start && at < end ? 0x20 : bytes[at]!;
  return sum === numberIn(bytes, FIELD.checksum);
}

/** GNU's form keeps other things where POSIX has the start of the path. */
function nameIn(header: Uint8Array): string {
  const name = textOf(header.subarray(...FIELD.name));
  const hasPrefix = header[FIELD.prefix[0]] !== 0 && textOf(header.subarray(...FIELD.magic)) === 'ustar';
  return hasPrefix ? `${textOf(header.subarray(...FIELD.prefix))}/${name}` : name;
}

/** Records of the form `<length> key=value\n`. Undefined if they have another. */
function paxRecords(bytes: Uint8Array): [string, string][] | undefined {
  const records: [string, string][] = [];
  for (let at = 0; at < bytes.length && bytes[at] !== 0; ) {
    const length = Number.parseInt(String.fromCharCode(...bytes.subarray(at, at + 8)), 10);
    const record = length > 0 && /^\d+ ([^=]+)=(.*)\n$/s.exec(decoder.decode(bytes.subarray(at, at + length)));
    if (!record) return undefined;
    records.push([record[1]!, record[2]!]);
    at += length;
  }
  return records;
}

export function compressedError(path: string, start: Uint8Array): UserError | undefined {
  const text = String.fromCharCode(...start.subarray(0, 8));
  const command = DECOMPRESSORS.find(([magic]) => text.startsWith(magic))?.[1];
  if (!command) return undefined;
  return new UserError(
    'invalid-data',
    `${path} is compressed, so its images cannot be read where they lie. Make a plain .tar of it with ${command}, ` +
      'and so of any other shards: images hardly grow by it. An archive of a folder can be unpacked instead.',
  );
}

/** A tar that is a whole file, or lies `within` one. Offsets are the file's. */
export class Tar {
  private held: Uint8Array = new Uint8Array();
  private heldFrom = 0;
  private ahead = READ_AHEAD.least;
  /** Nothing is asked for from here on. */
  private end: number;

  /** `path` names it in errors. */
  constructor(
    private readonly path: string,
    private readonly read: ReadRange,
    private readonly within: ByteRange = { offset: 0, length: Number.MAX_SAFE_INTEGER },
  ) {
    this.end = within.offset + within.length;
  }

  /** As much of the range as the tar has. */
  async bytesAt({ offset, length }: ByteRange): Promise<Uint8Array> {
    const heldTo = this.heldFrom + this.held.length;
    if (offset < this.heldFrom || Math.min(this.end, offset + length) > heldTo) {
      const isNear = offset - heldTo < READ_AHEAD.skipsBelow;
      this.ahead = isNear ? Math.min(READ_AHEAD.most, 2 * this.ahead) : READ_AHEAD.least;
      const asked = Math.min(this.end - offset, Math.max(length, this.ahead));
      this.held = asked > 0 ? await this.read(offset, asked) : new Uint8Array();
      this.heldFrom = offset;
      if (this.held.length < asked) this.end = offset + this.held.length;
    }
    return this.held.subarray(offset - this.heldFrom, offset - this.heldFrom + length);
  }

  private fault(what: string): UserError {
    return new UserError('invalid-data', `${this.path} ${what}. Download or copy it again.`);
  }

  private damage(at: number): UserError {
    return this.fault(`is damaged at byte ${at - this.within.offset}`);
  }

  /** Where the next header is, past any zeros, as between tars that were joined. Undefined at the end. */
  private async afterZeros(from: number): Promise<number | undefined> {
    for (let offset = from; offset - from <= MOST_BYTES; offset += BLOCK) {
      const block = await this.bytesAt({ offset, length: BLOCK });
      if (block.some(Boolean)) return offset;
      if (block.length === BLOCK) continue;
      // Without its closing zeros, a tar that was cut between two members would pass for a whole one.
      if (offset > from) return undefined;
      throw this.fault(from === this.within.offset && block.length === 0 ? 'is empty' : 'is cut short');
    }
    // As in a download that was given its full size at the start.
    throw this.fault(`holds only zeros from byte ${from - this.within.offset}`);
  }

  private notHeader(at: number, bytes: Uint8Array): UserError {
    if (at === this.within.offset) return compressedError(this.path, bytes) ?? this.fault('is not a tar');
    return bytes.length < BLOCK ? this.fault('is cut short') : this.damage(at);
  }

  /** What a pax header or one of GNU's long names says of the next member. */
  private async extension(type: string, content: ByteRange): Promise<[string, string][]> {
    if (content.length > MOST_BYTES) throw this.damage(content.offset);
    const bytes = await this.bytesAt(content);
    if (bytes.length < content.length) throw this.fault('is cut short');
    const records = type === 'L' ? [['path', textOf(bytes)] as [string, string]] : paxRecords(bytes);
    if (!records) throw this.damage(content.offset);
    return records;
  }

  /** All but the folders, in order. A member that the file cuts short is given, and the error follows it. */
  async *members(): AsyncGenerator<TarMember, void> {
    const said = new Map<string, string>();
    for (let at: number | undefined = this.within.offset; at !== undefined; ) {
      const header = await this.bytesAt({ offset: at, length: BLOCK });
      if (!isTarHeader(header)) {
        if (header.some(Boolean)) throw this.notHeader(at, header);
        at = await this.afterZeros(at);
        continue;
      }
      const type = String.fromCharCode(header[TYPE_AT] || 0x30);
      const isMember = !'xXgLKV'.includes(type);
      const stated = isMember && said.has('size') ? Number(said.get('size')) : numberIn(header, FIELD.size);
      // Links, devices and folders have no content, whatever size they state.
      const content: ByteRange = { offset: at + BLOCK, length: '123456'.includes(type) ? 0 : stated };
      const next: number = content.offset + BLOCK * Math.ceil(content.length / BLOCK);
      if (!Number.isInteger(content.length) || content.length < 0 || !Number.isSafeInteger(next)) throw this.damage(at);
      if ('xXL'.includes(type)) for (const [key, value] of await this.extension(type, content)) said.set(key, value);
      if (isMember) {
        const written = said.get('path') ?? nameIn(header);
        if (isOverlong(written)) throw this.fault(`has ${OVERLONG_PATH} at byte ${at - this.within.offset}`);
        const name = written.replace(/^(\.{0,2}\/)+/, '');
        const isPlain = '07'.includes(type) && !said.has('GNU.sparse.major') && !said.has('GNU.sparse.size');
        said.clear();
        if (!'5D'.includes(type) && !/(^|\/)$/.test(name)) yield { name, ...content, isPlain };
      }
      at = next;
    }
  }
}
