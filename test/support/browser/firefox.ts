// An installed Firefox, driven by a script that its pages are served with. Playwright drives only its own patched build,
// and in a WebDriver session Firefox 153 soon freezes a worker that starts workers.

import { spawn } from 'node:child_process';
import { EventEmitter, once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import send from 'send';
import { findFirefox } from '../adapters.ts';
import { scratch } from '../scratch.ts';

/** It is to ask nothing of other hosts, and to show nothing of its own. */
const QUIET = {
  'network.dns.disabled': true,
  'network.proxy.type': 0,
  'network.captive-portal-service.enabled': false,
  'network.connectivity-service.enabled': false,
  'datareporting.policy.dataSubmissionEnabled': false,
  'browser.aboutwelcome.enabled': false,
  'termsofuse.bypassNotification': true,
};

/** Each request brings the last script's outcome, and is answered with the next script. */
const SERVANT = `<script>
  onload = async () => {
    // Tandem's page is about to reload itself, for WebAssembly's threads.
    if (location.search.includes('backend=wasm') && !crossOriginIsolated) return;
    for (let outcome = {}; !outcome.value?.isLeaving; ) {
      const script = await (await fetch('/next', { method: 'POST', body: JSON.stringify(outcome) })).text();
      outcome = await (0, eval)(script).then((value) => ({ value }), (error) => ({ error: String(error) }));
    }
  };
</script>`;

/** `sites` are folders of static files, by name. The first is opened. */
export async function launchFirefox(sites, preferences) {
  const page = new EventEmitter();
  const server = createServer(async (request, response) => {
    const [, site, path = ''] = /^\/([^/?]*)([^?]*)/.exec(request.url);
    if (site === 'next') page.emit('ready', await json(request), response);
    else if (!sites[site]) response.writeHead(404).end();
    else if (path !== '/') send(request, path, { root: sites[site] }).pipe(response);
    else response.setHeader('content-type', 'text/html').end(readFileSync(join(sites[site], 'index.html')) + SERVANT);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');

  const lines = Object.entries({ ...QUIET, ...preferences }).map(
    (entry) => `user_pref(${entry.map((part) => JSON.stringify(part))});\n`,
  );
  const profile = scratch();
  writeFileSync(join(profile, 'user.js'), lines.join(''));
  const address = `http://127.0.0.1:${server.address().port}/${Object.keys(sites)[0]}/`;
  const child = spawn(findFirefox(), ['--headless', '--no-remote', '--profile', profile, address]);
  const ended = once(child, 'close');
  for (const stream of [child.stdout, child.stderr]) stream.resume();
  const ready = () => Promise.race([once(page, 'ready'), ended.then(() => Promise.reject(new Error('Firefox ended')))]);
  let [, waiting] = await ready();

  /** Runs `work` in the page. Its arguments and its result travel as JSON. */
  async function evaluate(work, ...values) {
    waiting.end(`(async () => (${work})(...${JSON.stringify(values)}))()`);
    const [{ value, error }, next] = await ready();
    waiting = next;
    if (error) throw new Error(error);
    return value;
  }

  const leaveFor = (path) => {
    location.href = path;
    return { isLeaving: true };
  };
  return {
    evaluate,
    goto: (path) => evaluate(leaveFor, path),
    async close() {
      child.kill();
      await ended;
      server.close().closeAllConnections();
    },
  };
}
