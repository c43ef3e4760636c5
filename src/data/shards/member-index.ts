// Where each image of a split lies among its tars, in the split's order. It is used as it is stored, without parsing.
// docs/contributing/formats.md describes the bytes.

import { UserError } from '../../util/errors.ts';
import type { ByteRange } from '../files.ts';
import { memberName } from '../ranges.ts';
import { Samples } from '../samples.ts';

export interface Member extends ByteRange {
  /** Its tar's place among the split's. */
  readonly shard: number;
  readonly label: number;
  readonly name: string;
}

interface Shard {
  readonly path: string;
  readonly size: number;
}

const MAGIC = 'TANDEMIX';
/** The magic, the number of rows and the names' length. */
const HEADER = 16;
/** Where a row's fields are. */
const ROW = { offset: 0, length: 8, shard: 12, label: 16, nameEnd: 20, size: 24 };

const encoder = new TextEncoder();
const decoder = new TextDecoder('utf-8', { ignoreBOM: true });

/** FNV-1a. */
export function checksumOf(bytes: Uint8Array): number {
  let sum = 0x811c9dc5 | 0;
  for (let at = 0; at < bytes.length; at++) sum = Math.imul(sum ^ bytes[at]!, 0x01000193);
  return sum >>> 0;
}

export function encodeIndex(members: readonly Member[]): Uint8Array {
  const text = members.map(({ name }) => name).join('');
  const names = encoder.encode(text);
  const namesAt = HEADER + ROW.size * members.length;
  const bytes = new Uint8Array(namesAt + names.length);
  const view = new DataView(bytes.buffer);
  bytes.set(encoder.encode(MAGIC));
  view.setUint32(MAGIC.length, members.length, true);
  view.setUint32(MAGIC.length + 4, names.length, true);
  bytes.set(names, namesAt);
  let nameEnd = 0;
  for (const [index, member] of members.entries()) {
    const at = HEADER + ROW.size * index;
    nameEnd += (names.length === text.length ? member.name : encoder.encode(member.name)).length;
    view.setBigUint64(at + ROW.offset, BigInt(member.offset), true);
    for (const field of ['length', 'shard', 'label'] as const) view.setUint32(at + ROW[field], member[field], true);
    view.setUint32(at + ROW.nameEnd, nameEnd, true);
  }
  return bytes;
}

export function damagedIndex(path: string, reason: string): UserError {
  return new UserError(
    'invalid-data',
    `${path} is damaged: ${reason}. Copy it again, or run the "tandem pack" that made it again.`,
  );
}

/** Checks every row against the shards and the number of classes. `path` names the index in errors. */
export function decodeIndex(bytes: Uint8Array, path: string, shards: readonly Shard[], classCount: number): Samples {
  if (bytes.length < HEADER || decoder.decode(bytes.subarray(0, MAGIC.length)) !== MAGIC)
    throw damagedIndex(path, 'it does not begin as an index does');
  const view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
  const [count, namesLength] = [view.getUint32(MAGIC.length, true), view.getUint32(MAGIC.length + 4, true)];
  const namesAt = HEADER + ROW.size * count;
  if (namesAt + namesLength !== bytes.length) throw damagedIndex(path, 'its length is not the one that it states');

  const word = (index: number, field: number): number => view.getUint32(HEADER + ROW.size * index + field, true);
  const offsetOf = (index: number): number => word(index, ROW.offset) + 2 ** 32 * word(index, ROW.offset + 4);
  const nameStart = (index: number): number => (index === 0 ? 0 : word(index - 1, ROW.nameEnd));
  const labels = new Int32Array(count);
  for (let index = 0; index < count; index++) {
    const [label, nameEnd] = [word(index, ROW.label), word(index, ROW.nameEnd)];
    const fits = offsetOf(index) + word(index, ROW.length) <= (shards[word(index, ROW.shard)]?.size ?? -1);
    if (!fits || label >= classCount || nameEnd < nameStart(index) || nameEnd > namesLength)
      throw damagedIndex(path, `its row ${index} does not fit the shards and classes`);
    labels[index] = label;
  }
  const at = (index: number): string => {
    const name = decoder.decode(bytes.subarray(namesAt + nameStart(index), namesAt + word(index, ROW.nameEnd)));
    const range = { offset: offsetOf(index), length: word(index, ROW.length) };
    return memberName(shards[word(index, ROW.shard)]!.path, name, range);
  };
  return new Samples({ at, byteLength: bytes.length }, labels);
}
