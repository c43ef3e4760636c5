import { join } from 'node:path';
import { diskFiles } from '../../node/host/system/files.ts';
import { readEncoded } from '../../src/data/ranges.ts';
import { ROOT } from './paths.ts';

/** What webdataset and GNU tar wrote. test/oracle/shards.py says how. */
export const FOREIGN_SHARDS = join(ROOT, 'test/oracle/values/shards');
export const STORED_PACK = join(ROOT, 'test/fixtures/pack-v1');

const TYPE_FLAGS = { File: '0', Link: '1', SymbolicLink: '2', FIFO: '6', ExtendedHeader: 'x', LongName: 'L' };

/** In GNU's form. Made here, since a library would not write one that lies. */
export function tarHeader({ path, size, type = 'File', linkpath = '' }) {
  const block = Buffer.alloc(512);
  const octal = (value, digits) => value.toString(8).padStart(digits, '0');
  block.write(path, 0, 100);
  block.write('0000644', 100);
  if (size < 2 ** 33) block.write(octal(size, 11), 124);
  else block.fill(0x80, 124, 125).writeUIntBE(size, 130, 6);
  block.write(`${' '.repeat(8)}${TYPE_FLAGS[type]}${linkpath}`, 148, 109);
  block.write('ustar  ', 257);
  const sum = block.reduce((a, b) => a + b);
  block.write(`${octal(sum, 6)}\0`, 148);
  return block;
}

function memberOf([path, content, more]) {
  const bytes = Buffer.from(content);
  const longName = Buffer.byteLength(path) > 100 ? memberOf(['././@LongLink', path, { type: 'LongName' }]) : [];
  return [...longName, tarHeader({ path, size: bytes.length, ...more }), bytes, Buffer.alloc(-bytes.length & 511)];
}

/** From names and contents, as an object or as pairs. A third item has more of the header. */
export function tarOf(members) {
  const parts = (Array.isArray(members) ? members : Object.entries(members)).flatMap(memberOf);
  return Buffer.concat([...parts, Buffer.alloc(1024)]);
}

/** Each sample's class and bytes, the latter as text. */
export function contentsOf({ classes }, samples) {
  const content = async ({ file, label }) => [
    classes[label],
    Buffer.from(await readEncoded(diskFiles, file)).toString('latin1'),
  ];
  return Promise.all(Array.from(samples, content));
}
