// Files from the Hugging Face hub, kept in the cache that its Python client uses, under that client's variables.
// @huggingface/hub does not serve: it shows no progress, has no offline mode, and needs an API that mirrors lack.

import { createHash } from 'node:crypto';
import { createReadStream, existsSync } from 'node:fs';
import { mkdir, open, readFile, rename, rm, symlink, writeFile } from 'node:fs/promises';
import { dirname, join, relative } from 'node:path';
import { EnvHttpProxyAgent, fetch, type Response } from 'undici';
import { messageOf, UserError } from '../src/errors.ts';
import { bytes } from '../src/report/format.ts';
import { userCache } from './cache.ts';
import { fileErrorCause } from './files.ts';
import { inTurn } from './lock.ts';
import { terminal } from './terminal/terminal.ts';

const { env } = process;
const MOST_REDIRECTS = 5;
const TIMEOUT_SECONDS = { default: 10, most: 3600 };

export function isHubId(text: string): boolean {
  return /^\w[\w.-]*\/\w[\w.-]*$/.test(text) && !/\.(safetensors|pth?|bin|ckpt|json)$/i.test(text);
}

const hubHome = (): string => env.HF_HOME || join(userCache(), 'huggingface');
const hubCache = (): string => env.HF_HUB_CACHE || env.HUGGINGFACE_HUB_CACHE || join(hubHome(), 'hub');
const hubOrigin = (): string => (env.HF_ENDPOINT || 'https://huggingface.co').replace(/\/+$/, '');
const isOffline = (): boolean => /^(1|on|yes|true)$/i.test(env.HF_HUB_OFFLINE ?? '');

async function authorisation(): Promise<Record<string, string>> {
  const stored = (): Promise<string> => readFile(env.HF_TOKEN_PATH || join(hubHome(), 'token'), 'utf8').catch(() => '');
  const token = (env.HF_TOKEN || env.HUGGING_FACE_HUB_TOKEN || (await stored())).trim();
  return token ? { authorization: `Bearer ${token}` } : {};
}

function agent(timeoutSetting: string | undefined): EnvHttpProxyAgent {
  const timeout = 1000 * Math.min(TIMEOUT_SECONDS.most, Number(timeoutSetting) || TIMEOUT_SECONDS.default);
  return new EnvHttpProxyAgent({ headersTimeout: timeout, bodyTimeout: timeout });
}

function reasonOf(error: unknown): string {
  return messageOf((error as Error).cause ?? error) || 'no connection';
}

interface Remote {
  readonly url: string;
  readonly commit: string;
  /** The SHA-256 of a large file, or git's SHA-1 of a small one. */
  readonly etag: string;
  /** Zero if the hub does not say. */
  readonly size: number;
}

