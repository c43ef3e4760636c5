// The built site in Chromium, as a visitor meets it: from a sub-path of a plain file host.

import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import axe from 'axe-core';
import { chromium } from 'playwright-core';
import send from 'send';
import { afterAll, expect, onTestFinished } from 'vitest';
import { findChromium } from '../adapters.ts';
import { ROOT } from '../paths.ts';
import { scratch } from '../scratch.ts';
import { HUB_HOSTS, serveHub } from './hub.ts';
import { FLAGS } from './open.ts';

const SUB_PATH = '/some/where';
/** The answer to any prompt. */
export const TYPED = 'typed <b>name';
const PATIENCE = 300_000;
const FAKE_CAMERA = ['--use-fake-device-for-media-stream', '--use-fake-ui-for-media-stream'];

async function listening(answer) {
  const server = createServer(answer).listen(0, '127.0.0.1');
  await once(server, 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}`;
}

/** Serves a folder for the length of the test, and gives its address. */
export async function hosted(root) {
  return `${await listening((request, response) => send(request, request.url.split('?')[0], { root }).pipe(response))}/`;
}

/** A folder without a page gets an empty one. */
async function plainHost(built) {
  const root = join(ROOT, built);
  const origin = await listening((request, response) => {
    const { pathname } = new URL(request.url, 'http://localhost');
    if (pathname === `${SUB_PATH}/` && !existsSync(join(root, 'index.html')))
      response.writeHead(200, { 'content-type': 'text/html' }).end();
    else if (pathname.startsWith(`${SUB_PATH}/`))
      send(request, pathname.slice(SUB_PATH.length), { root }).pipe(response);
    else response.writeHead(404).end();
  });
  return `${origin}${SUB_PATH}/`;
}

/** What axe finds serious or critical. */
async function barriersIn(page) {
  await page.evaluate(axe.source);
  const { violations } = await page.evaluate(() => globalThis.axe.run({ resultTypes: ['violations'] }));
  const grave = violations.filter(({ impact }) => ['serious', 'critical'].includes(impact));
  return grave.flatMap(({ id, nodes }) => nodes.map(({ html }) => `${id}: ${html}`));
}

function helpersFor(page) {
  const button = (name) => page.getByRole('button', { name, exact: true });
  const state = page.locator('#train .row [role=status]');
  const failure = page.locator('#train .notice.error');
  return {
    page,
    button,
    async choose(name, path) {
      const [chooser] = await Promise.all([page.waitForEvent('filechooser'), button(name).first().click()]);
      await chooser.setFiles(path);
    },
    /** Waits until the run's state reads so, and gives the words. */
    async until(pattern) {
      await state.filter({ hasText: pattern }).or(failure).first().waitFor();
      expect(await failure.allTextContents()).toEqual([]);
      return state.textContent();
    },
    async download(name = 'Download for resuming') {
      const [download] = await Promise.all([page.waitForEvent('download'), button(name).click()]);
      const file = join(scratch(), download.suggestedFilename());
      await download.saveAs(file);
      return file;
    },
    /** Checks a state's accessibility. With TANDEM_TEST_SCREENSHOTS naming a folder, it is drawn there too, wide and narrow. */
    async shoot(name) {
      expect(await barriersIn(page), name).toEqual([]);
      const folder = process.env.TANDEM_TEST_SCREENSHOTS;
      if (!folder) return;
      const own = page.viewportSize();
      for (const width of [1100, 360]) {
        await page.setViewportSize({ ...own, width });
        await page.evaluate(() => scrollTo(0, 0));
        await page.screenshot({ path: join(folder, `${name}-${width}.png`), fullPage: true });
      }
      await page.setViewportSize(own);
    },
  };
}

const shared = {};
afterAll(() => shared.browser?.close());

async function privateContext(launch, options) {
  shared.browser ??= await chromium.launch(launch);
  return shared.browser.newContext(options);
}

/**
 * Any dialog, uncaught error or request to another host fails the test. `hub` is the repository or those that the hub has.
 * `before` gets an empty page of the site's origin. A file's private visits share the browser of the first, which is quicker.
 */
export async function visit(
  query,
  { hasWebGpu = true, hub, url, built = 'dist/web', before, isPrivate, ...options } = {},
) {
  const site = url ?? (await plainHost(built));
  const args = [
    ...FLAGS.filter((flag) => hasWebGpu || !flag.includes('webgpu')),
    ...FAKE_CAMERA,
    ...(hub ? await serveHub([hub].flat()) : []),
  ];
  const launch = { executablePath: findChromium(), args };
  const context = isPrivate
    ? await privateContext(launch, options)
    : await chromium.launchPersistentContext(scratch(), { ...launch, ...options });
  const surprises = [];
  onTestFinished(async () => {
    await context.close();
    expect(surprises).toEqual([]);
  });
  context.setDefaultTimeout(PATIENCE);
  context.on('weberror', (error) => surprises.push(error.error().stack));
  context.on('dialog', (dialog) => {
    if (dialog.type() === 'alert') surprises.push(`alert ${dialog.message()}`);
    return dialog.accept(dialog.type() === 'prompt' ? TYPED : undefined);
  });
  await context.route(
    ({ protocol, host }) => protocol === 'https:' && !(hub && HUB_HOSTS.includes(host)),
    (route) => {
      surprises.push(route.request().url());
      return route.abort();
    },
  );
  // Playwright cannot answer a directory picker.
  await context.addInitScript(() => delete globalThis.showDirectoryPicker);
  const openTab = async () => {
    const page = await context.newPage();
    await page.goto(`${site}?${query}`);
    return helpersFor(page);
  };
  if (before) {
    const page = await context.newPage();
    await page.route(site, (route) => route.fulfill({ contentType: 'text/html', body: '' }));
    await page.goto(site);
    await before(page);
    await page.close();
  }
  return { ...(await openTab()), context, openTab };
}
