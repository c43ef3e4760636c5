// On Windows, Chromium gives a page the GPU that it started on, whatever `powerPreference` says. On a laptop that is the
// integrated one, and no page can ask for the other or even see it.

type Identity = Pick<GPUAdapterInfo, 'vendor' | 'architecture'>;

/** Arc cards have architectures such as "gen-12hp" and "xe-2hpg". AMD's names do not tell a card from a processor's GPU. */
function mayBeIntegrated({ vendor, architecture }: Identity): boolean {
  return vendor === 'amd' || (vendor === 'intel' && !/hp/.test(architecture));
}

/** How to get the faster GPU, where the browser may have passed one over. */
export function otherGpuAdvice(info: Identity, userAgent: string): string | undefined {
  if (!/Windows.*Chrome\//.test(userAgent) || !mayBeIntegrated(info)) return undefined;
  const scheme = userAgent.includes('Edg/') ? 'edge' : 'chrome';
  return (
    `This ${info.vendor === 'amd' ? 'may be' : 'is'} an integrated GPU, and on Windows this browser lets no page choose another. ` +
    `If the computer has a faster one, enable ${scheme}://flags/#force-high-performance-gpu and restart the browser.`
  );
}
