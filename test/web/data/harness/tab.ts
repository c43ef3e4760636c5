// Bundles the harness, serves it under a sub-path with no isolation headers, and opens it in Chromium.

import { existsSync } from 'node:fs';
import { mkdtemp, rename } from 'node:fs/promises';
import { join } from 'node:path';
import { afterAll, beforeAll, beforeEach, inject, onTestFinished } from 'vitest';
import { findChromium } from '../../../support/adapters.ts';

const CONFIG = { root: import.meta.dirname, configFile: false, logLevel: 'error' };
const FLAGS = ['--disable-background-networking', '--disable-component-update', '--disable-sync', '--no-first-run'];

/** Once for a run of the tests, by the first file that needs it. */
export async function bundle(vite) {
  const folder = join(inject('runFolder'), 'data-site');
  if (existsSync(folder)) return folder;
  const outDir = await mkdtemp(`${folder}-`);
  const build = { outDir, minify: false, reportCompressedSize: false };
  await vite.build({ ...CONFIG, base: './', build, worker: { format: 'es' } });
  await rename(outDir, folder).catch((error) => {
    // Another file may have finished first.
    if (!existsSync(folder)) throw error;
  });
  return folder;
}

/** Gives each test of a suite `tab.page`: the harness, newly loaded, with empty storage. */
export function useTab() {
  const tab = {
    devtools: async (method, values) => (await tab.context.newCDPSession(tab.page)).send(method, values),
    /** Drops paths from the disk, as a file manager does. */
    async drop(...files) {
      await tab.page.evaluate(() => delete globalThis.opening);
      const session = await tab.context.newCDPSession(tab.page);
      const data = { items: [], files, dragOperationsMask: 1 };
      for (const type of ['dragEnter', 'dragOver', 'drop']) {
        await session.send('Input.dispatchDragEvent', { type, x: 300, y: 300, data });
      }
      await tab.page.waitForFunction(() => 'opening' in globalThis);
    },
    /** For the rest of the test. */
    async limitStorage(quotaSize) {
      const session = await tab.context.newCDPSession(tab.page);
      await session.send('Storage.overrideQuotaForOrigin', { origin: tab.origin, quotaSize });
      onTestFinished(() => session.send('Storage.overrideQuotaForOrigin', { origin: tab.origin }));
    },
  };
  let server = null;

  beforeAll(async () => {
    const [vite, { chromium }] = await Promise.all([import('vite'), import('playwright-core')]);
    const preview = { host: '127.0.0.1', port: 0 };
    server = await vite.preview({ ...CONFIG, base: '/some/path/', build: { outDir: await bundle(vite) }, preview });
    tab.origin = `http://127.0.0.1:${server.httpServer.address().port}`;
    tab.url = `${tab.origin}/some/path/`;
    // A profile on disk, as a user has: a private window keeps its storage in memory.
    const profile = await mkdtemp(join(inject('runFolder'), 'profile-'));
    tab.context = await chromium.launchPersistentContext(profile, { executablePath: findChromium(), args: FLAGS });
    tab.page = tab.context.pages()[0];
  });
  beforeEach(async () => {
    await tab.devtools('Storage.clearDataForOrigin', { origin: tab.origin, storageTypes: 'all' });
    await tab.page.goto(tab.url);
  });
  afterAll(async () => {
    await tab.context?.close();
    await server?.close();
  });
  return tab;
}
