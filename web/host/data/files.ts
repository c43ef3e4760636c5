import { UnreadablePicture } from '../../../src/data/batches/unreadable.ts';
import type { DataFiles } from '../../../src/data/data-files.ts';
import { scanRecords } from '../../../src/data/layouts/recordio.ts';
import { holderOf, readEncoded } from '../../../src/data/ranges.ts';
import { scanTars } from '../../../src/data/shards/scan.ts';
import { causeOf, naming } from './failures.ts';
import type { OnProgress, Source } from './source.ts';

const bytesOf = async (blob: Blob): Promise<Uint8Array<ArrayBuffer>> => new Uint8Array(await blob.arrayBuffer());

export function filesOf(source: Source, onProgress: OnProgress = () => {}): DataFiles {
  const readFile: DataFiles['read'] = (path, range) =>
    naming(path, async () => bytesOf(await source.blob(path, range)));
  return {
    list: (folder) => source.list(folder),
    read: readFile,
    tars: (set) =>
      scanTars(
        set,
        (path, work) => work((offset, length) => readFile(path, { offset, length })),
        (share) => onProgress('Reading the shards', share),
      ),
    records: (path) =>
      naming(path, async () => {
        const made = await source.records(path);
        if (made) return made;
        const blob = await source.blob(path);
        const read = (offset: number, length: number): Promise<Uint8Array> =>
          bytesOf(blob.slice(offset, offset + length));
        return scanRecords({ size: blob.size, read }, (share) => onProgress(`Reading ${path}`, share));
      }),
  };
}

/** A sample's image, be it a file, a record or a tar's member. */
export async function pictureBlob(source: Source, file: string): Promise<Blob> {
  if (holderOf(file) === file) return source.blob(file);
  return new Blob([(await readEncoded(filesOf(source), file)) as Uint8Array<ArrayBuffer>]);
}

/** Any failure is an `UnreadablePicture`. */
export async function pictureContent(source: Source, file: string): Promise<ArrayBuffer> {
  try {
    return await (await pictureBlob(source, file)).arrayBuffer();
  } catch (error) {
    throw new UnreadablePicture(causeOf(error, holderOf(file)));
  }
}
