// Unpacks a tar, which can only be read from its start, into a pack.

import { createTarDecoder } from 'modern-tar';
import { UserError } from '../../../../src/util/errors.ts';
import { isOvergrown, isOverlong, OVERLONG_PATH } from '../../../../src/util/limits.ts';
import { explainStoring, reasonOf } from '../failures.ts';
import { type PackIndex, packFolder, SIZE_OF } from './pack.ts';
import { damaged, overgrown, UNPACK_IT } from './wording.ts';

/** Only workers have it, so the DOM's types lack it. */
interface SyncFile {
  write(bytes: Uint8Array, options: { at: number }): number;
  flush(): void;
  close(): void;
}

type Bytes = Uint8Array<ArrayBuffer>;

/** Passes bytes on, telling how many have passed. */
function counter(onCount: (count: number) => void): TransformStream<Bytes, Bytes> {
  let count = 0;
  return new TransformStream({
    transform(chunk, controller) {
      count += chunk.length;
      onCount(count);
      controller.enqueue(chunk);
    },
  });
}

function tarBytes(file: File, isGzipped: boolean, onShare: (share: number) => void): ReadableStream<Bytes> {
  const bytes = file.stream().pipeThrough(counter((count) => onShare(count / file.size)));
  if (!isGzipped) return bytes;
  return bytes.pipeThrough(new DecompressionStream('gzip')).pipeThrough(
    counter((count) => {
      if (isOvergrown(file.size, count)) throw overgrown(file.name);
    }),
  );
}

async function* each<Item>(stream: ReadableStream<Item>): AsyncGenerator<Item> {
  // Safari cannot iterate over a stream.
  const reader = stream.getReader();
  for (let next = await reader.read(); !next.done; next = await reader.read()) yield next.value;
}

/** A hard link may spell its file's path without the leading `./`. The index has no room for NUL. */
const tidy = (path: string): string => path.replace(/^(\.?\/)+|\0/g, '');

async function copyFiles(
  tar: ReadableStream<Bytes>,
  write: (bytes: Uint8Array, at: number) => void,
): Promise<PackIndex> {
  const places = new Map<string, { offset: number; size: number }>();
  let end = 0;
  for await (const { header, body } of each(tar.pipeThrough(createTarDecoder({ strict: true })))) {
    if (isOverlong(header.name)) throw new Error(`it has ${OVERLONG_PATH}`);
    const offset = end;
    for await (const chunk of each(body)) {
      write(chunk, end);
      end += chunk.length;
    }
    const sameFile = header.type === 'link' ? places.get(tidy(header.linkname ?? '')) : undefined;
    const size = header.type === 'file' ? end - offset : header.type === 'directory' ? SIZE_OF.folder : SIZE_OF.link;
    places.set(tidy(header.name), sameFile ?? { offset, size });
  }
  return {
    paths: `${[...places.keys()].join('\0')}\0`,
    offsets: Float64Array.from(places.values(), ({ offset }) => offset),
    sizes: Float64Array.from(places.values(), ({ size }) => size),
  };
}

/** After a failure the pack is closed, and is the caller's to remove. */
export async function unpackTar(
  file: File,
  isGzipped: boolean,
  id: string,
  onShare: (share: number) => void,
): Promise<PackIndex> {
  const refuse = (error: unknown): never => {
    throw explainStoring(error, file.name, UNPACK_IT);
  };
  const open = async (): Promise<SyncFile> => {
    const handle = await (await packFolder()).getFileHandle(id, { create: true });
    return (handle as typeof handle & { createSyncAccessHandle(): Promise<SyncFile> }).createSyncAccessHandle();
  };
  const pack = await open().catch(refuse);
  const write = (bytes: Uint8Array, at: number): void => {
    try {
      if (pack.write(bytes, { at }) !== bytes.length) throw new DOMException('a short write', 'QuotaExceededError');
    } catch (error) {
      refuse(error);
    }
  };
  try {
    const index = await copyFiles(tarBytes(file, isGzipped, onShare), write).catch((error: unknown) =>
      Promise.reject(error instanceof UserError ? error : damaged(file.name, reasonOf(error))),
    );
    pack.flush();
    return index;
  } finally {
    pack.close();
  }
}
