import { createReadStream } from 'node:fs';
import { pipeline } from 'node:stream/promises';
import { createGunzip } from 'node:zlib';

/**
 * Unpacks the one folder in a gzipped tar as `folder`. Links and devices are passed over, and a path that leads out of
 * the folder is refused. `onMember` is told each size before anything of that member is written, and may throw.
 */
export async function untar(archive: string, folder: string, onMember?: (size: number) => void): Promise<void> {
  const { unpackTar } = await import('modern-tar/fs');
  const files = unpackTar(folder, {
    strip: 1,
    strict: true,
    // The archive's own modes could shut the user out.
    dmode: 0o777,
    fmode: 0o666,
    filter({ type, size }) {
      onMember?.(size);
      return type === 'file' || type === 'directory';
    },
  });
  await pipeline(createReadStream(archive), createGunzip({ chunkSize: 2 ** 18 }), files);
}
