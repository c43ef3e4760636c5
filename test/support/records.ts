import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { ROOT } from './paths.ts';

/** Files that MXNet wrote. test/oracle/recordio.py says how. */
export const MXNET_FILES = join(ROOT, 'test/oracle/values/recordio');
export const mxnetFile = (name) => readFileSync(join(MXNET_FILES, name));

/** A record of one part. `length` may promise more of an image than is given. */
export function record(label, id, picture = Buffer.alloc(4), length = picture.length) {
  const head = Buffer.alloc(32);
  head.writeUInt32LE(0xced7230a, 0);
  head.writeUInt32LE(24 + length, 4);
  head.writeFloatLE(label, 12);
  head.writeUInt32LE(id, 16);
  return Buffer.concat([head, picture, Buffer.alloc(-picture.length & 3)]);
}

export const records = (...labels) => Buffer.concat(labels.map((label, id) => record(label, id)));
