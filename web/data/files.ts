import type { Files } from '../../src/data/files.ts';
import { naming } from './failures.ts';
import type { Source } from './source.ts';

export function filesOf(source: Source): Files {
  return {
    list: (folder) => source.list(folder),
    read: (path, range) =>
      naming(path, async () => {
        const blob = await source.blob(path);
        const part = range ? blob.slice(range.offset, range.offset + range.length) : blob;
        return new Uint8Array(await part.arrayBuffer());
      }),
  };
}
