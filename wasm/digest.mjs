// Tells whether the committed modules were built from today's sources.

import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';

export function digestOfSources() {
  const files = new Set(['build.mjs', 'module.cc'].map((name) => join(import.meta.dirname, name)));
  const hash = createHash('sha256');
  for (const file of files) {
    const text = readFileSync(file, 'utf8').replaceAll('\r\n', '\n');
    hash.update(text);
    for (const [, name] of text.matchAll(/^#include "(.+)"/gm)) files.add(join(dirname(file), name));
  }
  return `${hash.digest('hex')}\n`;
}
