interface Host {
  readonly process?: { readonly platform?: string };
  readonly navigator?: { readonly platform?: string };
}

/** In Node or in a browser. */
export function isWindows(): boolean {
  const { process, navigator } = globalThis as Host;
  return /^win/i.test(process?.platform ?? navigator?.platform ?? '');
}
