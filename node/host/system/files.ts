import {
  access,
  constants,
  type FileHandle,
  link,
  open,
  readdir,
  readFile,
  realpath,
  rm,
  stat,
  writeFile,
} from 'node:fs/promises';
import { dirname, join, sep } from 'node:path';
import type { ByteRange, Entry, Files } from '../../../src/data/files.ts';
import { UserError } from '../../../src/util/errors.ts';
import { MOST_CHECKPOINT_BYTES } from '../../../src/util/limits.ts';
import type { Text } from '../../../src/util/wording.ts';
import { say } from '../../../src/util/wording.ts';
import { move } from './move.ts';

/** Of a file to write. */
export type Content = Uint8Array | string | AsyncIterable<Uint8Array>;

const NO_ROOM = { cause: 'cannot be written: the disk is full', fix: 'Free some space, or choose another folder.' };
const NO_RIGHT = {
  cause: 'cannot be opened: permission denied',
  fix: 'Change its permissions, or choose another path.',
};
const NO_RIGHT_TO_WRITE = {
  cause: 'cannot be written: permission denied',
  fix: "Change its folder's permissions, or choose another path.",
};
const WRITING_CALLS = ['mkdir', 'mkdtemp', 'rename', 'symlink', 'unlink'];

/** Ends the name of a file that is being written. */
export const PARTIAL = '.partial';

const FILE_ERRORS: Record<string, { cause: string; fix: string }> = {
  ENOENT: { cause: 'does not exist', fix: 'Check the path.' },
  ENOTDIR: { cause: 'is a file, or lies under one, where a folder is needed', fix: 'Give a folder.' },
  EEXIST: { cause: 'is a file where a folder is needed', fix: 'Choose another path.' },
  EISDIR: { cause: 'is a folder where a file is needed', fix: 'Give a file.' },
  ELOOP: { cause: 'is a link that leads back to itself', fix: 'Remove the link.' },
  ENAMETOOLONG: { cause: 'is too long a name', fix: 'Choose a shorter one.' },
  EROFS: { cause: 'is on a read-only disk', fix: 'Choose another folder.' },
  ERR_FS_FILE_TOO_LARGE: {
    cause: 'is larger than 2 GiB, the most that is read',
    fix: 'Check that it is the right file.',
  },
  EBUSY: { cause: 'is in use by another program', fix: 'Close it there.' },
  EACCES: NO_RIGHT,
  EPERM: NO_RIGHT,
  ENOSPC: NO_ROOM,
  EDQUOT: NO_ROOM,
};

/** Why a file could not be used, worded to follow its name. Undefined for any other kind of error. */
export function fileErrorCause(error: unknown): string | undefined {
  return FILE_ERRORS[(error as NodeJS.ErrnoException | undefined)?.code ?? '']?.cause;
}

/** A file-system error that the user can put right becomes a `UserError`. Others stay as they are. */
export function explainFileError(error: unknown, path?: string): unknown {
  const { code = '', syscall = '', path: own } = (error ?? {}) as NodeJS.ErrnoException;
  const isWriting = WRITING_CALLS.includes(syscall) || own?.endsWith(PARTIAL);
  const known = FILE_ERRORS[code] === NO_RIGHT && isWriting ? NO_RIGHT_TO_WRITE : FILE_ERRORS[code];
  if (!known) return error;
  return new UserError(
    code === 'ENOENT' ? 'not-found' : 'file-system',
    `${path ?? own ?? 'A file'} ${known.cause}. ${known.fix}`,
  );
}

export async function naming<Result>(path: string, work: () => Promise<Result>): Promise<Result> {
  try {
    return await work();
  } catch (error) {
    throw explainFileError(error, path);
  }
}

/** What Node puts for the bytes of a name that are not UTF-8. The name then leads to nothing. */
const LOST_BYTE = '\uFFFD';

function whyUnusable(name: string, error: unknown): string {
  const isMissing = (error as NodeJS.ErrnoException).code === 'ENOENT';
  if (!isMissing) return `${fileErrorCause(error) ?? 'cannot be opened'}, so it is left out`;
  return name.includes(LOST_BYTE)
    ? 'has a name that is not UTF-8, so it is left out. Rename it'
    : 'is a link that leads nowhere, so it is left out';
}

async function follow(folder: string, name: string): Promise<Entry> {
  const path = join(folder, name);
  try {
    const found = await stat(path);
    if (found.isDirectory()) {
      const identity = await realpath(path);
      const leadsUp = join(await realpath(folder), sep).startsWith(join(identity, sep));
      if (!leadsUp) return { kind: 'folder', name, identity };
      return { kind: 'unusable', name, reason: 'is a link to a folder that holds it, so it is left out' };
    }
    return found.isFile()
      ? { kind: 'file', name }
      : { kind: 'unusable', name, reason: 'is not a file, so it is left out' };
  } catch (error) {
    return { kind: 'unusable', name, reason: whyUnusable(name, error) };
  }
}

