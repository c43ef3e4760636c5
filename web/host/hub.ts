// Weights from the Hugging Face hub, kept in the browser's cache.

import type { Checkpoint } from '../../src/checkpoint/checkpoint.ts';
import { isHubId, MissingFile, openRepository, REPOSITORY } from '../../src/checkpoint/repository.ts';
import { joined } from '../../src/util/bytes.ts';
import { UserError } from '../../src/util/errors.ts';
import { withRetries } from '../../src/util/retries.ts';
import type { OnProgress } from './data/source.ts';

const CACHE = 'tandem-hub';
const HUB = 'https://huggingface.co';
const MOST_SILENT_SECONDS = 30;

type Bytes = Uint8Array<ArrayBuffer>;

export interface HubOptions {
  readonly endpoint?: string;
  readonly onProgress?: OnProgress;
  /** Aborting rejects with the signal's reason. */
  readonly signal?: AbortSignal;
}

/** Null for any failure: a page on plain HTTP has no cache, and a full one refuses to store. */
async function tryCache<Result>(work: (cache: Cache) => Promise<Result>): Promise<Result | null> {
  try {
    return await work(await caches.open(CACHE));
  } catch {
    return null;
  }
}

function checkStatus({ ok, status }: Response, id: string, name: string): void {
  if (ok) return;
  if ([401, 403, 404].includes(status)) {
    throw new MissingFile(
      `The Hugging Face hub has no ${name} in ${id} (status ${status}). ` +
        'Check the name; for a private or gated model, download its weights and choose the file.',
    );
  }
  throw new UserError(
    'download-failed',
    `The Hugging Face hub cannot give ${id} now (status ${status}). Try again later, or choose a weights file.`,
  );
}

async function readBody(response: Response, onChunk: (share: number) => void): Promise<Bytes> {
  const size = Number(response.headers.get('content-length'));
  const reader = response.body!.getReader();
  const chunks: Bytes[] = [];
  let length = 0;
  for (let next = await reader.read(); !next.done; next = await reader.read()) {
    chunks.push(next.value);
    length += next.value.length;
    onChunk(size > 0 ? Math.min(1, length / size) : 0);
  }
  return joined(chunks);
}

async function download(url: string, id: string, name: string, { onProgress, signal }: HubOptions): Promise<Bytes> {
  const silence = new AbortController();
  const watch = (pause = 0): number => setTimeout(() => silence.abort(), 1000 * (pause + MOST_SILENT_SECONDS));
  let timer = watch();
  let response: Response | undefined;
  let percent = -1;
  const ask = (): Promise<Response> =>
    fetch(url, {
      signal: AbortSignal.any(signal ? [signal, silence.signal] : [silence.signal]),
      // The browser's ordinary cache would hold a second copy, and repeat a damaged one.
      cache: 'no-store',
      referrerPolicy: 'no-referrer',
    });
  const onPause = (status: number, seconds: number): void => {
    clearTimeout(timer);
    timer = watch(seconds);
    onProgress?.(`The hub is busy (status ${status}). Asking again in ${seconds} s`, 0);
  };
  try {
    // A pause between tries does not hear the signal.
    const stopped = new Promise<never>((_, reject) => signal?.addEventListener('abort', reject, { once: true }));
    response = await Promise.race([withRetries(ask, onPause), stopped]);
    checkStatus(response, id, name);
    return await readBody(response, (share) => {
      clearTimeout(timer);
      timer = watch();
      if (Math.floor(100 * share) > percent) onProgress?.(`Downloading ${id}`, share);
      percent = Math.floor(100 * share);
    });
  } catch (error) {
    signal?.throwIfAborted();
    if (error instanceof UserError) throw error;
    const failure = response
      ? `The download of ${id}/${name} broke off.`
      : `${new URL(url, location.href).host} cannot be reached, and ${id} is not in this browser's cache.`;
    throw new UserError('download-failed', `${failure} Check the connection and try again, or choose a weights file.`);
  } finally {
    clearTimeout(timer);
  }
}

export async function isCached(id: string): Promise<boolean> {
  return Boolean(await tryCache((cache) => cache.match(`${HUB}/${id}/resolve/main/${REPOSITORY.weights}`)));
}

/** Once cached, a model is opened without asking the hub. */
export async function openHubWeights(id: string, options: HubOptions = {}): Promise<Checkpoint> {
  const { endpoint = HUB, onProgress, signal } = options;
  if (!isHubId(id)) {
    throw new UserError(
      'invalid-option',
      `${id} is not a hub id such as timm/resnet18.a1_in1k. Check it, or choose a weights file.`,
    );
  }
  signal?.throwIfAborted();
  const urlOf = (name: string): string => `${endpoint.replace(/\/+$/, '')}/${id}/resolve/main/${name}`;

  // A copy that is missing, or no longer decodes, is downloaded anew.
  const cached = await tryCache(async (cache) => {
    const read = async (name: string): Promise<Bytes> =>
      new Uint8Array(await (await cache.match(urlOf(name)))!.arrayBuffer());
    return openRepository({ source: id, read });
  });
  if (cached) return cached;

  onProgress?.(`Downloading ${id}`, 0);
  const files = new Map<string, Bytes>();
  const read = async (name: string): Promise<Bytes> => {
    files.set(name, await download(urlOf(name), id, name, name === REPOSITORY.weights ? options : { signal }));
    return files.get(name)!;
  };
  // Decoded first: where the server gave no length, nothing else shows that a file was cut.
  const checkpoint = await openRepository({ source: id, read });
  await tryCache(async (cache) => {
    for (const [name, bytes] of [...files].reverse()) await cache.put(urlOf(name), new Response(bytes));
  });
  return checkpoint;
}
