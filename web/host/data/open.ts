// Every way in which images reach the page.

import { PICTURE_EXTENSION } from '../../../src/data/cells.ts';
import { hasSplitFiles, RECORD_FILE } from '../../../src/data/layouts/split-files.ts';
import { TAR_FILE } from '../../../src/data/shards/tar.ts';
import { UserError } from '../../../src/util/errors.ts';
import { openArchive } from './archive/open.ts';
import { naming } from './failures.ts';
import { filesOf } from './files.ts';
import { type DiskFolder, fileOfEntry, folderOfEntry, folderOfHandle, gather, sourceOfFolder } from './folders.ts';
import { openGenerated } from './generated.ts';
import { inSlices } from './pace.ts';
import { openServed } from './served.ts';
import { isShard } from './shards.ts';
import type { OnProgress, OpenSource, Origin, Source } from './source.ts';
import { openStored } from './stored.ts';
import { Tree } from './tree.ts';

export { forget, storedIds } from './stored.ts';
export { openGenerated, openServed };

/** The root of folders that were dropped together, or with lists. */
const GATHERED = 'dropped-folders';

/** Files that are, or describe, a data set, where images would need a folder. */
const DATA_FILE = /\.(rec|lst|txt|csv|tsv|list)$/i;
const CHOSEN_FILES = 'chosen-files';

const WHAT_TO_GIVE = 'a folder with a folder of images for each class, or one zip or tar archive of it';

// Chromium's additions, which the DOM's types lack.
type DroppedItem = DataTransferItem & { getAsFileSystemHandle?(): Promise<FileSystemHandle | null> };
type GuardedHandle = FileSystemHandle &
  Partial<Record<`${'query' | 'request'}Permission`, () => Promise<PermissionState>>>;

const gatheredRoot = (folders: number): string => (folders > 0 ? GATHERED : CHOSEN_FILES);

/** An archive, shards, RecordIO files, or images with a list of their labels. */
async function openLooseFiles(files: readonly File[], onProgress: OnProgress): Promise<OpenSource> {
  const hasShards = files.length === 1 ? await isShard(files[0]!) : files.some(({ name }) => TAR_FILE.test(name));
  if (!hasShards && !files.some(({ name }) => DATA_FILE.test(name))) {
    if (files.length === 1) return openArchive(files[0]!, onProgress);
    throw new UserError(
      'invalid-data',
      `These ${files.length} files are in no folder, so they have no classes. Choose ${WHAT_TO_GIVE}.`,
    );
  }
  if (files.every(({ name }) => DATA_FILE.test(name) && !RECORD_FILE.test(name))) {
    throw new UserError(
      'invalid-data',
      `A page cannot reach the images that ${files[0]!.name} names. Choose the folder that has both.`,
    );
  }
  return { source: gathered([], files), origin: { kind: 'picked', root: CHOSEN_FILES } };
}

function gathered(folders: readonly (readonly [string, DiskFolder])[], files: readonly File[]): Source {
  const twice = folders.find(([name], index) => folders.findIndex(([other]) => other === name) < index);
  if (twice)
    throw new UserError(
      'invalid-data',
      `Two of the folders are named ${twice[0]}. Rename one, or put their images together.`,
    );
  return sourceOfFolder(gatheredRoot(folders.length), gather(new Map(folders), files));
}

async function openHandles(handles: readonly FileSystemHandle[]): Promise<OpenSource> {
  const folders = handles.filter((handle) => handle instanceof FileSystemDirectoryHandle);
  const files = await Promise.all(
    handles
      .filter((handle) => handle instanceof FileSystemFileHandle)
      .map((file) => naming(file.name, () => file.getFile())),
  );
  const source = gathered(
    folders.map((handle) => [handle.name, folderOfHandle(handle)]),
    files,
  );
  return { source, origin: { kind: 'handles', root: gatheredRoot(folders.length), handles } };
}

/**
 * A folder, or an archive. Chromium leaves out of a handle's listing, without a sign, every name that Windows would
 * refuse: one with any of `<>:"\|?*`, a space at either end or a dot at the end.
 */
export async function openHandle(handle: FileSystemHandle, onProgress: OnProgress): Promise<OpenSource> {
  if (handle.kind === 'file') {
    const archive = handle as FileSystemFileHandle;
    const file = await naming(handle.name, () => archive.getFile());
    return (await isShard(file)) ? openHandles([handle]) : openArchive(file, onProgress, archive);
  }
  const folder = handle as FileSystemDirectoryHandle;
  const root = folder.name || 'folder';
  return { source: sourceOfFolder(root, folderOfHandle(folder)), origin: { kind: 'handle', root, handle: folder } };
}

