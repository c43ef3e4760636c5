// What each request gets. Every address given out is relative and nothing redirects, so a proxy can add a sub-path.

import { open } from 'node:fs/promises';
import type { IncomingMessage, ServerResponse } from 'node:http';
import { finished } from 'node:stream';
import send from 'send';
import { RECORDS_QUERY, SERVED_INDEX, type ServedIndex } from '../../src/report/served.ts';
import { UserError } from '../../src/util/errors.ts';
import { dataFiles } from '../host/data/records.ts';
import { naming } from '../host/system/files.ts';
import { report } from '../host/system/report.ts';
import { addressOf, findInside, namesIn, notFound, Refusal } from './confine.ts';
import { listInside } from './datasets.ts';
import { isKnownHost } from './hosts.ts';
import { findCheckpoint, findRuns, RUNS_PATH } from './runs.ts';

const DATA_PATH = 'data';
const BINARY = 'application/octet-stream';

/** All that may be served. Folders are real paths. */
export interface Offer {
  readonly site: string;
  readonly runs?: string;
  readonly datasets: ReadonlyMap<string, string>;
  /** The names that the server answers to, besides localhost and numbers. */
  readonly hosts: readonly string[];
}

/** A null file is one that was not found. */
type Answer =
  | { readonly json: unknown }
  | { readonly bytes: Uint8Array }
  | { readonly file: string | null; readonly isSite?: boolean };

async function indexOf({ runs, datasets }: Offer): Promise<ServedIndex> {
  return {
    datasets: [...datasets.keys()].map((name) => ({ name, url: `${addressOf([DATA_PATH, name])}/` })),
    runs: runs === undefined ? [] : await findRuns(runs),
  };
}

async function route(offer: Offer, url: string): Promise<Answer> {
  const [path = '', query] = url.split('?');
  const names = namesIn(path);
  const [first, ...rest] = names;
  if (names.join('/') === SERVED_INDEX) return { json: await indexOf(offer) };
  if (first === RUNS_PATH) return { file: offer.runs === undefined ? null : await findCheckpoint(offer.runs, rest) };
  if (first !== DATA_PATH) {
    return { file: await findInside(offer.site, first === undefined ? ['index.html'] : names, 'file'), isSite: true };
  }
  const root = offer.datasets.get(rest.shift() ?? '');
  if (root === undefined) throw notFound();
  if (!path.endsWith('/')) {
    const file = await findInside(root, rest, 'file');
    if (file === null || query !== RECORDS_QUERY) return { file };
    return { bytes: new Uint8Array((await dataFiles.records(file)).buffer) };
  }
  const folder = await findInside(root, rest, 'folder');
  if (folder === null) throw notFound();
  return { json: await listInside(root, folder) };
}

function check({ method, headers }: IncomingMessage, response: ServerResponse, { hosts }: Offer): void {
  if (!isKnownHost(headers.host, hosts)) {
    throw new Refusal(403, 'This server does not answer to that name. Open it as localhost, or add --allow-host NAME.');
  }
  if (method === 'GET' || method === 'HEAD') return;
  response.setHeader('Allow', 'GET, HEAD');
  throw new Refusal(405, 'This server only reads.');
}

function sendText(response: ServerResponse, status: number, type: string, text: string): void {
  response.writeHead(status, { 'Content-Type': `${type}; charset=utf-8`, 'Content-Length': Buffer.byteLength(text) });
  response.end(text);
}

/**
 * `send` looks a path up twice, for its length and for its bytes, and a run may replace the file in between. So it is
 * given both from one open file.
 */
async function sendFile(request: IncomingMessage, response: ServerResponse, path: string): Promise<void> {
  const file = await naming(path, () => open(path));
  finished(response, () => void file.close());
  const stats = await file.stat();
  // The path is vetted by now, and the served folder may itself lie in a hidden one. `fd` goes on to the read stream.
  const options = { dotfiles: 'allow', index: false, fd: file } as const;
  const sender = send(request, encodeURIComponent(path), options);
  sender.sendFile = () => sender.send(path, stats);
  sender.pipe(response);
}

function refusalFor(error: unknown): Refusal {
  if (error instanceof Refusal) return error;
  // The cause names a path on this machine, so only the terminal gets it.
  report.warn(error instanceof UserError ? error.message : String(error));
  return new Refusal(500, "This cannot be read. The server's terminal says why.");
}

export async function answer(offer: Offer, request: IncomingMessage, response: ServerResponse): Promise<void> {
  response.setHeader('X-Content-Type-Options', 'nosniff');
  response.setHeader('Cross-Origin-Resource-Policy', 'same-origin');
  // WebAssembly's threads need these two.
  response.setHeader('Cross-Origin-Opener-Policy', 'same-origin');
  response.setHeader('Cross-Origin-Embedder-Policy', 'require-corp');
  response.setHeader('Cache-Control', 'no-cache');
  // With the type below, this keeps a user's file from ever running as a page beside the site.
  response.setHeader('Content-Security-Policy', "sandbox; default-src 'none'");
  try {
    check(request, response, offer);
    const found = await route(offer, request.url!);
    if ('json' in found) return sendText(response, 200, 'application/json', JSON.stringify(found.json));
    if ('bytes' in found) return void response.writeHead(200, { 'Content-Type': BINARY }).end(found.bytes);
    if (found.file === null) throw notFound();
    if (found.isSite) response.removeHeader('Content-Security-Policy');
    else response.setHeader('Content-Type', BINARY);
    await sendFile(request, response, found.file);
  } catch (error) {
    const { status, message } = refusalFor(error);
    sendText(response, status, 'text/plain', `${message}\n`);
  }
}
