import { describe, inject } from 'vitest';

/** A suite that is skipped, with the reason in its name, where 'tensorflow', 'data' or 'weights' is missing. */
export function describeWith(needs, name, body) {
  const reason = needs.map((need) => inject('missing')[need]).find(Boolean);
  return reason ? describe.skip(`${name} (skipped: ${reason})`, body) : describe(name, body);
}