async function openEntries(entries: readonly FileSystemEntry[], onProgress: OnProgress): Promise<OpenSource> {
  const folders = entries.filter(({ isDirectory }) => isDirectory);
  const files = await Promise.all(
    entries.filter(({ isFile }) => isFile).map((entry) => naming(entry.name, () => fileOfEntry(entry))),
  );
  const [first] = folders;
  if (!first) return openLooseFiles(files, onProgress);
  const alone = { source: sourceOfFolder(first.name, folderOfEntry(first)), root: first.name };
  const together = gathered(
    folders.map((entry) => [entry.name, folderOfEntry(entry)]),
    files.filter(({ name }) => !PICTURE_EXTENSION.test(name)),
  );
  const isAlone = folders.length === 1 && !(await hasSplitFiles(filesOf(together), GATHERED));
  const { source, root } = isAlone ? alone : { source: together, root: GATHERED };
  return { source, origin: { kind: 'picked', root } };
}

/**
 * One folder, several class folders, an archive, RecordIO files, or lists with their images.
 * Call it before the drop's handler first awaits anything: the browser then empties `transfer`.
 */
export async function openDrop(transfer: DataTransfer, onProgress: OnProgress): Promise<OpenSource> {
  const items: DroppedItem[] = [...transfer.items].filter(({ kind }) => kind === 'file');
  if (items.length === 0)
    throw new UserError('invalid-data', `What was dropped is not a file or a folder. Drop ${WHAT_TO_GIVE}.`);
  const files = [...transfer.files];
  const entries = items.map((item) => item.webkitGetAsEntry()).filter((entry) => entry !== null);
  const asked = await Promise.all(items.map((item) => item.getAsFileSystemHandle?.().catch(() => null)));
  const handles = asked.filter((handle) => !!handle);
  const folders = handles.filter(({ kind }) => kind === 'directory');
  const hasHandles = handles.length === items.length;
  const isArchive = handles.length === 1 && folders.length === 0 && !DATA_FILE.test(handles[0]!.name);
  if (hasHandles && isArchive) return openHandle(handles[0]!, onProgress);
  if (entries.length < items.length) return openFiles(files, onProgress);
  // Entries are read even where there are handles, which hide some names (see `openHandle`).
  const { source, origin } = await openEntries(entries, onProgress);
  if (!hasHandles) return { source, origin };
  const kept = handles.filter(
    ({ kind, name }) => kind === 'directory' || folders.length === 0 || !PICTURE_EXTENSION.test(name),
  );
  const isGathered = origin.root === gatheredRoot(folders.length);
  const lasting = await (isGathered ? openHandles(kept) : openHandle(folders[0]!, onProgress));
  return { source, origin: { ...lasting.origin, root: origin.root } };
}

/** What an `<input>` gave: a folder's files, or files on their own. Reset the input only afterwards: that empties its list. */
export async function openFiles(files: FileList | readonly File[], onProgress: OnProgress): Promise<OpenSource> {
  const first = files[0];
  if (!first)
    throw new UserError('invalid-data', `That folder is empty, or nothing was chosen. Choose ${WHAT_TO_GIVE}.`);
  if (!first.webkitRelativePath) return openLooseFiles([...files], onProgress);
  const root = first.webkitRelativePath.split('/')[0]!;
  const tree = new Tree<File>((file) => file);
  await inSlices(
    files.length,
    (index) => tree.add(files[index]!.webkitRelativePath, files[index]),
    (share) => onProgress(`Listing ${root}`, share),
  );
  return { source: tree.source(root, [root]), origin: { kind: 'picked', root } };
}

async function isReadable(handle: GuardedHandle, mayAsk: boolean): Promise<boolean> {
  try {
    let state = (await handle.queryPermission?.()) ?? 'granted';
    if (state === 'prompt' && mayAsk) state = await handle.requestPermission!();
    if (state !== 'granted') return false;
    // A handle outlives what it leads to.
    if (handle.kind === 'file') await (handle as FileSystemFileHandle).getFile();
    else await (handle as FileSystemDirectoryHandle).keys().next();
    return true;
  } catch {
    return false;
  }
}

/** Null if the user must pick the images again. `mayAsk` lets the browser ask for permission, and needs a click. */
export async function reopen(
  origin: Origin,
  { mayAsk, onProgress = () => {} }: { readonly mayAsk: boolean; readonly onProgress?: OnProgress },
): Promise<OpenSource | null> {
  switch (origin.kind) {
    case 'generated':
      return openGenerated();
    case 'served':
      return openServed({ name: origin.root, url: origin.url });
    case 'stored':
      return openStored(origin.id);
    case 'handle':
      return (await isReadable(origin.handle, mayAsk)) ? openHandle(origin.handle, onProgress) : null;
    case 'handles': {
      // Asked all at once, while the click still counts.
      const readable = await Promise.all(origin.handles.map((handle) => isReadable(handle, mayAsk)));
      return readable.every(Boolean) ? openHandles(origin.handles) : null;
    }
    case 'picked':
      return null;
  }
}
