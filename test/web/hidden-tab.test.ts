// Playwright makes every tab call itself visible, and throttles none. So this speaks to a plain Chromium itself.

import { spawn } from 'node:child_process';
import { EventEmitter, once } from 'node:events';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { findChromium } from '../support/adapters.ts';
import { FLAGS } from '../support/browser/open.ts';
import { served } from '../support/command.ts';
import { describeWith } from '../support/needs.ts';
import { scratch, shapeFiles } from '../support/scratch.ts';

const PLAIN = [
  '--headless',
  '--no-sandbox',
  '--remote-debugging-pipe',
  '--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1',
];
const QUERY = 'backend=wasm&pretrained=false&model=mobilenet0.25&size=32&epochs=3&batch-size=4';

/** Gives a function that sends a command of the DevTools protocol. */
function plainChromium() {
  const stdio = ['ignore', 'ignore', 'ignore', 'pipe', 'pipe'];
  const child = spawn(findChromium(), [...FLAGS, ...PLAIN, `--user-data-dir=${scratch()}`, 'about:blank'], { stdio });
  const answers = new EventEmitter();
  let [id, rest] = [0, ''];
  child.stdio[4].setEncoding('utf8').on('data', (text) => {
    const messages = (rest + text).split('\0');
    rest = messages.pop();
    for (const message of messages.map((each) => JSON.parse(each))) answers.emit(String(message.id), message.result);
  });
  async function send(method, params, sessionId) {
    child.stdio[3].write(`${JSON.stringify({ id: ++id, method, params, sessionId })}\0`);
    return (await once(answers, String(id)))[0];
  }
  onTestFinished(() => {
    void send('Browser.close');
    return once(child, 'close');
  });
  return send;
}

describeWith(['browser'], 'the page', () => {
  test('trains to the end in a hidden tab', async () => {
    const url = await served(['--data', join(scratch(await shapeFiles('shapes/', 5)), 'shapes')]);
    const send = plainChromium();
    const { targetId } = await send('Target.createTarget', { url: `${url}?${QUERY}` });
    const { sessionId } = await send('Target.attachToTarget', { targetId, flatten: true });
    const eventually = (expression) =>
      expect.poll(async () => (await send('Runtime.evaluate', { expression }, sessionId))?.result.value, {
        timeout: 120_000,
        interval: 250,
      });
    const press = (name) =>
      eventually(
        `[...document.querySelectorAll('button:enabled')].some((each) => each.textContent === '${name}' && !each.click())`,
      ).toBe(true);

    await press('Use shapes from the server');
    await eventually('document.body.textContent').toContain('3 classes, 15 images');
    await send('Target.activateTarget', await send('Target.createTarget', { url: 'about:blank' }));
    await eventually('document.visibilityState').toBe('hidden');
    await press('Start');
    await eventually(
      `document.visibilityState + document.querySelector('#train .row [role=status]').textContent`,
    ).toMatch(/^hiddenFinished/);
  });
});
