// Playwright's own browsers call every tab visible and throttle none, so this one is started plainly.

import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { chromium } from 'playwright-core';
import { expect, onTestFinished, test } from 'vitest';
import { findChromium } from '../support/adapters.ts';
import { FLAGS } from '../support/browser/open.ts';
import { served } from '../support/command.ts';
import { describeWith } from '../support/needs.ts';
import { scratch, shapeFiles } from '../support/scratch.ts';

async function plainBrowser() {
  const flags = [
    '--headless',
    '--no-sandbox',
    '--remote-debugging-port=0',
    '--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1',
  ];
  const child = spawn(findChromium(), [...FLAGS, ...flags, `--user-data-dir=${scratch()}`, 'about:blank']);
  const address = await new Promise((resolve) =>
    child.stderr.on('data', (text) => /ws:\S+/.test(text) && resolve(/ws:\S+/.exec(text)[0])),
  );
  const browser = await chromium.connectOverCDP(address, { noDefaults: true, isLocal: true });
  onTestFinished(async () => {
    await Promise.all([
      once(child, 'close'),
      (await browser.newBrowserCDPSession()).send('Browser.close').catch(() => {}),
    ]);
  });
  return browser.contexts()[0];
}

describeWith(['browser'], 'the page', () => {
  test('trains to the end in a hidden tab', async () => {
    const context = await plainBrowser();
    context.setDefaultTimeout(120_000);
    const [page] = context.pages();
    await page.goto(
      `${await served([])}?backend=wasm&pretrained=false&model=mobilenet0.25&size=32&epochs=3&batch-size=4`,
    );
    await page
      .locator('input[webkitdirectory]')
      .first()
      .setInputFiles(scratch(await shapeFiles('', 5)));
    const start = await page.getByRole('button', { name: 'Start', exact: true, disabled: false }).elementHandle();
    await (await context.newPage()).bringToFront();
    const seen = () =>
      page.evaluate(() => [document.visibilityState, document.querySelector('#train .row [role=status]').textContent]);
    await expect.poll(async () => (await seen())[0], { timeout: 60_000 }).toBe('hidden');
    await start.evaluate((button) => button.click());
    await expect
      .poll(seen, { timeout: 120_000, interval: 500 })
      .toEqual(['hidden', expect.stringMatching(/^Finished/)]);
  });
});
