// Bundles the page and its worker, and serves them on this machine.

import { existsSync } from 'node:fs';
import { mkdtemp, rename } from 'node:fs/promises';
import { join } from 'node:path';
import { inject } from 'vitest';

const CONFIG = { root: import.meta.dirname, configFile: false, logLevel: 'error' };

const ISOLATION = { 'Cross-Origin-Opener-Policy': 'same-origin', 'Cross-Origin-Embedder-Policy': 'require-corp' };

/** Once for a run of the tests, by the first file that needs it. */
async function bundle(vite) {
  const folder = join(inject('runFolder'), 'site');
  if (existsSync(folder)) return folder;
  const outDir = await mkdtemp(`${folder}-`);
  await vite.build({
    ...CONFIG,
    build: { outDir, minify: false, assetsInlineLimit: 0, reportCompressedSize: false },
    worker: { format: 'es' },
  });
  await rename(outDir, folder).catch((error) => {
    // Another file may have finished first.
    if (!existsSync(folder)) throw error;
  });
  return folder;
}

/** Only an isolated page has shared memory. */
export async function serveSite(isIsolated) {
  const vite = await import('vite');
  const server = await vite.preview({
    ...CONFIG,
    build: { outDir: await bundle(vite) },
    preview: { host: '127.0.0.1', port: 0, headers: isIsolated ? ISOLATION : {} },
  });
  return { url: `http://127.0.0.1:${server.httpServer.address().port}/`, close: () => server.close() };
}
