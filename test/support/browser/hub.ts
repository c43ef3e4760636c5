// The Hugging Face hub as a browser meets it, on this machine: its host names, its two kinds of redirect, and its CORS headers.

import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { createReadStream, readFileSync, statSync } from 'node:fs';
import { createServer } from 'node:https';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import { hubFile } from '../../../node/host/weights/hub.ts';
import { FETCHED, OF_TIMM } from '../paths.ts';
import { scratch } from '../scratch.ts';

export const HUB_HOSTS = ['huggingface.co', 'cas-bridge.xethub.hf.co'];
const EXPOSED =
  'X-Repo-Commit,X-Request-Id,X-Error-Code,X-Error-Message,ETag,Link,Accept-Ranges,Content-Range,X-Linked-Size,X-Linked-ETag';
const COMMIT = 'c'.repeat(40);

function certificate() {
  const [key, cert] = ['key', 'cert'].map((name) => join(scratch(), name));
  execFileSync(
    'openssl',
    ['req', '-x509', '-newkey', 'rsa:2048', '-nodes', '-subj', '/CN=hub', '-keyout', key, '-out', cert],
    { stdio: 'ignore' },
  );
  return { key: readFileSync(key), cert: readFileSync(cert) };
}

/** Serves these repositories. Gives the flags that send Chromium's requests for the hub here. */
export async function serveHub(ids) {
  const files = new Map();
  for (const id of ids) for (const name of FETCHED[id] ?? OF_TIMM) files.set(`${id}/${name}`, await hubFile(id, name));
  const server = createServer(certificate(), ({ url, headers: { host, origin } }, response) => {
    const { pathname } = new URL(url, `https://${host}`);
    const [id, name] = [ids.find((each) => pathname.includes(`/${each}/`)), pathname.split('/').at(-1)];
    const file = files.get(`${id}/${name}`);
    const give = (headers) =>
      createReadStream(file).pipe(response.writeHead(200, { ...headers, 'content-length': statSync(file).size }));
    // After a redirect to another host, the request's origin is "null".
    if (host !== HUB_HOSTS[0]) return give({ 'access-control-allow-origin': '*' });
    const cors = {
      'access-control-allow-origin': origin,
      'access-control-expose-headers': EXPOSED,
      vary: 'Origin, Accept',
    };
    if (!file) return response.writeHead(404, { ...cors, 'x-error-code': 'EntryNotFound' }).end();
    if (pathname.startsWith('/api/resolve-cache/')) return give(cors);
    const [status, location] = name.endsWith('.safetensors')
      ? [302, `https://${HUB_HOSTS[1]}/xet-bridge-us/${id}/${name}?X-Amz-Expires=3600`]
      : [307, `/api/resolve-cache/models/${id}/${COMMIT}/${name}?etag=%221%22`];
    return response.writeHead(status, { ...cors, location, 'x-repo-commit': COMMIT }).end();
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  const rules = HUB_HOSTS.map((host) => `MAP ${host} 127.0.0.1:${server.address().port}`);
  return [`--host-resolver-rules=${rules}`, '--no-proxy-server', '--ignore-certificate-errors'];
}
