// Files from the Hugging Face hub, kept in the cache that its Python client uses, under that client's variables.
// @huggingface/hub does not serve: it shows no progress, has no offline mode, and needs an API that mirrors lack.

import { createReadStream, existsSync } from 'node:fs';
import { mkdir, readFile, rm, symlink, writeFile } from 'node:fs/promises';
import { dirname, join, relative } from 'node:path';
import type { Response } from 'undici';
import { MissingFile, REPOSITORY, type Repository } from '../../../src/checkpoint/repository.ts';
import { UserError } from '../../../src/util/errors.ts';
import { isBusy } from '../../../src/util/retries.ts';
import { userCache } from '../system/cache.ts';
import { download, patientRequest, reasonOf, request } from '../system/download.ts';
import { diskFiles, replaceFile, requireWritable } from '../system/files.ts';
import { inTurn } from '../system/lock.ts';
import { report } from '../system/report.ts';

const { env } = process;
const MOST_REDIRECTS = 5;

const hubHome = (): string => env.HF_HOME || join(userCache(), 'huggingface');
const hubCache = (): string => env.HF_HUB_CACHE || env.HUGGINGFACE_HUB_CACHE || join(hubHome(), 'hub');
const hubOrigin = (): string => (env.HF_ENDPOINT || 'https://huggingface.co').replace(/\/+$/, '');
const isOffline = (): boolean => /^(1|on|yes|true)$/i.test(env.HF_HUB_OFFLINE ?? '');

async function authorisation(): Promise<Record<string, string>> {
  const stored = (): Promise<string> => readFile(env.HF_TOKEN_PATH || join(hubHome(), 'token'), 'utf8').catch(() => '');
  const token = (env.HF_TOKEN || env.HUGGING_FACE_HUB_TOKEN || (await stored())).trim();
  return token ? { authorization: `Bearer ${token}` } : {};
}

interface Remote {
  readonly url: string;
  readonly commit: string;
  /** The SHA-256 of a large file, or git's SHA-1 of a small one. */
  readonly etag: string;
  /** Zero if the hub does not say. */
  readonly size: number;
}