/** Node takes no more in one call. */
export const LONGEST_READ = 2 ** 31 - 1;

export async function readRange(file: FileHandle, offset: number, length: number): Promise<Uint8Array> {
  const bytes = new Uint8Array(length);
  let filled = 0;
  while (filled < length) {
    const { bytesRead } = await file.read(bytes, filled, Math.min(length - filled, LONGEST_READ), offset + filled);
    if (bytesRead === 0) break;
    filled += bytesRead;
  }
  return bytes.subarray(0, filled);
}

/** `Files.read`, but failing in the system's own words. */
export async function readBytes(path: string, range?: ByteRange): Promise<Uint8Array> {
  if (!range) {
    if (!path.endsWith('.safetensors')) return readFile(path);
    if ((await stat(path)).size <= MOST_CHECKPOINT_BYTES) return readBytes(path, { offset: 0, length: Infinity });
    throw new UserError(
      'file-system',
      `${path} is larger than 4 GiB, the most that is read. Check that it is the right file.`,
    );
  }
  const file = await open(path);
  try {
    const left = Math.max(0, (await file.stat()).size - range.offset);
    return await readRange(file, range.offset, Math.min(range.length, left));
  } finally {
    await file.close();
  }
}

/** A slash ends the name of anything that needs a closer look than a plain file does. */
export async function namesIn(folder: string): Promise<string[]> {
  const entries = await readdir(folder, { withFileTypes: true });
  return entries.map((entry) => (entry.isFile() && !entry.name.includes(LOST_BYTE) ? entry.name : `${entry.name}/`));
}

const FOLLOWED_AT_ONCE = 1024;

/** What `namesIn` gave, with folders and links looked at. */
export async function entriesOf(folder: string, names: readonly string[]): Promise<Entry[]> {
  const entries = names.map((name): Entry => ({ kind: 'file', name }));
  const following: Promise<void>[] = [];
  const replace = async (at: number): Promise<void> => {
    entries[at] = await follow(folder, names[at]!.slice(0, -1));
  };
  for (let at = 0; at < names.length; at++) {
    if (names[at]!.endsWith('/')) following.push(replace(at));
    if (following.length === FOLLOWED_AT_ONCE) await Promise.all(following.splice(0));
  }
  await Promise.all(following);
  return entries;
}

export const diskFiles: Files = {
  list: (folder) => naming(folder, async () => entriesOf(folder, await namesIn(folder))),
  read: (path, range) => naming(path, () => readBytes(path, range)),
};

export async function isFolder(path: string): Promise<boolean> {
  return stat(path).then(
    (found) => found.isDirectory(),
    () => false,
  );
}

/** Refuses a folder that files cannot be put in, whether it is there or is yet to be made. `otherwise` is a way out. */
export async function requireWritable(folder: string, otherwise: Text): Promise<void> {
  try {
    await access(folder + sep, constants.W_OK | constants.X_OK);
  } catch (error) {
    const { code = '' } = error as NodeJS.ErrnoException;
    if (code === 'ENOENT' && dirname(folder) !== folder) return requireWritable(dirname(folder), otherwise);
    const known = FILE_ERRORS[code];
    if (!known) throw error;
    const name = folder === '.' ? 'The working folder' : folder;
    throw new UserError(
      'file-system',
      known === NO_RIGHT
        ? say`${name} ${NO_RIGHT_TO_WRITE.cause}. Change its permissions, or ${otherwise}.`
        : say`${name} ${known.cause}. Instead, ${otherwise}.`,
    );
  }
}

/** How systems say that they cannot flush a folder. */
const NO_FOLDER_FLUSH = ['EINVAL', 'ENOTSUP', 'EISDIR', 'EPERM', 'EACCES', 'EBADF'];

/** Until this is done, a power cut may undo a rename and yet keep what followed it. */
export async function flushFolder(path: string): Promise<void> {
  try {
    const folder = await open(path);
    await folder.sync().finally(() => folder.close());
  } catch (error) {
    if (!NO_FOLDER_FLUSH.includes((error as NodeJS.ErrnoException).code ?? '')) throw error;
  }
}

async function writeFlushed(path: string, content: Content): Promise<void> {
  const file = await open(path, 'w');
  try {
    await writeFile(file, content);
    await file.sync();
  } finally {
    await file.close();
  }
}

/**
 * Writes beside the final name, flushes, then renames: a crash or a full disk leaves the earlier file whole.
 * `twin` is a file that has this content already, and is linked instead where the disk has hard links.
 */
export function replaceFile(path: string, content: Content, twin?: string): Promise<void> {
  const partial = path + PARTIAL;
  const write = (): Promise<void> => writeFlushed(partial, content);
  return naming(path, async () => {
    try {
      await (twin ? link(twin, partial).catch(write) : write());
      await move(partial, path);
    } finally {
      await rm(partial, { force: true });
    }
    await flushFolder(dirname(path));
  });
}

export function toJson(value: unknown): string {
  return `${JSON.stringify(value, null, 2)}\n`;
}
