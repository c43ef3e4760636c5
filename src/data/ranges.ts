// An image may be a range of bytes within a file: a RecordIO record, or a member of a tar. Its name stands wherever a
// path does, and tells people which image is meant, and a loader where it lies.

import { UserError } from '../util/errors.ts';
import type { ByteRange, Files } from './files.ts';
import { pictureInRecord, type RecordRow } from './layouts/recordio.ts';

const RANGE_NAME = / \((record [\d.e+]+|"(?:[^"\\]|\\.)*"), bytes (\d+)-(\d+)\)$/s;

const rangeName = (path: string, what: string, start: number, end: number): string =>
  `${path} (${what}, bytes ${start}-${end})`;

/** Stored runs' fingerprints depend on this form. */
export function recordName(path: string, { id, start, end }: RecordRow): string {
  return rangeName(path, `record ${id}`, start, end);
}

/** The quotes tell the member's name from the tar's, whatever is in either. */
export function memberName(path: string, member: string, { offset, length }: ByteRange): string {
  return rangeName(path, JSON.stringify(member), offset, offset + length);
}

interface Location {
  readonly holder: string;
  /** The image's name within its holder. */
  readonly inner: string;
  readonly range: ByteRange;
  readonly isRecord: boolean;
}

/** Undefined for an image that is a file of its own. */
export function locate(name: string): Location | undefined {
  const found = name.endsWith(')') ? RANGE_NAME.exec(name) : null;
  if (!found) return undefined;
  const [what, start, end] = [found[1]!, Number(found[2]), Number(found[3])];
  const isRecord = !what.startsWith('"');
  const range = { offset: start, length: Math.max(0, end - start) };
  return { holder: name.slice(0, found.index), inner: isRecord ? what : what.slice(1, -1), range, isRecord };
}

/** The file that holds a sample's image: its own, or its RecordIO file or tar. */
export function holderOf(name: string): string {
  return locate(name)?.holder ?? name;
}

/** A sample's encoded image. A record that is no longer there gives no bytes. */
export async function readEncoded(files: Pick<Files, 'read'>, name: string): Promise<Uint8Array> {
  const place = locate(name);
  if (!place) return files.read(name);
  const bytes = await files.read(place.holder, place.range);
  if (place.isRecord) return pictureInRecord(bytes);
  if (bytes.length < place.range.length) throw new UserError('invalid-data', `${place.holder} is cut short`);
  return bytes;
}
