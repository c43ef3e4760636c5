// A page elsewhere can point its own name at this machine, and would then read all that is served. The name gives it away.

import { isIP } from 'node:net';

/** `names` are in lower case. Any port will do, since a tunnel or a proxy changes it. */
export function isKnownHost(header: string | undefined, names: readonly string[]): boolean {
  const [, inBrackets, plain] = header?.toLowerCase().match(/^(?:\[(.+)\]|([^:]+))(?::\d+)?$/) ?? [];
  if (plain === undefined) return isIP(inBrackets ?? '') === 6;
  // A number cannot be pointed anywhere else.
  return isIP(plain) === 4 || plain === 'localhost' || names.includes(plain);
}
