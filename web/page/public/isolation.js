// A service worker that adds the headers of cross-origin isolation, for a host that sends none. It stores nothing.

const HEADERS = { 'cross-origin-opener-policy': 'same-origin', 'cross-origin-embedder-policy': 'require-corp' };

/** The host's other pages may lie below the same folder, and are left alone. */
function isOurs({ url, destination }) {
  const path = url.split(/[?#]/)[0];
  if (destination === 'worker') return path.startsWith(`${registration.scope}assets/`);
  return destination === 'document' && [registration.scope, `${registration.scope}index.html`].includes(path);
}

async function isolated(request) {
  const response = await fetch(request);
  if (!response.ok) return response;
  return new Response(response.body, { headers: { ...Object.fromEntries(response.headers), ...HEADERS } });
}

addEventListener('fetch', (event) => {
  if (isOurs(event.request)) event.respondWith(isolated(event.request));
});
