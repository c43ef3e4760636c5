// A back end that lives in a Chromium worker, as an ordinary one.

import { DeviceError, DeviceLostError } from '../../../src/backends/webgpu/device.ts';
import { UserError } from '../../../src/util/errors.ts';
import { findChromium } from '../adapters.ts';
import { serveSite } from './site.ts';

export const FLAGS = [
  '--enable-unsafe-webgpu',
  '--use-webgpu-adapter=swiftshader',
  '--disable-background-networking',
  '--disable-component-update',
  '--disable-sync',
  '--disable-quic',
  '--no-first-run',
];

const ERRORS = { UserError, DeviceError, DeviceLostError };

async function connect(page, way, options) {
  // Playwright's transport, like `postMessage`, keeps shared references, which a program's values depend on.
  async function send(method, ...args) {
    const { value, failure } = await page.evaluate((call) => callWorker(...call), [method, args]);
    if (!failure) return value;
    const Kind = ERRORS[failure.kind];
    throw Object.assign(Kind ? new Kind(failure.code, failure.message) : new Error(failure.message), {
      stack: failure.stack,
    });
  }
  return {
    ...(await send('open', way, options)),
    async compile(set, { kernels } = {}) {
      const { id, ...facts } = await send('compile', set, { kernels });
      const methods = ['run', 'readState', 'writeState'].map((method) => [
        method,
        (...args) => send('call', id, method, args),
      ]);
      // Callers do not wait for this, so the browser may close first.
      const dispose = () => void send('call', id, 'dispose', []).catch(() => {});
      return { ...facts, ...Object.fromEntries(methods), dispose };
    },
  };
}

/** `way` is a row of ways.ts. The back end has a browser of its own, which its `close` ends. */
export async function openInBrowser(way, { isIsolated = false, ...options } = {}) {
  const { chromium } = await import('playwright-core');
  const parts = [await serveSite(isIsolated)];
  const close = async () => {
    for (const part of parts.toReversed()) await part.close();
  };
  try {
    const browser = await chromium.launch({ executablePath: findChromium(), args: FLAGS });
    parts.push(browser);
    const page = await browser.newPage();
    await page.goto(parts[0].url);
    return { ...(await connect(page, way, options)), close };
  } catch (error) {
    await close();
    throw error;
  }
}
