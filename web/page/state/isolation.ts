// WebAssembly's threads need cross-origin isolation. On a plain file host, a service worker and one reload give it.

const HAS_RELOADED = 'tandem-isolation';

async function willUseCpu(): Promise<boolean> {
  return new URLSearchParams(location.search).get('backend') === 'wasm' || !(await navigator.gpu?.requestAdapter());
}

/** Before the page shows, so that nobody loses work. Where it fails, the page says that it has one thread. */
export async function reloadsForThreads(): Promise<boolean> {
  if (crossOriginIsolated || !(await willUseCpu()) || sessionStorage.getItem(HAS_RELOADED)) return false;
  await navigator.serviceWorker.register('./isolation.js');
  await navigator.serviceWorker.ready;
  sessionStorage.setItem(HAS_RELOADED, 'true');
  location.reload();
  return true;
}
