import { join } from 'node:path';
import { Header } from 'tar';
import { diskFiles } from '../../node/host/system/files.ts';
import { readEncoded } from '../../src/data/ranges.ts';
import { ROOT } from './paths.ts';

/** What webdataset and GNU tar wrote. test/oracle/shards.py says how. */
export const FOREIGN_SHARDS = join(ROOT, 'test/oracle/values/shards');
export const STORED_PACK = join(ROOT, 'test/fixtures/pack-v1');

/** From names and contents, as an object or as pairs. A third item has more of the header. */
export function tarOf(members) {
  const parts = (Array.isArray(members) ? members : Object.entries(members)).flatMap(([path, content, more]) => {
    const bytes = Buffer.from(content);
    const header = new Header({ path, size: bytes.length, type: 'File', ...more });
    header.encode();
    return [header.block, bytes, Buffer.alloc(-bytes.length & 511)];
  });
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
