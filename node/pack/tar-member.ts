// A tar's member, written here since the library's streams would cost a small image as much as the rest of packing.

import { BLOCK } from '../../src/data/shards/tar.ts';

const NAME_BYTES = 100;
const CHECKSUM_AT = 148;

const octal = (value: number, bytes: number): string =>
  `${`${value.toString(8).padStart(bytes - 2, '0')} `.slice(0, bytes - 1)}\0`;

function entryOf(name: string, type: '0' | 'x', content: Uint8Array): Buffer {
  const entry = Buffer.alloc(BLOCK * (1 + Math.ceil(content.length / BLOCK)));
  entry.write(name, 0, NAME_BYTES);
  // The mode, owner, group, size and time; spaces in the checksum's place; and the type.
  const fields = [
    octal(0o644, 8),
    octal(0, 8),
    octal(0, 8),
    octal(content.length, 12),
    octal(0, 12),
    ' '.repeat(8),
    type,
  ];
  entry.write(fields.join(''), NAME_BYTES);
  entry.write('ustar\u000000', 257);
  entry.write(octal(0, 8).repeat(2), 329);
  entry.write(
    octal(
      entry.subarray(0, BLOCK).reduce((sum, byte) => sum + byte, 0),
      8,
    ),
    CHECKSUM_AT,
  );
  entry.set(content, BLOCK);
  return entry;
}

/** The headers, the content and its padding. A long name, or one that is not ASCII, takes a pax header. */
export function memberOf(name: string, content: Uint8Array): Buffer {
  const member = entryOf(name, '0', content);
  if (name.length < NAME_BYTES && !/\P{ASCII}/u.test(name)) return member;
  const record = ` path=${name}\n`;
  // The length counts its own digits.
  const withDigitsOf = (length: number): number => Buffer.byteLength(`${length}${record}`);
  const length = withDigitsOf(withDigitsOf(Buffer.byteLength(record)));
  return Buffer.concat([entryOf('PaxHeader', 'x', Buffer.from(`${length}${record}`)), member]);
}
