// Bundles the page and its worker, and serves them on this machine.

import { madeOnce } from '../made-once.ts';

const CONFIG = { root: import.meta.dirname, configFile: false, logLevel: 'error' };

const ISOLATION = { 'Cross-Origin-Opener-Policy': 'same-origin', 'Cross-Origin-Embedder-Policy': 'require-corp' };

function bundle(vite) {
  return madeOnce('site', (outDir) =>
    vite.build({
      ...CONFIG,
      build: { outDir, minify: false, assetsInlineLimit: 0, reportCompressedSize: false },
      worker: { format: 'es' },
    }),
  );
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
