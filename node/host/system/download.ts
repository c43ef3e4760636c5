// One large file over HTTP: with progress, continued where it broke off, and checked.

import { createHash } from 'node:crypto';
import { createReadStream } from 'node:fs';
import { mkdir, open, rm, stat, truncate } from 'node:fs/promises';
import { dirname } from 'node:path';
import type { RequestInit, Response } from 'undici';
import { messageOf, UserError } from '../../../src/util/errors.ts';
import { bytes } from '../../../src/util/format.ts';
import { withRetries } from '../../../src/util/retries.ts';
import { fileErrorCause } from './files.ts';
import { move } from './move.ts';
import { report } from './report.ts';

const TIMEOUT_SECONDS = { default: 10, most: 3600 };
const STATUS = { partial: 206, missing: 404, pastTheEnd: 416 };

interface Download {
  readonly url: string;
  /** What it is called in messages. */
  readonly label: string;
  /** Zero if it is not known beforehand. */
  readonly size: number;
  readonly checksum?: { readonly algorithm: 'md5' | 'sha256'; readonly hex: string };
  /** fetch drops a token among them when a redirect leaves the host. */
  readonly headers?: Readonly<Record<string, string>>;
  readonly timeoutSeconds?: number;
  /** A sentence, with its leading space, on what else to do if the download fails. */
  readonly otherwise?: string;
}

/** Through the user's proxy. undici is slow to load, and most runs ask for nothing. */
export async function request(url: string, init: RequestInit, timeoutSeconds?: number): Promise<Response> {
  const { EnvHttpProxyAgent, fetch } = await import('undici');
  const timeout = 1000 * Math.min(TIMEOUT_SECONDS.most, timeoutSeconds || TIMEOUT_SECONDS.default);
  return fetch(url, { ...init, dispatcher: new EnvHttpProxyAgent({ headersTimeout: timeout, bodyTimeout: timeout }) });
}

/** `request`, asked again while the server is busy. */
export function patientRequest(url: string, init: RequestInit, timeoutSeconds?: number): Promise<Response> {
  return withRetries(
    () => request(url, init, timeoutSeconds),
    (status, seconds) => report.note(`${new URL(url).host} is busy (status ${status}). Asking again in ${seconds} s.`),
  );
}

export function reasonOf(error: unknown): string {
  return messageOf((error as Error).cause ?? error) || 'no connection';
}

async function isIntact(path: string, { checksum, size }: Download): Promise<boolean> {
  if (size > 0 && (await stat(path)).size !== size) return false;
  if (!checksum) return true;
  const digest = createHash(checksum.algorithm);
  for await (const chunk of createReadStream(path)) digest.update(chunk);
  return digest.digest('hex') === checksum.hex;
}

/** Adds what is still missing to a partial download. */
async function downloadRest(wanted: Download, partial: string): Promise<void> {
  const { url, label, otherwise = '' } = wanted;
  const file = await open(partial, 'a');
  try {
    let done = (await file.stat()).size;
    if (wanted.size > 0 && done >= wanted.size) return;
    // A server that compresses on the way would count the range and the length in other bytes.
    const headers = { ...wanted.headers, 'accept-encoding': 'identity', ...(done > 0 && { range: `bytes=${done}-` }) };
    const response = await patientRequest(url, { headers }, wanted.timeoutSeconds);
    if (response.status === STATUS.pastTheEnd && done > 0) return;
    if (response.status === STATUS.missing)
      throw new UserError('download-failed', `The server has no ${label} (status 404).${otherwise}`);
    if (!response.ok) throw new Error(`status ${response.status}`);
    if (response.status !== STATUS.partial) {
      // Windows will not truncate through a handle that appends.
      await truncate(partial);
      done = 0;
    }
    const size = wanted.size || done + Number(response.headers.get('content-length'));
    if (size > 1e6) report.note(`Downloading ${label} (${bytes(size)}).`);
    for await (const chunk of response.body!) {
      await file.appendFile(chunk);
      done += chunk.length;
      if (wanted.size > 0 && done > wanted.size) return;
      report.progress(label, done / Math.max(done, size), `${bytes(done)} of ${bytes(Math.max(done, size))}`);
    }
    if (done < size) throw new Error('the file ended early');
  } catch (error) {
    if (error instanceof UserError || fileErrorCause(error)) throw error;
    throw new UserError(
      'download-failed',
      `The download of ${label} broke off (${reasonOf(error)}). Run the command again to continue it.${otherwise}`,
    );
  } finally {
    await file.close();
  }
}

/** `path` exists only once the file is whole. The caller keeps other processes away. */
export async function download(wanted: Download, path: string): Promise<void> {
  const partial = `${path}.incomplete`;
  await mkdir(dirname(path), { recursive: true });
  await downloadRest(wanted, partial);
  if (!(await isIntact(partial, wanted))) {
    await rm(partial);
    throw new UserError(
      'download-failed',
      `${wanted.label} arrived damaged: its size or checksum is wrong. Run the command again to download it anew.`,
    );
  }
  await move(partial, path);
}
