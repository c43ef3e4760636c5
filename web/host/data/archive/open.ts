import { proxy } from 'comlink';
import { UserError } from '../../../../src/util/errors.ts';
import { WatchedWorker } from '../../watched-worker.ts';
import { explainStoring, naming } from '../failures.ts';
import type { OnProgress, OpenSource, Source } from '../source.ts';
import { store } from '../stored.ts';
import { UNPACK_IT } from './wording.ts';
import type { ArchiveWorker } from './worker.ts';

const TAR_MAGIC_AT = 257;

/** By content. Only the oldest tars have no mark. */
async function formatOf(file: File): Promise<'zip' | 'gzip' | 'tar'> {
  const bytes = await naming(file.name, () => file.slice(0, TAR_MAGIC_AT + 5).arrayBuffer());
  const start = String.fromCharCode(...new Uint8Array(bytes));
  if (start.slice(TAR_MAGIC_AT) === 'ustar') return 'tar';
  if (start.startsWith('PK')) return 'zip';
  if (start.startsWith('\x1f\x8b')) return 'gzip';
  if (file.size === 0) throw new UserError('invalid-data', `${file.name} is empty. Download or copy it again.`);
  if (/\.tar$/i.test(file.name)) return 'tar';
  throw new UserError(
    'invalid-data',
    `${file.name} is not a zip, tar or tar.gz archive. Choose one of those, or a folder with a folder for each class.`,
  );
}

function startWorker(file: File): WatchedWorker<ArchiveWorker> {
  const worker = new Worker(new URL('./worker.ts', import.meta.url), { type: 'module' });
  return new WatchedWorker(worker, `The reader of ${file.name}`);
}

/** A zip's worker lasts as long as anything holds its source. */
const zipWorkers = new FinalizationRegistry<WatchedWorker<ArchiveWorker>>((worker) => worker.close());

/** With its `handle`, a zip can be opened again. A tar always can, since it is unpacked into the browser's storage. */
export async function openArchive(
  file: File,
  onProgress: OnProgress,
  handle?: FileSystemFileHandle,
): Promise<OpenSource> {
  const format = await formatOf(file);
  const name = file.name.replace(/(?<=.)\.(zip|tar|tgz|tar\.gz)$/i, '');
  const activity = `${format === 'zip' ? 'Listing' : 'Unpacking'} ${file.name}`;
  let isDone = false;
  // Progress has a channel of its own, so it can arrive after the result.
  const onShare = proxy((share: number): void => void (isDone || onProgress(activity, share)));
  onProgress(activity, 0);
  const worker = startWorker(file);
  try {
    if (format !== 'zip') {
      const unpacking = store(async (id) => {
        const index = await worker.call((archive) => archive.unpackTar(file, format === 'gzip', id, onShare));
        return { kind: 'archive', name, index };
      });
      const opened = await unpacking.catch((error: unknown) =>
        Promise.reject(explainStoring(error, file.name, UNPACK_IT)),
      );
      worker.close();
      onProgress(activity, 1);
      return opened;
    }
    const root = await worker.call((archive) => archive.openZip(file, name, onShare));
    const source: Source = {
      list: (folder) => worker.call((archive) => archive.list(folder)),
      blob: (path, range) => worker.call((archive) => archive.blob(path, range)),
      records: async () => null,
    };
    zipWorkers.register(source, worker);
    onProgress(activity, 1);
    return { source, origin: handle ? { kind: 'handle', root, handle } : { kind: 'picked', root } };
  } catch (error) {
    worker.close();
    throw error;
  } finally {
    isDone = true;
  }
}
