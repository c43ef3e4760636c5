import { scanRecords } from '../../src/data/layouts/recordio.ts';
import { scanTars } from '../../src/data/shards/scan.ts';
import { UserError } from '../../src/util/errors.ts';

/** `DataFiles` under `prefix`, from paths and contents. Each read is a copy, as a disk's is. */
export function memoryFiles(contents, prefix = 'data/') {
  const all = new Map(Object.entries(contents).map(([path, content]) => [prefix + path, Buffer.from(content)]));
  async function read(path, { offset = 0, length = Infinity } = {}) {
    if (!all.has(path)) throw new UserError('not-found', `${path} does not exist.`);
    return new Uint8Array(all.get(path).subarray(offset, offset + length));
  }
  async function list(folder) {
    const start = `${folder.replace(/\/$/, '')}/`;
    const below = [...all.keys()].filter((path) => path.startsWith(start));
    return [...new Set(below.map((path) => path.slice(start.length).split('/')[0]))].map((name) =>
      all.has(start + name) ? { kind: 'file', name } : { kind: 'folder', name, identity: start + name },
    );
  }
  const rangesOf = (path) => (offset, length) => read(path, { offset, length });
  const silent = () => {};
  return {
    read,
    list,
    records: (path) => scanRecords({ size: all.get(path).length, read: rangesOf(path) }, silent),
    tars: (set) => scanTars(set, (path, work) => work(rangesOf(path)), silent),
  };
}
