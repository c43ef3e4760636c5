import { describe, inject } from 'vitest';

/**
 * A suite that is skipped, with the reason in its name, where one of these is missing: 'tensorflow', 'data', 'weights',
 * 'webgpu' (an adapter for Dawn), 'f16' (shader-f16 on that adapter), 'browser' (Chromium).
 */
export function describeWith(needs, name, body) {
  const reason = needs.map((need) => inject('missing')[need]).find(Boolean);
  return reason ? describe.skip(`${name} (skipped: ${reason})`, body) : describe(name, body);
}
