// JSON that a program wrote, where it is enough to know that a file is not as it should be.

import type { z } from 'zod';

/** Undefined for anything but JSON. */
export function parseJson(source: Uint8Array | string): unknown {
  try {
    return JSON.parse(typeof source === 'string' ? source : new TextDecoder('utf-8', { fatal: true }).decode(source));
  } catch {
    return undefined;
  }
}

/** Undefined unless `content` fits. Parsing alone would describe every fault, of which a file may hold millions. */
export function fitted<Schema extends z.ZodType>(schema: Schema, content: unknown): z.output<Schema> | undefined {
  return schema.validate(content) ? schema.parse(content) : undefined;
}