async function locate(id: string, name: string): Promise<Remote> {
  const headers = { 'accept-encoding': 'identity', ...(await authorisation()) };
  const dispatcher = agent(env.HF_HUB_ETAG_TIMEOUT);
  const ask = (url: string): Promise<Response> =>
    fetch(url, { method: 'HEAD', redirect: 'manual', headers, dispatcher });
  const url = `${hubOrigin()}/${id}/resolve/main/${name}`;
  let response = await ask(url);
  // A redirect within the hub is a renamed repository. One that leaves it leads to storage, which knows no commit.
  for (let hops = 0; hops < MOST_REDIRECTS && /^\/(?!\/)/.test(response.headers.get('location') ?? ''); hops++) {
    response = await ask(new URL(response.headers.get('location')!, url).href);
  }
  if ([401, 403, 404].includes(response.status)) {
    throw new UserError(
      `The Hugging Face hub has no ${name} in ${id} (status ${response.status}). ` +
        'Check the name; for a private or gated model, set HF_TOKEN.',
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

async function isIntact(path: string, { etag }: Remote): Promise<boolean> {
  if (!/^[0-9a-f]{64}$/.test(etag)) return true;
  const digest = createHash('sha256');
  for await (const chunk of createReadStream(path)) digest.update(chunk);
  return digest.digest('hex') === etag;
}

/** Adds what is still missing to a partial download. */
async function downloadRest(remote: Remote, partial: string, label: string): Promise<void> {
  const file = await open(partial, 'a');
  try {
    let done = (await file.stat()).size;
    if (remote.size > 0 && done >= remote.size) return;
    // fetch drops the token when a redirect leaves the hub.
    const headers = { ...(await authorisation()), ...(done > 0 && { range: `bytes=${done}-` }) };
    const response = await fetch(remote.url, { headers, dispatcher: agent(env.HF_HUB_DOWNLOAD_TIMEOUT) });
    if (!response.ok) throw new Error(`status ${response.status}`);
    if (response.status !== 206) {
      await file.truncate(0);
      done = 0;
    }
    for await (const chunk of response.body!) {
      await file.appendFile(chunk);
      done += chunk.length;
      terminal.progress(label, done / Math.max(done, remote.size), `${bytes(done)} of ${bytes(remote.size)}`);
    }
    if (done < remote.size) throw new Error('the file ended early');
  } catch (error) {
    if (fileErrorCause(error)) throw error;
    throw new UserError(
      `The download of ${label} broke off (${reasonOf(error)}). Run the command again to continue it.`,
    );
  } finally {
    terminal.clearProgress();
    await file.close();
  }
}

async function download(remote: Remote, blob: string, label: string): Promise<void> {
  if (remote.size > 1e6) terminal.note(`Downloading ${label} (${bytes(remote.size)}).`);
  const partial = `${blob}.incomplete`;
  await mkdir(dirname(blob), { recursive: true });
  await downloadRest(remote, partial, label);
  if (!(await isIntact(partial, remote))) {
    await rm(partial);
    throw new UserError(`${label} arrived damaged: its checksum is wrong. Run the command again to download it anew.`);
  }
  await rename(partial, blob);
}

/** The path of an up-to-date copy of a repository's file or, if the hub cannot be asked, of the cached one. */
export async function hubFile(id: string, name: string): Promise<string> {
  const repository = `models--${id.replace('/', '--')}`;
  const folder = join(hubCache(), repository);
  const reference = join(folder, 'refs', 'main');
  const snapshot = (commit: string): string => join(folder, 'snapshots', commit, name);
  const cached = snapshot((await readFile(reference, 'utf8').catch(() => 'none')).trim());

  if (isOffline()) {
    if (existsSync(cached)) return cached;
    throw new UserError(`${id} is not in the cache at ${hubCache()}, and HF_HUB_OFFLINE is set. Unset it for one run.`);
  }
  let remote: Remote;
  try {
    remote = await locate(id, name);
  } catch (error) {
    const failure =
      error instanceof UserError ? error.message : `${hubOrigin()} cannot be reached (${reasonOf(error)}).`;
    if (existsSync(cached)) {
      terminal.warn(`${failure} Using the cached ${name} of ${id}.`);
      return cached;
    }
    if (error instanceof UserError) throw error;
    throw new UserError(`${failure} ${id} is not cached: check the connection, or give a weights file instead.`);
  }

  const path = snapshot(remote.commit);
  if (path === cached && existsSync(path)) return path;
  const blob = join(folder, 'blobs', remote.etag);
  await inTurn(join(hubCache(), '.locks', repository, `${remote.etag}.lock`), `downloading ${id}`, async () => {
    if (!existsSync(path)) {
      if (!existsSync(blob)) await download(remote, blob, `${id}/${name}`);
      await mkdir(dirname(path), { recursive: true });
      await rm(path, { force: true });
      await symlink(relative(dirname(path), blob), path);
    }
    await mkdir(dirname(reference), { recursive: true });
    await writeFile(reference, remote.commit);
  });
  return path;
}
