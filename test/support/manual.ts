import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { ROOT } from './paths.ts';

/** The fenced blocks of a page in docs/. */
export function blocksOf(page) {
  const text = readFileSync(join(ROOT, 'docs', page), 'utf8');
  return Array.from(text.matchAll(/^```(\w+)\n(.*?)^```/gms), ([, language, code]) => ({ language, code }));
}

/** Blocks that are files, by the name in each one's first line. */
export function filesAmong(blocks) {
  const files = blocks.filter(({ language }) => !['sh', 'text'].includes(language));
  return Object.fromEntries(files.map(({ code }) => [/^\S+ ([\w./-]+)/.exec(code)[1], code]));
}