async function locate(id: string, name: string, send: typeof request): Promise<Remote> {
  const headers = { 'accept-encoding': 'identity', ...(await authorisation()) };
  const ask = (url: string): Promise<Response> =>
    send(url, { method: 'HEAD', redirect: 'manual', headers }, Number(env.HF_HUB_ETAG_TIMEOUT));
  const url = `${hubOrigin()}/${id}/resolve/main/${name}`;
  let response = await ask(url);
  // A redirect within the hub is a renamed repository. One that leaves it leads to storage, which knows no commit.
  for (let hops = 0; hops < MOST_REDIRECTS && /^\/(?!\/)/.test(response.headers.get('location') ?? ''); hops++) {
    response = await ask(new URL(response.headers.get('location')!, url).href);
  }
  if ([401, 403, 404].includes(response.status)) {
    throw new MissingFile(
      `The Hugging Face hub has no ${name} in ${id} (status ${response.status}). ` +
        'Check the name; for a private or gated model, set HF_TOKEN.',
    );
  }
  if (isBusy(response.status)) {
    throw new UserError(
      'download-failed',
      `The Hugging Face hub cannot give ${id} now (status ${response.status}). Try again later, or give a weights file.`,
    );
  }
  const header = (...names: string[]): string => names.map((key) => response.headers.get(key)).find(Boolean) ?? '';
  const commit = header('x-repo-commit');
  const etag = header('x-linked-etag', 'etag').replace(/^W\/|"/g, '');
  // Both become file names.
  if (response.status >= 400 || ![commit, etag].every((word) => /^[\w-]+$/.test(word))) {
    throw new Error(`status ${response.status}, and not an answer from a model hub`);
  }
  return { url, commit, etag, size: Number(header('x-linked-size', ...(response.ok ? ['content-length'] : []))) };
}

async function downloadBlob({ url, size, etag }: Remote, blob: string, label: string): Promise<void> {
  const checksum = /^[0-9a-f]{64}$/.test(etag) ? ({ algorithm: 'sha256', hex: etag } as const) : undefined;
  const timeoutSeconds = Number(env.HF_HUB_DOWNLOAD_TIMEOUT);
  await download({ url, label, size, checksum, headers: await authorisation(), timeoutSeconds }, blob);
}

/** It opens the file only if it is read. */
async function* chunksOf(path: string): AsyncIterable<Uint8Array> {
  yield* createReadStream(path);
}

const repositoryFolder = (id: string): string => `models--${id.replace('/', '--')}`;

/** Where the file is, if it has been downloaded. */
async function cachedPath(id: string, name: string): Promise<string> {
  const folder = join(hubCache(), repositoryFolder(id));
  const commit = await readFile(join(folder, 'refs', 'main'), 'utf8').catch(() => 'none');
  return join(folder, 'snapshots', commit.trim(), name);
}

export async function isCached(id: string): Promise<boolean> {
  return existsSync(await cachedPath(id, REPOSITORY.weights));
}

/** The path of an up-to-date copy of a repository's file or, if the hub cannot be asked, of the cached one. */
export async function hubFile(id: string, name: string): Promise<string> {
  const repository = repositoryFolder(id);
  const folder = join(hubCache(), repository);
  const reference = join(folder, 'refs', 'main');
  const snapshot = (commit: string): string => join(folder, 'snapshots', commit, name);
  const cached = await cachedPath(id, name);

  if (isOffline()) {
    if (existsSync(cached)) return cached;
    throw new UserError(
      'download-failed',
      `${id} is not in the cache at ${hubCache()}, and HF_HUB_OFFLINE is set. Unset it for one run.`,
    );
  }
  let remote: Remote;
  try {
    // A cached copy is better than a wait.
    remote = await locate(id, name, existsSync(cached) ? request : patientRequest);
  } catch (error) {
    const failure =
      error instanceof UserError ? error.message : `${hubOrigin()} cannot be reached (${reasonOf(error)}).`;
    if (existsSync(cached)) {
      report.warn(`${failure} Using the cached ${name} of ${id}.`);
      return cached;
    }
    if (error instanceof UserError) throw error;
    throw new UserError(
      'download-failed',
      `${failure} ${id} is not cached: check the connection, or give a weights file instead.`,
    );
  }

  const path = snapshot(remote.commit);
  if (path === cached && existsSync(path)) return path;
  const blob = join(folder, 'blobs', remote.etag);
  if (!existsSync(path)) await requireWritable(hubCache(), 'set HF_HOME to another folder');
  await inTurn(join(hubCache(), '.locks', repository, `${remote.etag}.lock`), `downloading ${id}`, async () => {
    if (!existsSync(path)) {
      if (!existsSync(blob)) await downloadBlob(remote, blob, `${id}/${name}`);
      await mkdir(dirname(path), { recursive: true });
      await rm(path, { force: true });
      // Windows lets few users make symbolic links, and some disks have none. The hub's client takes a plain file too.
      await symlink(relative(dirname(path), blob), path).catch(() => replaceFile(path, chunksOf(blob), blob));
    }
    await mkdir(dirname(reference), { recursive: true });
    await writeFile(reference, remote.commit);
  });
  return path;
}

/** Once the first file has told the latest commit, the hub is not waited for again for those of it that are cached. */
export function hubRepository(id: string): Repository {
  let snapshot: string | undefined;
  return {
    source: id,
    warn: (message) => report.warn(message),
    async read(name) {
      const cached = snapshot && join(snapshot, name);
      const path = cached && existsSync(cached) ? cached : await hubFile(id, name);
      snapshot = dirname(path);
      return diskFiles.read(path);
    },
  };
}
